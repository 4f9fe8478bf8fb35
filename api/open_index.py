"""An index that is open: one snapshot, and the parts that read it."""

from collections.abc import Sequence

from groundcall.checker.check import Checker
from groundcall.checker.outline import Outline
from groundcall.engine.embedder import Embedder
from groundcall.errors import UnavailableError
from groundcall.generator.errors.causes import Likeness
from groundcall.generator.errors.meaning import Meanings
from groundcall.generator.explaining.names import Names
from groundcall.indexer.snapshot import Snapshot
from groundcall.lazy import Lazy
from groundcall.records import Entry
from groundcall.retriever.by_name import NameJudge
from groundcall.retriever.preferences import Preferences
from groundcall.retriever.removed import successors
from groundcall.retriever.search import Ranking, Retriever


class Index:
    """One snapshot and the parts that read it. A request keeps the index that it began with."""

    def __init__(
        self,
        snapshot: Snapshot,
        embedder: Lazy[Embedder],
        preferences: Lazy[Preferences] | None,
        judge: NameJudge | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.checker = Checker(snapshot)
        self.retriever = Lazy(
            lambda: Retriever(snapshot, embedder(), preferences() if preferences else None, judge)
        )
        self.names = Lazy(lambda: Names(self.retriever()))
        self.meanings = Lazy(lambda: Meanings(self.retriever()))
        self.search_failed = False  # At its last try. The embedder's model loads only then.

    @property
    def search_ready(self) -> bool:
        """Quick: the retriever is opened once, and refuses at once an index without the right vectors."""
        try:
            self.retriever()
        except UnavailableError:
            return False
        return not self.search_failed

    def error_likeness(self, message: str) -> Likeness:
        """Empty without search: an error is still found by its words."""
        try:
            return self.meanings().likeness(message)
        except UnavailableError:
            return Likeness()

    def search(
        self, query: str, count: int, sources: Sequence[str], context: Outline, first: Sequence[Entry] = ()
    ) -> tuple[Ranking, list[str]]:
        """The successors of a removed API that the question names come early, with a notice of each."""
        replacements, notices = successors(self.checker, query)
        try:
            ranking = self.retriever().search(query, count, sources, context, [*first, *replacements])
        except UnavailableError:
            self.search_failed = True
            raise
        self.search_failed = False
        return ranking, notices
