"""Answers to errors, on the real libraries' index."""

import io
import json
import sys

import httpx2
import pytest

from groundcall.api.cli import main
from groundcall.api.open_index import Index
from groundcall.engine.embedder import Embedder
from groundcall.generator.errors import diagnose, doubt_if_failure
from groundcall.lazy import Lazy
from groundcall.replies import Answer

VIEW = "RuntimeError: view size is not compatible with input tensor's size and stride"
SHAPES = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x576 and 400x120)"


def traceback(line, message, inner=""):
    frame = f'  File "/v/site-packages/{inner}", line 9, in f\n    raise\n' if inner else ""
    own = f'  File "a.py", line 3, in <module>\n    {line}\n'
    return f"Traceback (most recent call last):\n{own}{frame}{message}\n"


@pytest.mark.parametrize(
    ("message", "cure"),
    [
        ("AttributeError: module 'torch.optim' has no attribute 'RMSProp'", "torch.optim.RMSprop"),
        ("AttributeError: module 'tensorflow._api.v2.train' has no attribute 'AdamOptimizer'", "Adam"),
        ("AttributeError: 'Functional' object has no attribute 'fit_generator'", "keras.Model.fit"),
        ("AttributeError: '_MapDataset' object has no attribute 'shuffel'", "Dataset.shuffle"),
        ("AttributeError: 'Lambda' object has no attribute 'get_weight'", "get_weights"),
        ("TypeError: interpolate() got an unexpected keyword argument 'align_corner'", "align_corners"),
        ("ImportError: cannot import name 'AdamW' from 'transformers' (/v/__init__.py)", "torch.optim.AdamW"),
        ("ModuleNotFoundError: No module named 'keras.layers.core'", "keras.layers"),
        ("ModuleNotFoundError: No module named 'sklearn'", "scikit-learn"),
        ("NameError: name 'nn' is not defined", "torch.nn"),
        ("TypeError: RNNBase.__init__() got an unexpected keyword argument 'n_layers'", "num_layers"),
        ("TypeError: Got an unexpected keyword argument 'keep_dims'", "keepdims"),
        (
            "sort() received an invalid combination of arguments - got (Tensor, reverse=bool), but expected",
            "descending",
        ),
        ("ValueError: Argument(s) not recognized: {'lr': 0.1}", "learning_rate"),
        (
            "TypeError: GPT2LMHeadModel.__init__() got an unexpected keyword argument 'use_auth_token'",
            "token",
        ),
        ("ValueError: Could not interpret optimizer identifier: adamm", "adam"),
        ("ValueError: step is not a valid SaveStrategy, please select one of ['no', 'steps']", "steps"),
        ("TypeError: Dense.__init__() missing 1 required positional argument: 'units'", "units"),
        ("RuntimeError: This function is now removed. Please use `torch.linalg.eigh`.", "torch.linalg.eigh"),
    ],
)
def test_the_index_puts_names_right(ask, message, cure):
    answer = ask(message)
    assert (answer.kind, answer.status) == ("fix", "ok")
    assert answer.findings[0].suggestions[0].endswith(cure)


@pytest.mark.parametrize(
    ("line", "message", "mended"),
    [
        ("y = x.t().view(-1)", VIEW, "y = x.t().reshape(-1)"),
        (
            "self.act = nn.Relu()",
            "AttributeError: module 'torch.nn' has no attribute 'Relu'",
            "self.act = nn.ReLU()",
        ),
        (
            "loss.backwards()",
            "AttributeError: 'Tensor' object has no attribute 'backwards'",
            "loss.backward()",
        ),
        (
            "opt = Adam(p, learning_rate=0.1)",
            "TypeError: Adam.__init__() got an unexpected keyword argument 'learning_rate'",
            "opt = Adam(p, lr=0.1)",
        ),
        (
            "from transformers import AdamW",
            "ImportError: cannot import name 'AdamW' from 'transformers'",
            "from torch.optim import AdamW",
        ),
    ],
)
def test_the_users_line_is_mended(ask, line, message, mended):
    answer = ask(traceback(line, message))
    assert (answer.status, answer.code, answer.error.mended) == ("ok", mended, True)
    assert (answer.error.path, answer.error.line, answer.error.source) == ("a.py", 3, line)


def test_a_message_with_several_causes_lists_them_with_its_numbers(ask):
    answer = ask(f"why do I get {SHAPES} when I call forward")
    assert (answer.status, answer.error.exception, answer.error.library) == (
        "unverified",
        "RuntimeError",
        "torch",
    )
    assert [finding.symbol for finding in answer.findings] == [
        "torch/linear_features",
        "torch/linear_unflattened",
    ]
    assert "576 features" in answer.findings[0].message
    assert answer.statement == "fc = torch.nn.Linear(576, 120)"


def test_the_numbers_choose_among_causes(ask):
    message = "RuntimeError: expected input[{}] to have 3 channels, but got {} channels"
    last, other = ask(message.format("4, 32, 32, 3", 32)), ask(message.format("4, 32, 6, 7", 32))
    assert (last.status, last.findings[0].symbol) == ("ok", "torch/conv_channels_last")
    assert (other.status, other.findings[0].symbol) == ("unverified", "torch/conv_channels")


def test_with_the_code_the_checker_finds_the_place(ask):
    context = "import torch\nfc = torch.nn.Linear(400, 120)\ny = fc(torch.ones(8, 576))\n"
    answer = ask(SHAPES, context)
    assert (answer.error.line, answer.findings[1].symbol) == (3, "torch/linear_features")
    assert ask(SHAPES.replace("576", "64").replace("400", "32"), context).error.line is None


