"""The back end for any OpenAI-compatible server.

The grammar is sent in the fields that llama.cpp and vLLM read. A server that refuses those, or another
optional field, is asked again without; its answers still pass through the checker.
"""

import re
from contextlib import suppress
from typing import Any

import httpx2

from groundcall.engine.backends import Completion, Request, chat_messages, cut_at_stop
from groundcall.errors import UnavailableError
from groundcall.network import REQUEST_ERRORS, describe_failure, http_client

GRAMMAR_FIELDS = {"grammar", "structured_outputs"}
# A refusal in these words is about the field, and not about this request's value of it.
UNSUPPORTED = re.compile(r"unsupported|not support|unrecognized|unknown|extra|deprecated", re.IGNORECASE)
# The models that want `max_completion_tokens` count their hidden reasoning against it.
REASONING_TOKENS = 8192
TIMEOUT_SECONDS = 120
UNKNOWN_SCORE = -20.0  # So that a draft which the server did not rate is never taken for a sure one.


class ServerBackend:
    def __init__(self, url: str, model: str, key: str, tuned: bool = False) -> None:
        """`tuned`: the server runs our own weights, which continue plain text and need no instruction."""
        self.url, self.model, self.tuned = url.rstrip("/"), model, tuned
        if not re.fullmatch(r"[ -~]*", key := key.strip()):
            raise UnavailableError(
                "GROUNDCALL_MODEL_KEY holds a line break or an odd character. Set it again."
            )
        try:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            self.client = http_client(self.url, headers=headers, timeout=TIMEOUT_SECONDS)
        except httpx2.InvalidURL as error:
            raise UnavailableError(f"GROUNDCALL_MODEL_URL is not a web address: {error}.") from None
        self.unsupported: frozenset[str] = frozenset()
        self.served: set[str] | None = None

    def has_adapter(self, adapter: str) -> bool:
        """A server of one file answers to any name, so only its list of models can tell."""
        if not self.tuned or self.model:
            return False
        if self.served is None:
            response = self.send("/models")
            with suppress(ValueError, LookupError, TypeError):  # It may still be loading.
                self.served = {model["id"] for model in response.json()["data"]}
        return f"groundcall-{adapter}" in (self.served or ())

    def complete(self, request: Request) -> Completion:
        chat = request.needs_instruction or not self.tuned
        model = self.model or (f"groundcall-{request.adapter or 'base'}" if self.tuned else "default")
        body: dict[str, Any] = {"model": model}
        body |= {"messages": chat_messages(request)} if chat else {"prompt": request.prompt}
        # Where no grammar vouches for a draft, its confidence rests on its probability.
        body |= {"logprobs": 1} if (is_rated := not chat and not request.grammar) else {}
        response = self.negotiate("/chat/completions" if chat else "/completions", body, request)
        try:
            reply = response.raise_for_status().json()
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            text = (choice["message"]["content"] or "") if chat else choice["text"]
        except (httpx2.HTTPStatusError, ValueError, LookupError, TypeError):
            raise UnavailableError(
                f"The model server at {self.url} replied {response.status_code}: {response.text[:200]}."
                " Check GROUNDCALL_MODEL_URL, GROUNDCALL_MODEL and GROUNDCALL_MODEL_KEY."
            ) from None
        text, stopped = cut_at_stop(text, request.stop)
        counts = usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0)
        finished = stopped or choice.get("finish_reason") != "length"
        return Completion(text, *counts, finished=finished, score=score_of(choice) if is_rated else 0)

    def negotiate(self, route: str, body: dict[str, Any], request: Request) -> httpx2.Response:
        """Posts the request, and again without each optional field that the server refuses."""
        omitted, unsupported = set(self.unsupported), set[str]()
        while True:
            options = optional_fields(request, omitted)
            response = self.send(route, body | options)
            if response.is_success:
                self.unsupported |= unsupported
            if response.status_code not in (400, 422) or not (refused := refused_fields(response, options)):
                return response
            omitted |= refused
            if UNSUPPORTED.search(response.text):
                unsupported |= refused

    def send(self, route: str, body: dict[str, Any] | None = None) -> httpx2.Response:
        try:
            return self.client.request("POST" if body else "GET", self.url + route, json=body)
        except httpx2.ReadTimeout:
            raise UnavailableError(
                f"The model server at {self.url} gave no reply in {TIMEOUT_SECONDS} s."
                " It is busy, or its model is too large for its machine."
            ) from None
        except REQUEST_ERRORS as error:
            raise UnavailableError(
                f"Cannot reach the model server at {self.url}: {describe_failure(error, self.url)}."
                " Start it, or unset GROUNDCALL_MODEL_URL."
            ) from None


def score_of(choice: dict[str, Any]) -> float:
    """The sum of its tokens' log-probabilities, which vLLM and llama.cpp list in different ways."""
    try:
        listed = choice["logprobs"]
        return float(sum(listed.get("token_logprobs") or [token["logprob"] for token in listed["content"]]))
    except (LookupError, TypeError, AttributeError):
        return UNKNOWN_SCORE


def optional_fields(request: Request, omitted: set[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {"temperature": request.temperature, "max_tokens": request.max_tokens}
    if "max_tokens" in omitted:
        fields["max_completion_tokens"] = request.max_tokens + REASONING_TOKENS
    if request.stop:
        fields["stop"] = list(request.stop)
    if request.grammar:
        fields |= {"grammar": request.grammar, "structured_outputs": {"grammar": request.grammar}}
    return {name: value for name, value in fields.items() if name not in omitted}


def refused_fields(response: httpx2.Response, options: dict[str, Any]) -> set[str]:
    """The first optional field that an error names (some go on to echo them all), or else the grammar."""
    named = next((word for word in re.findall(r"\w+", response.text.lower()) if word in options), "grammar")
    return (GRAMMAR_FIELDS if named in GRAMMAR_FIELDS else {named}) & options.keys()
