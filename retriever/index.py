"""Reads the retriever's files: nearest rows, keyword matches, and an item's facts and questions."""

import functools
import json
import sqlite3
import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import faiss
import msgspec
import numpy as np
from numpy.typing import NDArray

from groundcall.indexer.locations import connect_read_only
from groundcall.indexer.snapshot import Snapshot, damaged
from groundcall.libraries.recipes import Recipe
from groundcall.libraries.schema import Question
from groundcall.retriever import words
from groundcall.retriever.files import DATABASE, read_vectors

Vector = NDArray[np.float32]
MAX_TERMS = 12
# A word in more than this share of the entries costs time and tells little.
COMMON = 0.04


@dataclass(slots=True)
class Item:
    """What ranking needs of an entry or a recipe."""

    number: int
    entry: int
    name: str
    library: str
    sources: str
    kind: str
    task: str
    mentions: int
    deprecated: bool
    parameters: str
    operation: str  # Shared by twins, and by the recipes that turn on them.
    takes: str  # The classes of a method's receiver, or of a recipe's inputs.
    first_row: int
    questions: int


@dataclass
class Example:
    """A request with its code."""

    query: str
    code: str
    origin: str = ""  # The API or the recipe that it belongs to. A job has none.
    recipe: Recipe | None = None
    likeness: float = 0.0  # To the request that it was chosen for.


