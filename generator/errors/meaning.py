"""Rates the catalogue's entries by meaning, for a report that has none of their wordings."""

import hashlib
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from groundcall import settings
from groundcall.generator.errors.causes import Likeness
from groundcall.lazy import Lazy
from groundcall.libraries.catalogue import read_catalogue
from groundcall.retriever.search import Retriever

WORDINGS = 2  # Of an entry's. The later ones are mostly the same in older words.


class Meanings:
    def __init__(self, retriever: Retriever) -> None:
        self.index, self.embedder = retriever.index, retriever.embedder
        self.texts = [
            (entry.name, text)
            for entry in read_catalogue(retriever.snapshot.packs).errors
            for text in (*entry.known.asks, *entry.known.says[:WORDINGS], entry.known.cause)
        ]
        self.vectors = Lazy(self.cached_vectors)

    def likeness(self, message: str) -> Likeness:
        """An entry has that of its nearest text."""
        vector = self.embedder.embed([message[:1000]])[0]
        scores = self.vectors() @ vector
        requests = self.index.example_rows(frozenset(self.index.sources_of_library))
        return Likeness(
            {self.texts[row][0]: float(scores[row]) for row in np.argsort(scores)},
            sum(score for _, score in self.index.nearest_rows(vector, 1, requests)),
        )

    def cached_vectors(self) -> NDArray[np.float32]:
        """They take some seconds to make."""
        texts = [text for _, text in self.texts]
        key = hashlib.sha256("\n".join([self.embedder.identity, *texts]).encode()).hexdigest()[:16]
        file = settings.cache() / f"errors-{key}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.asarray(np.load(file))
        vectors = self.embedder.embed(texts)
        with suppress(OSError):
            np.save(file, vectors)
        return vectors
