"""Each back end, with the real model."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx2
import numpy as np
import pytest

from groundcall import settings
from groundcall.api.core import Core
from groundcall.cancellation import CancelToken
from groundcall.engine.backends import Request, beams
from groundcall.engine.backends.hugging_face import HuggingFaceBackend
from groundcall.engine.backends.local import LocalBackend
from groundcall.engine.manifest import download, load_manifest
from groundcall.errors import TooLargeError, UnavailableError

QUESTION = "torch dropout layer with probability 0.3"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def local():
    return LocalBackend()


def counting(start):
    prompt = f"Count upwards by one, with commas: {start}, {start + 1}, {start + 2},"
    return Request(prompt, 'root ::= " " [0-9]+ ","', adapter="calls")


def test_int8_agrees_with_the_adapter_in_transformers(local):
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    pinned = load_manifest().generator
    base = AutoModelForCausalLM.from_pretrained(download(pinned), dtype=torch.float32)
    reference = PeftModel.from_pretrained(base, settings.weights() / "calls")
    tokens = (
        local.tokenizers[0].encode(f"torch.nn.Dropout(p?, inplace?)\nQ: {QUESTION}\nA: torch.nn.Dropout(").ids
    )
    with torch.no_grad():
        expected = reference(torch.tensor([tokens])).logits[0, -1].numpy()
    local.complete(counting(1))
    model = local.models["calls"]
    cache = model.new_cache()
    model.read(cache, tokens[:-3], CancelToken())
    logits = model.step(cache, [(list(range(cache.used)), tokens[-3:])], [1])[0][0]
    assert logits.argmax() == expected.argmax()
    assert np.corrcoef(logits, expected)[0, 1] > 0.99


def test_requests_that_share_a_batch_and_a_prefix_keep_apart(local):
    starts = [11, 25, 42, 63, 11]
    with ThreadPoolExecutor(len(starts)) as pool:
        texts = [completion.text for completion in pool.map(local.complete, map(counting, starts))]
    assert texts == [f" {start + 3}," for start in starts]


def test_a_prompt_that_goes_on_from_a_completion_is_not_read_again(local, monkeypatch):
    first = counting(71)
    going_on = replace(first, prompt=first.prompt + local.complete(first).text)
    model, fed = local.models["calls"], []
    step = model.step
    monkeypatch.setattr(
        model, "step", lambda cache, new, last: fed.extend(new[0][1]) or step(cache, new, last)
    )
    assert local.complete(going_on).text == " 75,"
    assert len(fed) <= len(", 75,")


def test_guessing_ahead_writes_the_same_in_fewer_steps(local, monkeypatch):
    code = "for x, y in loader:\n    loss = criterion(model(x), y)\n    loss.backward()\n    opt.step()\n"
    request = Request(f"# Example: train\n{code}# Task: train\n", "", 80, ("\n\n", "\n#"), "jobs", beams=3)
    local.complete(replace(request, max_tokens=1))
    steps = []
    monkeypatch.setattr(local.models["jobs"], "before_step", lambda: steps.append(1))
    quick, few = local.complete(request), len(steps)
    monkeypatch.setattr(beams, "guess_next", lambda tokens: [])
    plain = local.complete(request)
    assert quick.text == plain.text and "loss.backward()" in quick.text
    assert quick.score == pytest.approx(plain.score, abs=0.5)
    assert few < 0.7 * (len(steps) - few)


def test_an_option_is_rated_by_all_of_its_tokens(local):
    options = (" Paris_xq_zebra_kettle", " Lyon")
    grammar = "root ::= " + " | ".join(f'"{option}"' for option in options)
    request = Request("The capital of France is", grammar)
    assert local.complete(request).text == options[0]
    best = local.complete(replace(request, options=options))
    assert [best.text, best.runners_up[0].text] == [options[1], options[0]]


def test_samples_differ_add_up_and_follow_their_seed(local):
    def drawn(seed):
        request = Request("A random digit:", 'root ::= " " [0-9]', beams=20, temperature=1, seed=seed)
        first = local.complete(request)
        return {draft.text: draft.draws for draft in (first, *first.runners_up)}

    assert len(drawn(0)) > 2 and sum(drawn(0).values()) == 20
    assert drawn(0) == drawn(0) != drawn(1)


def test_adapters_share_one_model_and_keep_apart(local):
    scores = [
        local.complete(replace(counting(5), adapter=name)).score for name in ("calls", "", "jobs", "calls")
    ]
    assert len(set(scores[:3])) == 3 and scores[3] == pytest.approx(scores[0], abs=0.05)
    assert local.models["calls"].session is local.models["jobs"].session


def test_a_prompt_that_is_too_long_is_refused(local):
    with pytest.raises(TooLargeError, match="4096"):
        local.complete(Request("word " * 5000))


def test_any_hugging_face_model_answers_under_the_grammar(real_home, monkeypatch):
    monkeypatch.setenv("GROUNDCALL_HOME", str(real_home))
    answer = Core(backend=HuggingFaceBackend("HuggingFaceTB/SmolLM2-360M-Instruct")).generate(
        QUESTION, api="torch.nn.Dropout"
    )
    assert (answer.status, answer.calls[0].arguments["p"]) == ("ok", "0.3")


def test_a_missing_model_names_the_cure(tmp_path):
    with pytest.raises(UnavailableError, match="hub id or a folder"):
        HuggingFaceBackend(str(tmp_path))


@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server on PATH")
def test_the_exported_model_answers_through_llama_cpp(real_home, tmp_path, monkeypatch):
    url, model = os.environ["GROUNDCALL_URL"], tmp_path / "calls.gguf"
    subprocess.run([sys.executable, "-m", "groundcall.training.export", model], check=True)
    monkeypatch.setenv("GROUNDCALL_HOME", str(real_home))
    monkeypatch.setenv("GROUNDCALL_MODEL_URL", f"{url}/v1")
    monkeypatch.setenv("GROUNDCALL_MODEL_TUNED", "1")
    command = ["llama-server", "--model", model, "--port", url.rpartition(":")[2], "--ctx-size", "2048"]
    with (
        subprocess.Popen(command) as server,
        httpx2.Client(transport=httpx2.HTTPTransport(retries=8)) as client,
    ):
        try:
            while server.poll() is None and not client.get(f"{url}/health").is_success:
                time.sleep(0.2)
            core = Core()
            assert core.generate(QUESTION, api="torch.nn.Dropout").calls[0].arguments == {"p": "0.3"}
            forced = Request("The sky is", 'root ::= " plaid"', instruction="Go on.")
            assert core.backend.complete(forced).text.strip() == "plaid"
            monkeypatch.delenv("GROUNDCALL_MODEL_TUNED")  # Now through the chat route.
            assert Core().backend.complete(forced).text.strip() == "plaid"
        finally:
            server.terminate()
