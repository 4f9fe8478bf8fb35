"""Writing a job in the user's file: its prompt, the choice among drafts, and the real model."""

from types import SimpleNamespace

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundcall.checker.check import Checker
from groundcall.checker.outline import Outline
from groundcall.engine.backends import Completion
from groundcall.engine.embedder import Embedder
from groundcall.generator import job_prompt
from groundcall.generator.answer import unmade_names
from groundcall.generator.binding import spared, with_imports
from groundcall.generator.chains import joined
from groundcall.generator.choosing import without_slips
from groundcall.generator.jobs import JobWriter
from groundcall.generator.review import review
from groundcall.generator.routing import Router
from groundcall.generator.target import Draft
from groundcall.replies import Trial
from groundcall.retriever.examples import MAX_CHARACTERS, Examples, choose_examples
from groundcall.retriever.index import Example
from groundcall.retriever.search import Retriever

FILE = "import torch\nnet = torch.nn.Linear(4, 3)\n"
QUERY, GOOD = "adam at 0.02 as `opt`", "opt = torch.optim.Adam(net.parameters(), lr=0.02)"


def test_a_long_file_keeps_what_the_request_names_and_its_end():
    filler = "".join(f"value_{number} = {number}\n" for number in range(500))
    shown = job_prompt.excerpt(Outline(text=f"val_loader = make()\n{filler}"), "loop over the val loader")
    assert shown.startswith("val_loader = make()\n") and shown.endswith("value_499 = 499\n\n")
    assert len(shown) <= job_prompt.MAX_FILE + 1


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab =(,:\n", max_size=3000), st.text("ab, ", max_size=40))
def test_an_excerpt_is_bounded_and_has_only_the_files_lines(text, query):
    shown = job_prompt.excerpt(Outline(text=text), query)
    assert len(shown) <= job_prompt.MAX_FILE + 1
    assert all(line in text for line in shown.split("\n"))


@pytest.fixture
def write(real_snapshot):
    def run(likeliest, *others, score=-0.1, query=QUERY, near=()):
        rest = [Completion(text, score=score - 0.5) for text in others]
        backend = SimpleNamespace(complete=lambda _: Completion(likeliest, score=score, runners_up=rest))
        checker = Checker(real_snapshot)
        steps = JobWriter(checker, backend).steps(query, checker.outline(FILE), Examples([], near))
        return joined(steps[:1]) if steps else None

    return run


def test_a_flawless_draft_is_ok_and_lists_its_calls(write):
    answer = write(GOOD)
    assert (answer.status, answer.code) == ("ok", GOOD)
    assert [call.api.rpartition(".")[2] for call in answer.calls] == ["parameters", "Adam"]


def test_an_examples_name_becomes_the_users_one_variable_of_its_class(write):
    assert write(GOOD.replace("net.", "model.")).code == GOOD


def test_a_class_gets_its_import(real_snapshot):
    context = Checker(real_snapshot).outline("from transformers import AutoModel\nrank = 4")
    assert (
        with_imports(real_snapshot, "LoraConfig(rank)", context)
        == "from peft import LoraConfig\nLoraConfig(rank)"
    )


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("opt =", "adam =", "does not make `opt`"),
        ("0.02", "0.01", "leaves out"),
        ("net.", "thing.", "`thing`"),
        ("opt =", "spare = net.weight\nopt =", "never uses"),
    ],
)
def test_a_flawed_draft_gives_way_or_is_a_guess(write, old, new, reason):
    flawed = GOOD.replace(old, new)
    assert write(flawed, GOOD).code == GOOD
    guess = write(flawed)
    assert guess.status == "unverified" and reason in guess.message


def test_a_variable_that_the_request_names_must_be_used(write):
    guess = write("opt = torch.optim.Adam([], lr=0.02)", query=f"{QUERY} for net")
    assert guess.status == "unverified" and "does not use your `net`" in guess.message


def test_a_draft_that_lacks_what_the_nearest_programs_have_gives_way(write):
    short, whole = "net(torch.ones(4)).sum()", "net(torch.ones(4)).sum().backward()"
    near = [Example("gradients", "model(x).mean().backward()")]
    assert write(short, whole, query="one pass").statement == short
    assert write(short, whole, query="one pass", near=near).statement == whole


@pytest.mark.parametrize(
    ("first", "fails", "chosen"),
    [
        ("net(torch.ones(2, 4))", False, 0),
        ("net(torch.ones(2, 5))", False, 1),
        ("net(torch.ones(2, 4))", True, 1),
        ("x = torch.ones(2, 4)\nx.abs()\nnet(x)", False, 1),  # A trap: the result is thrown away.
    ],
)
def test_a_draft_that_suits_the_file_and_runs_wins(real_snapshot, first, fails, chosen):
    checker, codes = Checker(real_snapshot), [first, "net(torch.zeros(2, 4))"]
    context = checker.outline(FILE)

    def trial(answer):
        return Trial("failed" if fails and answer.code == first else "ran")

    router = Router(None, None, None, checker.check, trial)
    drafts = router.tried([review(checker, code, "apply it", context) for code in codes], context)
    assert [step.flaws for step in drafts] == [1] * chosen + [0]
    assert drafts[-1].answer.code == codes[chosen]