def test_a_line_that_flattens_is_not_told_to(ask):
    assert ask(traceback("y = fc(x.flatten(1))", SHAPES)).findings[0].symbol == "torch/linear_features"


def test_a_like_message_of_another_argument_is_not_the_listed_one(ask):
    answer = ask("ValueError: batch_size should be a positive integer value, but got batch_size=0")
    assert answer.findings[0].kind == "unlisted-error"


def test_a_wrapper_gives_way_to_the_error_within(ask):
    inner = traceback("x.view(-1)", VIEW).replace("Traceback", "Original Traceback")
    outer = traceback("next(it)", "RuntimeError: Caught RuntimeError in DataLoader worker process 0.")
    assert ask(outer + inner).findings[0].symbol == "torch/view_not_contiguous"


def test_an_error_that_was_handled_is_never_sure(ask):
    link = "\nDuring handling of the above exception, another exception occurred:\n\n"
    assert ask(traceback("f()", VIEW) + link + traceback("g()", "KeyError: 'x'")).status == "unverified"


def test_an_unlisted_error_is_traced_to_the_librarys_source(ask):
    message = "ValueError: prefetch_factor option could only be specified in multiprocessing."
    answer = ask(traceback("make()", message, "torch/utils/data/dataloader.py"))
    assert (answer.status, answer.findings[0].symbol) == ("unverified", "torch.utils.data.DataLoader")
    assert answer.citations[0].parameter == "prefetch_factor"


@pytest.mark.parametrize(
    "text",
    [
        traceback("1 / 0", "ZeroDivisionError: division by zero"),
        traceback("f()", "")[:-2],
        traceback("f(" * 900, "KeyError: 'x'"),
    ],
)
def test_what_is_unknown_gets_no_cure(ask, text):
    answer = ask(text)
    assert (answer.kind, answer.status, answer.code) == ("fix", "no_match", "")


def test_a_name_that_exists_points_to_another_version(ask):
    answer = ask("AttributeError: module 'torch' has no attribute 'hstack'")
    assert (answer.status, answer.findings[0].kind) == ("unverified", "other-version")


@pytest.mark.parametrize(
    "question",
    [
        "mean squared error between pred and y",
        "MeanSquaredError: use it as the loss",
        "keras RootMeanSquaredError metric",
        "how do I catch OutOfMemoryError and retry",
        "raise an error if the loss is nan",
        "how to check for nan in the gradients",
        "word error rate of the predictions",
        "is this right?\ntry:\n    f()\nexcept ValueError:\n    pass",
    ],
)
def test_a_request_stays_a_request(ask, question):
    assert ask(question) is None


def test_beside_a_file_a_complaint_may_be_the_reason_for_a_job(ask):
    context = "import torch\nmodel = torch.nn.Linear(2, 2)\n"
    assert ask("why is my loss nan", context).status == "unverified"
    assert ask("loss is nan, fill the missing values as `clean`", context) is None


@pytest.mark.parametrize(
    ("query", "status"), [("error when I export", "unverified"), ("squared error", "ok")]
)
def test_code_for_a_complaint_is_no_promise(query, status):
    doubt_if_failure(query, answer := Answer("ok", "x"))
    assert answer.status == status


LONG = "step 1: loss 0.5\n" * 2000 + traceback("y = x.view(-1)", f"\x1b[31m{VIEW}\x1b[0m")


def test_a_long_traceback_over_http(real_service):
    def post(query):
        return httpx2.post(f"{real_service}/v1/generate", json={"query": query}, trust_env=False, timeout=60)

    answer = post(LONG).json()
    assert (answer["kind"], answer["code"], answer["error"]["line"]) == ("fix", "y = x.reshape(-1)", 3)
    assert post("why is the loss nan " * 1000).status_code == 413


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_ask_reads_standard_input(real_home, own_home, monkeypatch, capsys, encoding):
    monkeypatch.setenv("GROUNDCALL_HOME", str(real_home))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LONG.encode(encoding))))
    assert main(["ask", "--json", "-"]) == 0
    assert json.loads(capsys.readouterr().out)["code"] == "y = x.reshape(-1)"


@pytest.fixture(scope="module")
def described(real_snapshot):
    index = Index(real_snapshot, Lazy(Embedder), None)
    return lambda query: diagnose(query, index.checker, likeness=index.error_likeness)


@pytest.mark.parametrize(
    ("words", "entry"),
    [
        ("my forked worker never comes back from inference, it hangs", "torch/fork_hangs"),
        ("grid_sample gives me nothing but zeros, why", "torch/grid_range"),
    ],
)
def test_a_fault_in_other_words_is_found_by_meaning_as_a_guess(described, words, entry):
    answer = described(words)
    assert (answer.status, answer.findings[0].symbol) == ("unverified", entry)


@pytest.mark.parametrize(
    "words", ["Getting the gradient of an intermediate tensor", "why do we need to zero the gradients"]
)
def test_a_question_near_a_fault_is_no_report(described, words):
    assert described(words) is None


def test_a_word_after_a_broken_off_message_is_not_its_name(ask):
    whole, cut = (
        ask(f"TypeError: forward() missing 1 required positional argument{end}").findings[0].message
        for end in (": 'hidden'", " with my encoder")
    )
    assert "It lacks `hidden`" in whole and "It lacks" not in cut


@pytest.mark.parametrize(
    "words",
    [
        "torch 3x3 conv from 16 to 32 channels, no bias",
        "column sums of my tensor, which has NaN in places",
        "the lstm gives a different shape each batch, I just want its last step",
    ],
)
def test_a_request_with_a_word_of_trouble_stays_a_request(described, words):
    assert described(words) is None
