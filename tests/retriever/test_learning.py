"""A library without questions: how it is ranked, and `groundcall learn`."""

import json
import re
import time

import pytest

from groundcall.api.cli import main
from groundcall.api.core import Core
from groundcall.checker.check import Checker
from groundcall.engine.backends import Completion
from groundcall.errors import CancelledError, UnavailableError
from groundcall.libraries.loader import user_folder
from groundcall.libraries.packs import Packs
from groundcall.retriever.hints import without_library
from groundcall.training.learning import learner, proposing
from groundcall.training.learning.learner import Learner
from groundcall.training.learning.usages import find_usages

pytestmark = pytest.mark.slow

# The docs use the trade's words, and people use others.
DISHES = {
    "blanch": "dip vegetables in boiling water for a moment",
    "julienne": "cut carrots into thin sticks",
    "deglaze": "loosen the brown bits in the pan with wine",
    "temper": "make chocolate shiny and snappy",
    "proof": "let the dough rise",
    "macerate": "soak berries in sugar",
    "truss": "tie up a chicken with string",
    "clarify": "remove the milk solids from butter",
    "zest": "grate the peel of a lemon",
    "fillet": "take the bones out of a fish",
    "knead": "work flour and water by hand",
    "decant": "pour wine off its sediment",
}
KITCHEN = "".join(
    f'def {name}(food, minutes=1):\n    """Applies technique {number} of the manual.\n\n'
    f'    >>> kt.{name}(batch, minutes={number + 2})\n    """\n'
    for number, name in enumerate(DISHES)
)


@pytest.fixture
def kitchen(make_project, monkeypatch, tmp_path):
    project = make_project("env")
    project.install("kitchen", KITCHEN)
    (project.packages / "kitchen" / "demo.py").write_text("import kitchen as kt\nkt.zest('lime')\n")
    (project.packages / "kitchen" / "menu.py").write_text("from . import zest\nzest(yuzu)\n")
    assert main(["index", "--python", project.python, "kitchen"]) == 0
    monkeypatch.setattr(proposing, "NEAREST", len(DISHES))
    monkeypatch.chdir(tmp_path)
    return project


class Scripted:
    """Asks what `says` gives for an API's name, and writes calls that do not exist."""

    def __init__(self, says):
        self.says, self.asked = says, []

    def complete(self, request):
        if request.adapter != "questions":
            return Completion(" nothing()\n")
        self.asked.append(name := re.match(r"kitchen\.(\w+)", request.prompt)[1])
        return Completion("".join(f"- {query}\n" for query in self.says(name)))


def in_everyday_words(name):
    return [f"how do I {DISHES[name]}", DISHES[name], f"I want to {DISHES[name]}"]


def learned(project, backend, tmp_path, limit=100):
    one = Learner(Core(project.python).searchable().retriever(), backend, "kitchen")
    one.work = tmp_path / "work"
    return one.learn(limit)


def test_real_calls_are_found_in_examples_source_and_project(kitchen, tmp_path):
    (own := tmp_path / "dinner.py").write_text("from kitchen import zest\nzest(orange, 5)\n")
    snapshot = kitchen.snapshot
    entries, source = [snapshot.get("kitchen.zest")], sorted((kitchen.packages / "kitchen").glob("*.py"))
    assert find_usages(Checker(snapshot), "kitchen", entries, [own], source) == {
        "kitchen.zest": ["food=orange, minutes=5", "food=batch, minutes=10", "food='lime'", "food=yuzu"]
    }


def test_questions_that_help_become_a_pack_beside_the_users_files(kitchen, tmp_path):
    (pack := user_folder() / "kitchen").mkdir(parents=True)
    (pack / "library.toml").write_text(own := 'format = 1\nwords = ["galley"]\n')
    report = learned(kitchen, Scripted(in_everyday_words), tmp_path)
    assert report.search.before < 5 < 9 < report.search.after <= report.search.cases == len(DISHES)
    rows = [json.loads(line) for line in (pack / "learned.jsonl").read_text().splitlines()]
    assert {"query": DISHES["zest"], "api": "kitchen.zest"} in rows
    assert len(rows) == 3 * len(DISHES) and not any("code" in row for row in rows)
    assert (report.refused, (pack / "library.toml").read_text()) == ({"check": len(DISHES)}, own)


def test_questions_that_mislead_are_not_kept(kitchen, tmp_path):
    names = list(DISHES)
    backend = Scripted(lambda name: [name, *in_everyday_words(names[names.index(name) - 1])])
    assert learned(kitchen, backend, tmp_path).pack == ""
    assert not user_folder().exists()


