"""Reranks the APIs of a library for which nobody has written questions.

Questions tell the ranker which APIs people want. Without them, it shows in how an API is documented and how
near the top of its package it stands. The untuned embedder reads the docs too, as it knows other subjects.
"""

import functools
import math
from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np

from groundcall.engine.embedder import Embedder
from groundcall.indexer.snapshot import Snapshot
from groundcall.records import Entry
from groundcall.retriever import texts, words
from groundcall.retriever.by_name import NameJudge
from groundcall.retriever.features import DOCS_SIMILARITY, Candidates
from groundcall.retriever.hints import without_library
from groundcall.retriever.index import Item, SearchIndex
from groundcall.retriever.ranker import Floats

FILE = "by_docs.json"
FEATURES = (
    *("general_similarity", "score", "similarity", "unasked_words", "name_words", "mentions", "docs_length"),
    *("has_examples", "parameters", "depth", "exception", "attribute", "class", "method"),
)
JUDGED_FEATURES = ("by_docs", "name_after_question", "name_after_none")
READ = 12  # The candidates whose docs are embedded for a question. Each takes a few milliseconds, once.
PASSAGE_WORDS = 44
NEAREST_SHARE = 0.7  # Of an API's likeness, what its nearest text decides, where it has learned questions.
MIN_SHARE = 0.02  # Of the chance. A library with less is not worth that time.
API_KINDS = ("function", "class", "method", "attribute")


class DocsRanker:
    def __init__(self, snapshot: Snapshot, index: SearchIndex, weights: Path) -> None:
        self.snapshot, self.index, self.folder = snapshot, index, weights
        self.general = Embedder(weights, workers=1, tuned=False)
        self.standing = functools.lru_cache(maxsize=20000)(lambda key: standing(snapshot.by_id(key)))
        self.embedded = functools.lru_cache(maxsize=20000)(self.general.embed)

    @functools.cached_property
    def weights(self) -> tuple[Floats, Floats]:
        """Those of FEATURES, and of JUDGED_FEATURES."""
        by_name = msgspec.json.decode((self.folder / FILE).read_bytes(), type=dict[str, float])
        first, second = (
            np.array([by_name[n] for n in names], np.float32) for names in (FEATURES, JUDGED_FEATURES)
        )
        return first, second

    def rescored(self, query: str, candidates: Candidates, scores: Floats, judge: NameJudge | None) -> Floats:
        """Each library keeps its share of the chance, which is only dealt anew among its APIs."""
        places, scores = defaultdict(list), scores.copy()
        for place, item in enumerate(candidates.items):
            if item.kind in API_KINDS and item.library not in self.index.libraries_with_questions:
                places[item.library].append(place)
        whole = np.logaddexp.reduce(scores)
        for own in places.values():
            if np.logaddexp.reduce(scores[own]) - whole > math.log(MIN_SHARE):
                weights = self.weights[0]
                deal(scores, own, self.features(query, candidates, scores, own, weights) @ weights)
        leading = next((own for own in places.values() if scores.argmax() in own), [])
        if judge and leading:
            best = sorted(leading, key=lambda place: -scores[place])[:READ]
            rows = self.judged(query, [candidates.items[place] for place in best], scores[best], judge)
            if rows is not None:
                deal(scores, best, rows @ self.weights[1])
        return scores

    def judged(self, query: str, items: list[Item], scores: Floats, judge: NameJudge) -> Floats | None:
        library = items[0].library
        rated = judge.rate(
            library, without_library(self.snapshot.packs, library, query), [item.name for item in items]
        )
        return None if rated is None else np.column_stack([scores, rated])

    def features(
        self,
        query: str,
        candidates: Candidates,
        scores: Floats,
        places: list[int],
        weights: Floats | None = None,
    ) -> Floats:
        """With `weights`, only the likeliest are read, and the others count as the worst of those."""
        items = [candidates.items[place] for place in places]
        # The library's name would only favour the docs that repeat it.
        query = without_library(self.snapshot.packs, items[0].library, query)
        asked = words.stems(query)
        rows = np.zeros((len(items), len(FEATURES)), np.float32)
        for row, place, item in zip(rows, places, items, strict=True):
            unasked = len(words.stems(item.name.rpartition(".")[2]) - asked)
            similarity = 20 * candidates.features[place, DOCS_SIMILARITY]
            row[1:] = scores[place], similarity, unasked, *self.standing(item.entry)
        read = np.arange(len(items)) if weights is None else np.argsort(-rows @ weights)[:READ]
        vector = self.general.embed([query])[0]
        each = [self.embedded(self.texts(items[row])) @ vector for row in read]
        likeness = 40 * np.array([(1 - NEAREST_SHARE) * own[0] + NEAREST_SHARE * own.max() for own in each])
        rows[:, 0] = likeness.min()
        rows[read, 0] = likeness
        return rows

    def texts(self, item: Item) -> tuple[str, ...]:
        return passage(self.snapshot.by_id(item.entry)), *self.index.texts(item)[1:]


def deal(scores: Floats, places: list[int], new: Floats) -> None:
    """Shares out the chance that these places have between them, by their new scores."""
    scores[places] = new - np.logaddexp.reduce(new) + np.logaddexp.reduce(scores[places])


def passage(entry: Entry) -> str:
    name, text = words.split(entry.name.rpartition(".")[2]), texts.plain(entry.description).split()
    return f"{' '.join(name)}: {' '.join(text[:PASSAGE_WORDS])}"


def standing(entry: Entry) -> tuple[float, ...]:
    return (
        len(words.split(entry.name.rpartition(".")[2])),
        math.log1p(entry.mentions),
        math.log1p(sum(map(len, entry.docstrings)) / 50),
        bool(entry.examples),
        math.log1p(len(texts.parameter_names(entry))),
        entry.name.count(".") - (entry.kind in ("method", "attribute")),
        "builtins.Exception" in entry.bases,
        *(entry.kind == kind for kind in ("attribute", "class", "method")),
    )
