"""The one synchronous core behind every adapter."""

import copy
import functools
import logging
import threading
from collections.abc import Callable, Mapping, Sequence

from groundcall import settings
from groundcall.api import reading, talking
from groundcall.api.cleaning import clean_context, clean_query, printable
from groundcall.api.commands.progress import progress_bars
from groundcall.api.open_index import Index
from groundcall.api.queues import Queues
from groundcall.api.results import results_of, search_result, why_no_match
from groundcall.checker.check import Checker
from groundcall.checker.outline import Outline
from groundcall.engine.backends import Backend, configured_backend, writes_freely
from groundcall.engine.embedder import Embedder
from groundcall.errors import BadInputError, GroundcallError
from groundcall.generator.answer import Generator
from groundcall.generator.errors import diagnose, doubt_if_failure
from groundcall.generator.explaining.explainer import Explainer
from groundcall.generator.explaining.question import read_question
from groundcall.generator.explaining.summary import add_summary
from groundcall.generator.prompt import MAX_QUESTION
from groundcall.generator.routing import Router
from groundcall.generator.tools.indexed import answer_with_tool, find_tools
from groundcall.generator.tools.shortlist import Shortlist, general_embedder
from groundcall.indexer import locations
from groundcall.indexer.build import Build
from groundcall.indexer.environments import Environment
from groundcall.indexer.manual import Manual, readable_entry
from groundcall.indexer.snapshot import Snapshot, open_snapshot
from groundcall.lazy import Lazy
from groundcall.records import Entry
from groundcall.replies import (
    Answer,
    CheckReply,
    FeedbackReply,
    HoverReply,
    Previous,
    RecipeResult,
    SearchReply,
    SourcesReply,
    Trial,
)
from groundcall.retriever.by_name import NameJudge
from groundcall.retriever.choices import Choices, feedback_setting
from groundcall.retriever.files import SearchFileWriter, search_identity
from groundcall.retriever.naming import entry_named, with_notice
from groundcall.retriever.preferences import Preferences
from groundcall.retriever.search import Ranking

log = logging.getLogger("groundcall")


