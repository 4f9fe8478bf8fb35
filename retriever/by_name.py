"""Asks the base model which name answers a question. It knows what docs leave unsaid: what an API is for."""

import functools
import logging
from collections.abc import Callable, Sequence

import numpy as np

from groundcall.engine.backends import Backend
from groundcall.engine.backends.local import LocalBackend
from groundcall.errors import UnavailableError
from groundcall.retriever.ranker import Floats

log = logging.getLogger("groundcall")
MAX_QUESTION = 300


class NameJudge:
    def __init__(self, backend: Callable[[], Backend]) -> None:
        self.backend, self.is_missing = backend, False
        # The scores so far, by name, for a library and a question.
        self.known = functools.lru_cache(maxsize=64)(lambda library, query: dict[str, float]())

    def rate(self, library: str, query: str, names: Sequence[str]) -> Floats | None:
        """Each name's log-probability after the question, and after none. None without the local model."""
        last = [name.rpartition(".")[2] for name in names]
        try:
            if self.is_missing or not isinstance(backend := self.backend(), LocalBackend):
                return None
            asked, usual = (self.scores(backend, library, q, last) for q in (query[:MAX_QUESTION], "how?"))
        except UnavailableError as error:
            log.warning("Search goes on without the generator's help. %s", error)
            self.is_missing = True
            return None
        return np.array([asked, usual], np.float32).T

    def scores(self, backend: LocalBackend, library: str, query: str, names: list[str]) -> list[float]:
        known = self.known(library, query)
        if new := [name for name in dict.fromkeys(names) if name not in known]:
            prompt = backend.tokens(f"Q: In Python, with {library}: {query}\nA: Use `")
            known |= zip(new, backend.scores(prompt, [backend.tokens(f"{n}`") for n in new]), strict=True)
        return [known[name] for name in names]
