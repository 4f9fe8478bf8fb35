"""The training data: which questions are held out, and the public sets that the repository does not hold."""

import hashlib
import json
import random
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from groundcall.errors import BadInputError
from groundcall.indexer.locations import DATABASE
from groundcall.indexer.snapshot import Snapshot
from groundcall.libraries.schema import Question
from groundcall.text import read_text

Split = Literal["train", "fit", "test"]
Part = TypeVar("Part")
TrainingText = list[tuple[str, bool]]  # Pieces of text, each with whether it is learned or only read.


def bucket(text: str) -> int:
    return zlib.crc32(text.encode()) % 100


def share_of(rows: list[Part], share: float) -> list[Part]:
    """A seeded sample, for a run on a small budget."""
    return (
        rows
        if share == 1
        else random.Random(0).sample(rows, min(len(rows), max(8, round(share * len(rows)))))
    )


def is_new_api(question: Question) -> bool:
    """All of this API's questions are held out, to see how an API without questions fares."""
    api = question.api or ""
    return bool(api) and "/" not in api and bucket(api) < 4


def split_of(question: Question) -> Split:
    if question.api and is_new_api(question):
        return "test" if bucket(question.api) < 2 else "fit"
    share = bucket(question.query) // (1 if question.api else 3)  # Refusals are few, so more are held out.
    return "test" if share < 3 else "fit" if share < 10 else "train"


@dataclass(frozen=True)
class TaskQuestion:
    """One of APIBench's training rows: a request, and the task of the models that serve it."""

    query: str
    source: str
    task: str


def apibench_questions(public: Path) -> list[TaskQuestion]:
    files = sorted(public.glob("apibench/*_train.jsonl"))
    if not files:
        raise BadInputError(
            f"{public} has no apibench/*_train.jsonl. docs/training.md says where to get the public sets."
        )
    return [
        TaskQuestion(row["query"], file.stem.removesuffix("_train"), row["domain"])
        for file in files
        for row in read_rows(file)
    ]


@dataclass(frozen=True)
class Title:
    """A real question from Stack Overflow, with its model-made label."""

    query: str
    kind: str  # call, program, error, explanation, vague, none, other_library, or unrelated if not about ML.
    apis: tuple[str, ...]  # Those that its answers turn on, the best first.
    split: Split


def stackoverflow_titles(public: Path) -> list[Title]:
    """The labels name each title by its hash, since the text is not ours to ship."""
    labels = {row["title"]: row for row in read_rows(Path(__file__).with_name("stackoverflow_labels.jsonl"))}
    titles = []
    for name in ("pytorch", "other_python"):
        for query in dict.fromkeys(
            row["query"] for row in read_rows(public / "stackoverflow" / f"{name}.jsonl")
        ):
            key = hashlib.sha256(query.encode()).hexdigest()[:12]
            label = labels.get(key, {"kind": "vague"}) if name == "pytorch" else {"kind": "unrelated"}
            tenth = int(key, 16) % 10
            split: Split = "train" if tenth < 5 else "fit" if tenth < 8 else "test"
            titles.append(Title(query, label["kind"], tuple(label.get("apis", ())), split))
    return titles


def read_rows(file: Path) -> list[dict[str, Any]]:
    if not file.exists():
        raise BadInputError(f"There is no {file}. docs/training.md says where to get the public sets.")
    return [json.loads(line) for line in read_text(file).split("\n") if line.strip()]


def recipe_split(name: str, ask: int) -> Split:
    """One ask of each recipe is held out."""
    if ask != bucket(name) % 6:
        return "train"
    return "test" if bucket(name[::-1]) < 25 else "fit"


def is_new_recipe(name: str) -> bool:
    """No model learns from it, to see how a recipe that is added later fares."""
    return bucket(f"new {name}") < 6


def copy_entries(snapshot: Snapshot, folder: Path) -> Snapshot:
    """A snapshot with the same entries, and no search files yet."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copyfile(snapshot.folder / DATABASE, folder / DATABASE)
    return Snapshot(folder, packs=snapshot.packs)
