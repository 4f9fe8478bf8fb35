"""Goes through a library's APIs, and writes what it keeps into the user's pack. A stopped run goes on."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from groundcall import settings
from groundcall.checker.check import Checker
from groundcall.engine.backends import Backend
from groundcall.engine.backends.local import LocalBackend
from groundcall.errors import BadInputError
from groundcall.generator.answer import Generator
from groundcall.indexer.build import Progress
from groundcall.indexer.packages.interpreter import locate
from groundcall.libraries.loader import LEARNED, TUNED, read_questions, user_folder
from groundcall.libraries.schema import FORMAT, Question
from groundcall.records import Entry, SourceInfo
from groundcall.replies import Answer, Trial
from groundcall.retriever.search import Retriever
from groundcall.training.learning import measuring, tuning
from groundcall.training.learning.measuring import Outcome
from groundcall.training.learning.proposing import Notes, Proposer
from groundcall.training.learning.usages import find_usages

BATCH = 16  # APIs that the model writes about at once, and that a stopped run may lose.
SERVER_REQUESTS = 2  # At once. Ollama takes one at a time, and the wait counts against the time limit.


@dataclass
class Report:
    library: str
    apis: int
    proposed: int  # Questions.
    leading_back: int
    calls: int
    refused: dict[str, int]  # Calls, by the filter that they failed.
    search: Outcome
    tuned: Outcome | None = None
    pack: str = ""  # Its folder, if the questions were kept.


@dataclass
class Learner:
    retriever: Retriever
    backend: Backend
    library: str
    project: Iterable[Path] = ()  # The user's Python files.
    trial: Callable[[Answer, str], Trial] | None = None
    progress: Progress = lambda step, done, total: None
    source: SourceInfo = field(init=False)

    def __post_init__(self) -> None:
        self.snapshot = self.retriever.snapshot
        self.local = self.backend if isinstance(self.backend, LocalBackend) else LocalBackend()
        packages = {source.package: source for source in self.snapshot.sources if source.kind == "package"}
        if self.library not in packages or "." in self.library:
            raise BadInputError(
                f"The index has no top-level package {self.library[:100]!a}. It has: {', '.join(packages)}."
                " Add one with `groundcall index NAME`."
            )
        if self.library in self.retriever.index.libraries_with_questions:
            raise BadInputError(f"{self.library} has written questions, which do better than learned ones.")
        self.source, self.pack = packages[self.library], user_folder() / self.library
        run = f"{self.source.version} {self.source.watched_state} {settings.setting('MODEL_URL')}"
        run += f" {settings.setting('MODEL')} {bool(self.trial)}"
        key = hashlib.sha256(run.encode()).hexdigest()[:12]
        self.work = settings.cache() / "learning" / f"{self.library}-{key}"

    def learn(self, limit: int, tune: bool = False) -> Report:
        self.work.mkdir(parents=True, exist_ok=True)
        earlier = set(read_questions(self.pack.glob(LEARNED)))
        others = [question for question in self.snapshot.packs.questions() if question not in earlier]
        # What an earlier run has learned must not vouch for this one's questions.
        plain = self.with_questions(others, "plain") if earlier else self.retriever
        notes = self.annotate(plain, limit)
        kept = [question for one in notes for question in one.questions()]
        cases = [Question(one.held_out, one.api) for one in notes if one.held_out]
        held_out = {(case.query, case.api) for case in cases}
        shown = [question for question in kept if (question.query, question.api) not in held_out]
        taught = self.with_questions([*others, *shown], "taught")
        self.progress("measuring", 0, 1)
        report = Report(
            self.library,
            len(notes),
            sum(len(one.ranks) for one in notes),
            len(kept),
            sum(bool(one.asked) for one in notes),
            dict(Counter(one.refused for one in notes if one.refused)),
            measuring.search_outcome(plain, taught, cases),
        )
        self.progress("measuring", 1, 1)
        if report.search.is_better:
            self.keep(kept)
            report.pack = str(self.pack)
            report.tuned = self.tune([question for question in kept if question.code]) if tune else None
        for name in ("plain", "taught"):
            shutil.rmtree(self.work / name, ignore_errors=True)
        return report

    def with_questions(self, questions: list[Question], name: str) -> Retriever:
        return measuring.retriever_with(
            self.snapshot, self.retriever, questions, self.work / name, self.progress
        )

    def entries(self) -> list[Entry]:
        """Those that search offers and that have docs, the most mentioned first."""
        keys = set(self.snapshot.searchable_ids()).intersection(self.snapshot.ids_of(self.source.name))
        entries = (
            entry for entry in map(self.snapshot.by_id, keys) if entry.summary and not entry.deprecation
        )
        useful = [entry for entry in entries if "builtins.Exception" not in entry.bases]
        return sorted(useful, key=lambda entry: (-entry.mentions, entry.name.count("."), entry.name))

    def annotate(self, retriever: Retriever, limit: int) -> list[Notes]:
        entries, file, done = self.entries(), self.work / "notes.jsonl", {}
        for line in file.read_bytes().splitlines() if file.exists() else ():
            with suppress(msgspec.DecodeError):  # A killed run may have left half a line.
                notes = msgspec.json.decode(line, type=Notes)
                done[notes.api] = notes
        chosen = entries[:limit]
        if left := [entry for entry in chosen if entry.name not in done]:
            self.progress("reading examples", 0, 1)
            checker = Checker(self.snapshot)
            usages = find_usages(checker, self.library, entries, self.project, self.source_files())
            self.progress("reading examples", 1, 1)
            generator = Generator(self.snapshot, checker, self.backend, "calls", beams=1)
            proposer = Proposer(generator, retriever, self.local, usages, self.trial)
            for start in range(0, len(left), BATCH):
                self.progress("learning", len(chosen) - len(left) + start, len(chosen))
                batch = propose(proposer, left[start : start + BATCH])
                done |= {notes.api: notes for notes in batch}
                with file.open("ab") as opened:
                    opened.write(b"\n" + msgspec.json.Encoder().encode_lines(batch))
        self.progress("learning", len(chosen), len(chosen))
        return [done[entry.name] for entry in chosen]

    def source_files(self) -> list[Path]:
        """Its tests and examples first, since they use it as people do."""
        installed = locate(self.snapshot.python, self.library)
        files = Path(installed.root).rglob("*.py") if installed else ()
        return sorted(files, key=lambda file: (not {"tests", "examples"}.intersection(file.parts), file))

    def keep(self, questions: list[Question]) -> None:
        """The user's own files in the pack stay."""
        self.pack.mkdir(parents=True, exist_ok=True)
        if not (self.pack / "library.toml").exists():
            (self.pack / "library.toml").write_text(f"format = {FORMAT}\n")
        (draft := self.pack / f"{LEARNED}.new").write_bytes(msgspec.json.Encoder().encode_lines(questions))
        draft.replace(self.pack / LEARNED)

    def tune(self, pairs: list[Question]) -> Outcome:
        outcome = tuning.tune(self.snapshot, self.local, pairs, self.work, self.work / TUNED)
        if outcome.is_better:
            shutil.copytree(self.work / TUNED, self.pack / TUNED, dirs_exist_ok=True)
        return outcome


def propose(proposer: Proposer, entries: list[Entry]) -> list[Notes]:
    is_local = isinstance(proposer.generator.backend, LocalBackend)  # The engine decodes them together.
    with ThreadPoolExecutor(len(entries) if is_local else SERVER_REQUESTS) as pool:
        batch = list(pool.map(proposer.ask, entries))
        list(pool.map(proposer.lead_back, batch))
        list(pool.map(proposer.write_call, entries, batch))
    return batch