@pytest.mark.parametrize(
    ("code", "query", "doubts"),
    [
        ("net.fc.eval()", "the head", ["Your code does not show that `net` has `fc`."]),
        ("net.fc.eval()", "its fc", []),
        ("net.body.eval()", "the start", []),
        ("net.fc = nn.ReLU()\nnet.fc.eval()", "a new head", []),
        ("net.train(not net.training)", "switch", []),
    ],
)
def test_a_part_that_nobody_named_is_a_doubt(real_snapshot, code, query, doubts):
    checker = Checker(real_snapshot)
    context = checker.outline("from torch import nn\nnet = nn.Sequential(OrderedDict(body=nn.ReLU()))\n")
    assert review(checker, code, query, context).doubts == doubts


def test_an_unlikely_draft_is_a_guess_and_an_invalid_one_is_withheld(write):
    assert write(GOOD, score=-9).status == "unverified"
    assert write(GOOD.replace("lr=", "rate=")) is None


def test_the_examples_cover_each_step_in_the_files_library(real_snapshot):
    query = "stop early after 3 bad epochs, then save the whole model to a file"
    context = Checker(real_snapshot).outline("import keras\nmodel = keras.Sequential()")
    examples = choose_examples(
        Retriever(real_snapshot, Embedder()), query, job_prompt.steps_of(query), context
    ).shown
    code = "\n".join(example.code for example in examples)
    assert "EarlyStopping" in code and "save" in code and "torch" not in code
    assert sum(len(example.query + example.code) for example in examples) <= MAX_CHARACTERS


def test_the_real_model_reads_names_from_the_file(real_service):
    context = 'from datasets import Dataset\nposts = Dataset.from_dict({"body": ["a"], "votes": [3]})\n'
    body = {
        "query": "keep rows with more than 7 votes, then shuffle with seed 5, as `top`",
        "context": context,
    }
    answer = httpx2.post(f"{real_service}/v1/generate", json=body, timeout=120, trust_env=False).json()
    assert all(part in answer["code"] for part in ("posts.filter(", '["votes"] > 7', "seed=5", "top = "))


@pytest.mark.parametrize(
    ("file", "code", "wanted"),
    [
        ("y = 1", "for x, y in loader:\n    f(y)", "for x, y_2 in loader:\n    f(y_2)"),
        ("for y in range(3):\n    pass", "for y in loader:\n    f(y)", "for y in loader:\n    f(y)"),
        ("y = [1]", "for y in y:\n    f(y)", "for y in y:\n    f(y)"),
    ],
)
def test_a_loop_leaves_the_users_variables_alone(file, code, wanted):
    assert spared(code, "go through it", Outline(variables={"y": ""}, text=file)) == wanted


def test_a_name_with_an_underscore_that_the_code_lacks_is_a_doubt():
    context, code = (
        Outline(variables={"train_set": ""}, binds=True),
        "train_loader = make(train_set, drop_last=1)",
    )
    query = "train_loader and val_loader from train_set, drop_last, like in data_prep.py"
    assert unmade_names(query, code, context) == ["It does not make `val_loader`."]


@pytest.mark.parametrize(
    ("query", "name", "value", "wanted"),
    [
        ("with them", "callbacks", "[callbacks]", "callbacks"),
        ("with it", "metrics", "[metrics]", "[metrics]"),
        ("with tabs", "delimiter", '"tabs"', r'"\t"'),
        ("with 'tab'", "sep", '"tab"', '"tab"'),
        ("call it dot", "name", '"dot"', '"dot"'),
    ],
)
def test_slips_in_a_value_are_mended(query, name, value, wanted):
    context = Outline(origins={"callbacks": "list", "metrics": "Accuracy"})
    assert without_slips(query, Draft(arguments={name: value}), context).arguments == {name: wanted}


@pytest.mark.parametrize(
    ("query", "context", "wanted", "unwanted"),
    [
        (
            "early stopping on loss, patience 2",
            "import keras\nx = y = 0\nmodel = keras.Sequential()",
            "EarlyStopping",
            "fit(",
        ),
        ("load gpt2 causal lm and its tokenizer", "import torch", "AutoTokenizer", "Trainer"),
    ],
)
def test_the_real_model_does_what_was_asked_and_no_more(real_service, query, context, wanted, unwanted):
    body = {"query": query, "context": context}
    code = httpx2.post(f"{real_service}/v1/generate", json=body, timeout=120, trust_env=False).json()["code"]
    assert wanted in code and unwanted not in code