class SearchIndex:
    def __init__(self, snapshot: Snapshot) -> None:
        self._lock = threading.Lock()
        self._damaged = functools.partial(damaged, snapshot.folder, snapshot.python)
        try:
            self._database = connect_read_only(snapshot.folder / DATABASE)
            self.vectors = read_vectors(snapshot.folder)
            for table in ("docs", "asked"):
                self._database.execute(
                    f"CREATE VIRTUAL TABLE temp.{table}_terms USING fts5vocab(main, {table}, row)"
                )
            items = self._query("SELECT entry, library, sources, questions, kind FROM items ORDER BY item")
            sources_of_item = [json.loads(row[2]) for row in items]
            self.item_of_row = np.repeat(np.arange(len(items)), [1 + row[3] for row in items])
            ((jobs,),) = self._query("SELECT count(*) FROM examples WHERE row >= ?", len(self.item_of_row))
            first = len(self.item_of_row) + jobs
            self.refusals: Vector = self.vectors.reconstruct_n(first, self.vectors.ntotal - first)
        except (sqlite3.Error, RuntimeError, OSError, TypeError, ValueError, MemoryError):
            raise self._damaged("its search files cannot be read") from None
        self.count = len(items)
        self.item_of_entry = {row[0]: number for number, row in enumerate(items) if row[4] != "recipe"}
        # Learned questions cover a library evenly, so they do not show which of its APIs people want.
        self.libraries_with_questions = {library for _, library, _, questions, _ in items if questions} - {
            pack.name for pack in snapshot.packs if pack.is_self_taught
        }
        self.sources_of_library: dict[str, set[str]] = defaultdict(set)
        self._items_of_source: dict[str, list[int]] = defaultdict(list)
        for number, (_, library, *_) in enumerate(items):
            for source in sources_of_item[number]:
                self.sources_of_library[library].add(source)
                self._items_of_source[source].append(number)
        self.item = functools.lru_cache(maxsize=30000)(self._item)
        self.stems = functools.lru_cache(maxsize=8000)(self._stems)
        self.spread = functools.lru_cache(maxsize=30000)(self._spread)
        self.example_rows = functools.lru_cache(maxsize=32)(self._example_rows)
        self.allowed = functools.lru_cache(maxsize=32)(self._allowed)

    def _query(self, sql: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._damaged(error) from None

    def _item(self, number: int) -> Item:
        return Item(*self._query("SELECT * FROM items WHERE item = ?", number)[0])

    def recipe_number(self, name: str) -> int | None:
        rows = self._query("SELECT item FROM recipes JOIN items USING (item) WHERE name = ?", name)
        return int(rows[0][0]) if rows else None

    def _stems(self, number: int) -> list[set[str]]:
        """Those of each of an item's texts."""
        return list(map(words.stems, self.texts(self.item(number))))

    def texts(self, item: Item) -> list[str]:
        """Its docs, and then its questions."""
        sql = "SELECT text FROM rows WHERE row >= ? ORDER BY row LIMIT ?"
        return [text for (text,) in self._query(sql, item.first_row, 1 + item.questions)]

    def _spread(self, table: str, term: str) -> int:
        """How many items have the term."""
        return sum(count for (count,) in self._query(f"SELECT doc FROM {table}_terms WHERE term = ?", term))

    def _allowed(self, sources: frozenset[str]) -> tuple[NDArray[np.bool_], NDArray[np.uint8]]:
        """The items of these sources, and their rows as a bitmap."""
        items = np.zeros(self.count, bool)
        for source in sources:
            items[self._items_of_source.get(source, [])] = True
        rows = np.zeros(self.vectors.ntotal, bool)
        rows[: len(self.item_of_row)] = items[self.item_of_row]
        return items, np.packbits(rows, bitorder="little")

    def _example_rows(self, libraries: frozenset[str]) -> NDArray[np.uint8]:
        sql = "SELECT row FROM examples WHERE library IN (SELECT value FROM json_each(?))"
        rows = np.zeros(self.vectors.ntotal, bool)
        rows[[row for (row,) in self._query(sql, json.dumps(sorted(libraries)))]] = True
        return np.packbits(rows, bitorder="little")

    def nearest_rows(self, vector: Vector, count: int, bitmap: NDArray[np.uint8]) -> list[tuple[int, float]]:
        faiss.omp_set_num_threads(1)  # It is set for each thread, and one query gains nothing from more.
        selector = faiss.IDSelectorBitmap(bitmap)
        scores, rows = self.vectors.search(vector[None], count, params=faiss.SearchParameters(sel=selector))
        return [(int(row), float(score)) for row, score in zip(rows[0], scores[0], strict=True) if row >= 0]

    def example(self, row: int) -> Example:
        tables = "examples JOIN rows USING (row) LEFT JOIN recipes USING (item)"
        sql = f"SELECT text, code, origin, data FROM {tables}"
        ((query, code, origin, data),) = self._query(f"{sql} WHERE row = ?", row)
        recipe = data and msgspec.json.decode(data, type=Recipe)
        return Example(query, code, origin, recipe)

    def nearest(self, vector: Vector, count: int, sources: frozenset[str]) -> list[tuple[int, float]]:
        """The item and similarity of each of the nearest rows."""
        rows = self.nearest_rows(vector, count, self.allowed(sources)[1])
        return [(int(self.item_of_row[row]), score) for row, score in rows]

    def matches(self, table: str, query: str, sources: frozenset[str]) -> dict[int, float]:
        """BM25 scores of items by their `docs`, or by what was `asked` of them, the best first."""
        limit = max(50, COMMON * self.count)
        spread = {term: self.spread(table, term) for term in dict.fromkeys(words.terms(query).split())}
        terms = sorted((term for term in spread if 0 < spread[term] <= limit), key=spread.__getitem__)[
            :MAX_TERMS
        ]
        if not terms:
            return {}
        weights = ", 4, 2, 1" if table == "docs" else ""
        sql = (
            f"SELECT rowid, -bm25({table}{weights}) AS score FROM {table} WHERE {table} MATCH ?"
            " ORDER BY score DESC LIMIT 1000"
        )
        allowed = self.allowed(sources)[0]
        return {
            item: score
            for item, score in self._query(sql, " OR ".join(f'"{term}"' for term in terms))
            if allowed[item]
        }

    def rows(self, item: Item) -> Vector:
        return np.asarray(self.vectors.reconstruct_n(item.first_row, 1 + item.questions))

    def questions(self, item: Item, vector: Vector) -> list[Question]:
        """An entry's questions, the nearest first."""
        sql = "SELECT question FROM rows WHERE row > ? ORDER BY row LIMIT ?"
        found = self._query(sql, item.first_row, item.questions)
        order = np.argsort(-self.rows(item)[1:] @ vector)
        return [msgspec.json.decode(found[place][0], type=Question) for place in order]

    def recipe(self, item: Item) -> Recipe:
        ((data,),) = self._query("SELECT data FROM recipes WHERE item = ?", item.number)
        return msgspec.json.decode(data, type=Recipe)
