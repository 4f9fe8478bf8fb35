"""Measures a pack on held-out questions before it is kept."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from groundcall.indexer.snapshot import Snapshot
from groundcall.libraries.schema import Question
from groundcall.retriever.files import SearchFileWriter, search_identity
from groundcall.retriever.search import Retriever
from groundcall.training.data import copy_entries
from groundcall.training.learning.proposing import rank_of

MIN_CASES, MAX_CASES = 10, 1000


@dataclass
class Outcome:
    """How many of the held-out cases were right without what was learned, and with it."""

    cases: int
    before: int
    after: int

    @property
    def is_better(self) -> bool:
        return self.cases >= MIN_CASES and self.after > self.before


def retriever_with(
    snapshot: Snapshot,
    like: Retriever,
    questions: list[Question],
    folder: Path,
    progress: Callable[..., None],
) -> Retriever:
    """Over the same entries, with these questions in place of the packs'."""
    copy, embedder = copy_entries(snapshot, folder), like.embedder
    SearchFileWriter(embedder, questions).write(copy, [snapshot.folder], progress)
    copy.embedder = search_identity(embedder)
    retriever = Retriever(copy, embedder)
    retriever.index.libraries_with_questions = like.index.libraries_with_questions
    return retriever


def search_outcome(before: Retriever, after: Retriever, cases: list[Question]) -> Outcome:
    cases = cases[:MAX_CASES]  # The most mentioned APIs come first.
    first, second = (
        sum(rank_of(retriever, case.query, str(case.api), 1) == 0 for case in cases)
        for retriever in (before, after)
    )
    return Outcome(len(cases), first, second)
