"""The back end for OpenAI-compatible servers, against the refusals that real ones give."""

import json
import os

import httpx2
import pytest

from groundcall.engine.backends import Request, configured_backend
from groundcall.engine.backends.server import UNKNOWN_SCORE, ServerBackend
from groundcall.errors import UnavailableError

REQUEST = Request("Q", 'root ::= "f()"', stop=("\nQ:",), instruction="Write a call.")
NOT_SUPPORTED = "Unsupported parameter: '{}' is not supported with this model."
REASONING_MODEL = {
    "grammar": "Unknown parameter: 'grammar'.",
    "max_tokens": NOT_SUPPORTED.format("max_tokens") + " Use 'max_completion_tokens' instead.",
    "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    "stop": NOT_SUPPORTED.format("stop"),
}


def served(backend, refusals):
    """Gives the backend a server that refuses these fields, one at a time. Returns the bodies it gets."""
    bodies = []

    def reply(request):
        bodies.append(body := json.loads(request.content))
        for name in (name for name in refusals if name in body):
            message = refusals[name].replace("BODY", json.dumps(body))
            return httpx2.Response(400, json={"error": {"message": message, "type": "invalid_request_error"}})
        text = "f()" if "stop" in body else "f()\nQ: and so on"
        return httpx2.Response(200, json={"choices": [{"message": {"content": text}, "text": text}]})

    backend.client = httpx2.Client(transport=httpx2.MockTransport(reply))
    return bodies


@pytest.fixture
def backend():
    return ServerBackend("http://127.0.0.1/v1", "any", "")


@pytest.mark.parametrize(
    ("refusals", "kept"),
    [
        ({}, "temperature max_tokens stop grammar structured_outputs"),
        ({"grammar": "Unrecognized request argument: grammar"}, "temperature max_tokens stop"),
        ({"structured_outputs": "Extra inputs are not permitted"}, "temperature max_tokens stop"),
        (REASONING_MODEL, "max_completion_tokens"),
        (REASONING_MODEL | {"max_completion_tokens": NOT_SUPPORTED.format("max_completion_tokens")}, ""),
        ({"stop": "Extra field stop in BODY"}, "temperature max_tokens grammar structured_outputs"),
    ],
)
def test_only_unsupported_fields_are_dropped_and_they_are_not_sent_again(backend, refusals, kept):
    bodies = served(backend, refusals)
    assert backend.complete(REQUEST).text == "f()"
    bodies.clear()
    assert backend.complete(REQUEST).text == "f()"
    assert [set(body) for body in bodies] == [{"model", "messages", *kept.split()}]


def test_a_reasoning_model_has_room_to_reason(backend):
    bodies = served(backend, REASONING_MODEL)
    backend.complete(REQUEST)
    assert bodies[-1]["max_completion_tokens"] > 4000


def test_one_bad_grammar_does_not_turn_grammars_off(backend):
    bodies = served(backend, {"grammar": "Failed to parse grammar"})
    assert [backend.complete(REQUEST).text for _ in range(2)] == ["f()", "f()"]
    assert ["grammar" in body for body in bodies] == [True, False, True, False]


def test_another_refusal_is_reported_and_changes_nothing(backend):
    bodies = served(backend, {"model": "Unknown model"})
    with pytest.raises(UnavailableError, match=r"400.*Unknown model"):
        backend.complete(REQUEST)
    assert (len(bodies), backend.unsupported) == (2, set())


@pytest.mark.parametrize(("tuned", "field"), [("1", "prompt"), ("", "messages")])
def test_only_the_tuned_weights_get_plain_prompts(monkeypatch, tuned, field):
    monkeypatch.setenv("GROUNDCALL_MODEL_URL", "http://127.0.0.1/v1")
    monkeypatch.setenv("GROUNDCALL_MODEL_TUNED", tuned)
    bodies = served(backend := configured_backend(), {})
    backend.complete(Request("Q:"))
    backend.complete(Request("Q:", instruction="Reply in JSON.", needs_instruction=True))
    assert field in bodies[0]
    assert bodies[1]["messages"][0]["content"].startswith("Reply in JSON.")
    assert bodies[1]["model"] == ("groundcall-base" if tuned else "default")


@pytest.mark.parametrize(
    ("logprobs", "score"),
    [({"token_logprobs": [-1, -0.5]}, -1.5), ({"content": [{"logprob": -2}]}, -2), (None, UNKNOWN_SCORE)],
)
def test_a_free_draft_is_rated_by_the_server(logprobs, score):
    backend = ServerBackend("http://127.0.0.1/v1", "", "", tuned=True)
    reply = httpx2.Response(200, json={"choices": [{"text": "f()", "logprobs": logprobs}]})
    backend.client = httpx2.Client(transport=httpx2.MockTransport(lambda request: reply))
    assert backend.complete(Request("Q:", adapter="jobs")).score == score


def test_a_slow_server_is_not_called_down():
    def never(request):
        raise httpx2.ReadTimeout("timed out")

    backend = ServerBackend("http://127.0.0.1/v1", "", "")
    backend.client = httpx2.Client(transport=httpx2.MockTransport(never))
    with pytest.raises(UnavailableError, match="gave no reply in 120 s"):
        backend.complete(Request("x"))


def test_a_server_that_is_down_names_the_cure():
    with pytest.raises(UnavailableError, match="Start it"):
        ServerBackend(os.environ["GROUNDCALL_URL"], "", "").complete(Request("x"))


@pytest.mark.parametrize(
    ("url", "key", "named"), [("http://127.0.0.1:port", "", "URL"), ("http://127.0.0.1", "s3\ncret", "KEY")]
)
def test_a_bad_setting_is_named(url, key, named):
    with pytest.raises(UnavailableError, match=f"GROUNDCALL_MODEL_{named}") as raised:
        ServerBackend(url, "", key)
    assert "s3" not in str(raised.value)