def test_a_server_gets_no_long_queue(kitchen, tmp_path):
    waiting, lengths = set(), []

    def slowly(name):
        waiting.add(name)
        lengths.append(len(waiting))
        time.sleep(0.05)
        waiting.remove(name)
        return in_everyday_words(name)

    learned(kitchen, Scripted(slowly), tmp_path)
    assert len(lengths) == len(DISHES) and max(lengths) <= 2


def test_a_stopped_run_goes_on(kitchen, tmp_path, monkeypatch):
    def until_stopped(name):
        if len(first.asked) > 4:
            raise CancelledError("stopped")
        return in_everyday_words(name)

    monkeypatch.setattr(learner, "BATCH", 4)
    first, second = Scripted(until_stopped), Scripted(in_everyday_words)
    with pytest.raises(CancelledError):
        learned(kitchen, first, tmp_path)
    with (tmp_path / "work" / "notes.jsonl").open("a") as file:
        file.write('{"api": "kitch')
    assert learned(kitchen, second, tmp_path).apis == len(DISHES)
    assert sorted(first.asked[:4] + second.asked) == sorted(DISHES)


def test_the_real_model_asks_and_writes_calls(kitchen, capfd):
    capfd.readouterr()
    status = main(["learn", "kitchen", "--python", kitchen.python, "--limit", "3", "--json"])
    report = json.loads(capfd.readouterr().out)
    assert (status, report["apis"], report["calls"], report["pack"]) == (1, 3, 3, "")
    assert report["proposed"] >= 6 and report["refused"].get("check", 0) < 3


def test_a_library_that_is_not_indexed_is_named(kitchen, capfd):
    assert main(["learn", "garage", "--python", kitchen.python]) == 2
    assert "It has: kitchen." in capfd.readouterr().err


def test_without_questions_the_public_face_beats_an_inner_helper(make_project):
    project = make_project("env")
    docs = '"""Sends a parcel to an address.\n\n    It is weighed, stamped and handed over.'
    docs += '\n\n    >>> ship(box)\n    """'
    project.install(
        "depot", f"from depot import inner\ndef ship(parcel, address, express=False):\n    {docs}\n"
    )
    inner = 'class ParcelPostError(Exception):\n    """Posting a parcel."""\n'
    inner += 'def post_parcel_hook(parcel):\n    """Posts a parcel."""\n'
    (project.packages / "depot" / "inner.py").write_text(inner)
    assert main(["index", "--python", project.python, "depot"]) == 0
    assert Core(project.python).search("mail this parcel to an address").results[0].name == "depot.ship"


@pytest.mark.parametrize(
    ("query", "rest"),
    [
        ("Pillow: blur a photo", "blur a photo"),
        ("blur a photo with PIL", "blur a photo"),
        ("save PIL.Image as pillows.png", "save Image as pillows.png"),
        ("pillow", "pillow"),
    ],
)
def test_docs_are_not_matched_by_the_name_of_their_library(query, rest):
    assert without_library(Packs(), "PIL", query) == rest


def test_a_deep_subpackage_is_also_known_by_its_short_path(make_project):
    project = make_project("env")
    project.install("depot", "from depot.inner import routes\n")
    (inner := project.packages / "depot" / "inner").mkdir()
    (inner / "__init__.py").touch()
    (inner / "routes.py").write_text('def plan(stops):\n    """Plans a round."""\n')
    assert main(["index", "--no-embed", "--python", project.python, "depot"]) == 0
    assert project.snapshot.get("depot.inner.routes.plan").aliases == ["depot.routes.plan"]


def test_the_model_knows_what_a_name_is_for_and_search_goes_on_without_it(make_project, caplog):
    project = make_project("env")
    names = ["dijkstra", "quicksort", "levenshtein", "sha256", "gzip"]
    project.install("toolbox", "".join(f'def {name}(x):\n    """See the manual."""\n' for name in names))
    assert main(["index", "--python", project.python, "toolbox"]) == 0
    judge, paths = Core(project.python).judge, [f"toolbox.{name}" for name in names]
    for query, name in ("edit distance of two words", "levenshtein"), ("compress a file", "gzip"):
        after_question, after_none = judge.rate("toolbox", query, paths).T
        assert names[(after_question - after_none).argmax()] == name

    def missing():
        raise UnavailableError("No network.")

    core = Core(project.python)
    core.judge.backend = missing
    assert core.search("compress with gzip", sources=["toolbox"]).results[0].name == "toolbox.gzip"
    assert "No network." in caplog.text