class Core:
    """With `isolated`, the user's code is read in worker processes, under limits."""

    def __init__(
        self,
        python: str | Environment | None = None,
        backend: Backend | None = None,
        queues: Queues | None = None,
        isolated: bool = False,
    ) -> None:
        self.queues = queues or Queues()
        self.reader = reading.CodeReader(self.queues, isolated)
        # One thread: a question is too small to share out, and generation may have the other cores.
        self.embedder = Lazy(lambda: Embedder(workers=1))
        self.shortlist = Shortlist(Lazy(general_embedder))
        self._backend = Lazy(lambda: backend or configured_backend(self.queues.checks.pause_while_busy))
        self.judge = NameJudge(self._backend)
        self.choices, self.no_feedback = Choices(), talking.OFF * (feedback_setting() is False)
        self.preferences = (
            None if self.no_feedback else Lazy(lambda: Preferences(self.choices, self.embedder()))
        )
        self._use(python)

    def _use(self, python: str | Environment | None) -> None:
        """Sets all that belongs to one environment. The rest is shared with the views."""
        self.python = python
        self._index: Index | None = None
        self._swap, self._migration = threading.Lock(), threading.Lock()

    def view(self, python: Environment) -> "Core":
        """A core for another environment, with the same models, queues and workers."""
        other = copy.copy(self)
        other._use(python)
        return other

    @property
    def is_open(self) -> bool:
        return self._index is not None

    def close(self) -> None:
        """Lets go of the index. Requests under way keep it, and the next one opens it again."""
        with self._swap:
            self._index = None

    @property
    def index(self) -> Index:
        """Follows rebuilds. If a new snapshot cannot be opened, the old one goes on serving."""
        with self._swap:
            held = self._index
            if held is None:
                held = self._index = self.opened(open_snapshot(self.python))
            elif (build := locations.current_build(held.snapshot.folder.parent)) not in (
                None,
                held.snapshot.folder,
            ):
                try:
                    held = self._index = self.opened(Snapshot(build, held.snapshot.python))
                except GroundcallError as error:
                    log.warning("%s", error)
            return held

    def opened(self, snapshot: Snapshot) -> Index:
        return Index(snapshot, self.embedder, self.preferences, self.judge)

    def searchable(self) -> Index:
        """The index. One that another embedder built is first migrated from its stored entries."""
        with self._migration:
            snapshot = self.index.snapshot
            if snapshot.embedder not in ("", search_identity(self.embedder())):
                log.warning("The index is from another version of groundcall, and is being migrated.")
                with progress_bars() as progress:
                    Build([], snapshot.python, SearchFileWriter(), progress=progress).run()
        return self.index

    @property
    def snapshot(self) -> Snapshot:
        return self.index.snapshot

    @property
    def checker(self) -> Checker:
        return self.index.checker

    @property
    def backend(self) -> Backend:
        return self._backend()

    def search(self, query: str, k: int = 5, sources: Sequence[str] = (), context: str = "") -> SearchReply:
        if not 1 <= k <= settings.MAX_RESULTS:
            raise BadInputError(f"`k` is {k}, but must be from 1 to {settings.MAX_RESULTS}.")
        query, index, outline = clean_query(query), self.searchable(), self.outline(context)
        with self.queues.searches.slot():
            ranking, removed = index.search(query, k, sources, outline)
        results = results_of(ranking.hits)
        recipes = [
            RecipeResult(hit.name, hit.recipe.summary, hit.recipe.write({}, ()), round(hit.chance, 4))
            for hit in ranking.recipes
            if hit.chance >= 0.02
        ]
        return SearchReply(results, removed + index.snapshot.notices(), recipes)

    def generate(
        self,
        query: str,
        context: str | Outline = "",
        sources: Sequence[str] = (),
        api: str = "",
        avoid: Sequence[str] = (),
        error: str = "",
        trial: Callable[[Answer], Trial] | None = None,
        previous: Previous | None = None,
    ) -> Answer:
        """`api` is the user's own choice of entry. `avoid` holds statements that raised `error` when run.

        A model that writes freely has its drafts run by `trial`, and its answer then has a `run`.
        """
        if not api and (turn := talking.in_conversation(self, printable(query), context, sources, previous)):
            return turn
        if not api and (fix := self.fix(query, context)):
            return fix
        query, index = clean_query(query), self.searchable()
        outline = context if isinstance(context, Outline) else self.outline(context)
        if not avoid and (explanation := self.explain(query, outline, sources, api)):
            return explanation
        with self.queues.searches.slot():
            ranking, removed = index.search(
                query, 6, sources, outline, [entry_named(index.checker, api)[0]] if api else []
            )
        answer = Answer("no_match", message=why_no_match(ranking))
        best = ranking.hits[0].entry if ranking.hits else None
        # Whether a tool fits is for the model to say: the ranker learned that of libraries only.
        if best and best.kind == "tool" and (best.schema is not None or ranking.fits):
            search = functools.partial(index.retriever().search, sources=sources)
            with self.queues.answers.slot():
                found = [best, *([] if api else find_tools(query, search))]
                answer = answer_with_tool(self.backend, query, outline, found, self.shortlist)
        elif ranking.fits or (outline.binds and not ranking.missing):
            router = Router(
                Generator(index.snapshot, index.checker, self.backend, avoid=avoid, error=error),
                index.retriever(),
                lambda part, known: index.search(part, 6, sources, known)[0],
                self.check,
                trial,
            )
            with self.queues.answers.slot():
                chosen = Ranking(ranking.hits[:1], True, 1) if api else ranking
                answer = router.answer(query, outline, chosen, is_fixed=bool(api)) or answer
        used = {call.model or call.api for call in answer.calls}
        answer.alternatives = results_of([hit for hit in ranking.hits if used.isdisjoint(hit.names)][:4])
        answer.notices = removed + index.snapshot.notices()
        if len(query) > MAX_QUESTION and not (best and best.kind == "tool"):
            answer.notices.append(
                f"Values were taken only from the question's first {MAX_QUESTION} characters."
            )
        if not api:
            doubt_if_failure(query, answer)
        talking.note_choice(answer, query, ranking)
        return answer

    def feedback(self, query: str, api: str, context: str = "") -> FeedbackReply:
        """The user took this entry or recipe for the question."""
        return talking.record_choice(self, clean_query(query), api, context)

    def fix(self, query: str, context: str | Outline = "") -> Answer | None:
        """None if the query tells of no error. A traceback keeps its lines, and may be as long as code."""
        if len(query) > settings.MAX_CODE_BYTES or not query.strip():
            return None
        index, known = self.index, context if isinstance(context, Outline) else None
        answer = diagnose(
            printable(query),
            index.checker,
            lambda: known or self.outline(str(context)),
            self.check,
            index.error_likeness,
        )
        if answer:
            answer.notices += index.snapshot.notices()
        return answer

    def explain(
        self, query: str, context: str | Outline = "", sources: Sequence[str] = (), api: str = ""
    ) -> Answer | None:
        """None if the query wants code, or is about nothing that the index has."""
        if not (question := read_question(clean_query(query))):
            return None
        index, outline = self.searchable(), context if isinstance(context, Outline) else self.outline(context)
        chosen = entry_named(index.checker, api)[0] if api else None
        search = functools.cache(lambda words: index.search(words, 8, sources, outline))
        with self.queues.searches.slot():
            parts = index.retriever(), index.names(), index.checker
            answer = Explainer(*parts, lambda words: search(words)[0], sources).answer(
                question, outline, chosen
            )
            if answer is None:
                return None
            ranking, removed = search(question.text)
        quoted = {citation.name for citation in answer.citations}
        others = [hit for hit in ranking.hits if quoted.isdisjoint([*hit.names, *hit.twins])]
        answer.alternatives = results_of(others[:4])
        answer.notices = removed + index.snapshot.notices() + answer.notices
        if answer.citations and writes_freely(self.backend):
            with self.queues.answers.slot():
                add_summary(answer, self.backend, question.text)
        return answer

    def outline(self, context: str) -> Outline:
        context = clean_context(context)
        return self.reader.read(reading.outline, self.snapshot, context) if context.strip() else Outline()

    def check(
        self,
        code: str,
        path: str = "",
        files: Mapping[str, str] | None = None,
        edited: tuple[int, int] | None = None,
    ) -> CheckReply:
        """`files` are the modules that the code may import, by their paths, and `path` is its own."""
        reading.require_project(path, files or {})
        return self.reader.read(reading.check, self.snapshot, code, path, dict(files or {}), edited)

    def hover(self, code: str, line: int, column: int) -> HoverReply:
        index = self.index
        entry, shape = self.reader.read(reading.hover, index.snapshot, code, line, column)
        api = search_result(entry, 1, entry.aliases) if entry else None
        return HoverReply(api, Manual(entry).description if entry else "", index.snapshot.notices(), shape)

    def entry(self, name: str) -> Entry:
        """With its docs made readable. A removed API's name gives its replacement."""
        entry, notice = entry_named(self.checker, name)
        return with_notice(readable_entry(entry), notice)

    def sources(self) -> SourcesReply:
        snapshot = self.snapshot
        return SourcesReply(snapshot.sources, snapshot.python, snapshot.notices())
