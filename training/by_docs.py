"""Fits the weights that rerank a library without questions. They say nothing of any one library."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from groundcall.checker.check import Checker
from groundcall.engine.backends.local import LocalBackend
from groundcall.engine.embedder import Embedder
from groundcall.indexer.build import Build
from groundcall.indexer.locations import current_build
from groundcall.indexer.snapshot import Snapshot
from groundcall.indexer.sources import Source
from groundcall.retriever.by_docs import FEATURES, FILE, JUDGED_FEATURES, READ
from groundcall.retriever.by_name import NameJudge
from groundcall.retriever.files import SearchFileWriter
from groundcall.retriever.index import Item
from groundcall.retriever.search import Retriever
from groundcall.training.data import read_rows

QUESTIONS = Path(__file__).with_name("other_libraries.jsonl")
FOLDS, PENALTY = 5, 0.01


@dataclass
class Case:
    query: str
    items: list[Item]
    features: Any  # A row for each candidate.
    right: Any

    @property
    def library(self) -> str:
        return self.items[0].library


def library_of(row: dict[str, Any]) -> str:
    return str(row["apis"][0].partition(".")[0])


def train(work: Path, weights: Path, share: float = 1) -> None:
    rows = read_rows(QUESTIONS)
    rows = rows[: max(60, round(share * len(rows)))]
    embedder, folder = Embedder(weights), work / "other_libraries"
    sources = [Source(name, "package", package=name) for name in dict.fromkeys(map(library_of, rows))]
    Build(sources, sys.executable, SearchFileWriter(embedder, []), folder=folder).run()
    build = current_build(folder)
    assert build
    retriever, backend = Retriever(Snapshot(build), embedder), LocalBackend()
    cases = list(cases_of(retriever, rows))
    before = sum(case.right[case.features[:, FEATURES.index("score")].argmax()] for case in cases)
    first = fit(cases)
    judge = NameJudge(lambda: backend)
    judged = [judged_case(case, first, retriever, judge) for case in cases]
    print(
        f"Of {len(cases)} questions, {before} were right first, {right_first(cases)} are by the docs,"
        f" and {right_first(judged)} with the model's help.",
        flush=True,
    )
    values = np.round(torch.cat([first, fit(judged)]).tolist(), 3).tolist()
    fitted = dict(zip([*FEATURES, *JUDGED_FEATURES], values, strict=True))
    (weights / FILE).write_text(json.dumps(fitted, indent=2) + "\n")


def judged_case(case: Case, weights: Any, retriever: Retriever, judge: NameJudge) -> Case:
    scores, best = (case.features @ weights).topk(min(READ, len(case.items)))
    items = [case.items[place] for place in best]
    features = retriever.by_docs.judged(case.query, items, scores.numpy(), judge)
    return Case(case.query, items, torch.from_numpy(features), case.right[best])


def cases_of(retriever: Retriever, rows: list[dict[str, Any]]) -> Iterator[Case]:
    checker, snapshot = Checker(retriever.snapshot), retriever.snapshot
    for row in rows:
        library, query = library_of(row), row["query"]
        hints = retriever.hints(query, checker.outline(f"import {library}"))
        candidates, _ = retriever.candidates(query, hints, frozenset([library]))
        names = {entry.name for entry in map(snapshot.resolve, row["apis"]) if entry}
        if items := candidates.items:
            scores = retriever.ranker.scores(candidates)
            features = retriever.by_docs.features(query, candidates, scores, list(range(len(items))))
            yield Case(
                query, items, torch.from_numpy(features), torch.tensor([i.name in names for i in items])
            )


def fit(cases: list[Case]) -> Any:
    weights = torch.zeros(cases[0].features.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")
    cases = [case for case in cases if case.right.any()]

    def loss() -> Any:
        optimizer.zero_grad()
        hits = [(case.features @ weights).log_softmax(0)[case.right].logsumexp(0) for case in cases]
        total = PENALTY * weights.square().sum() - torch.stack(hits).mean()
        total.backward()
        return total

    optimizer.step(loss)
    return weights.detach()


def right_first(cases: list[Case]) -> int:
    """Each library is scored with weights that were fitted without it."""
    libraries, right = sorted({case.library for case in cases}), 0
    for fold in range(FOLDS):
        held_out = libraries[fold::FOLDS]
        weights = fit([case for case in cases if case.library not in held_out])
        right += sum(c.right[(c.features @ weights).argmax()] for c in cases if c.library in held_out)
    return int(right)
