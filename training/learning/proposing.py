"""Proposes questions and a call for one API, and notes what each filter makes of them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from groundcall.checker.check import Checker
from groundcall.checker.outline import Outline
from groundcall.engine.backends.local import LocalBackend
from groundcall.generator.answer import Generator
from groundcall.indexer.snapshot import Snapshot
from groundcall.libraries.schema import Question
from groundcall.records import Entry
from groundcall.replies import Answer, Trial
from groundcall.retriever.search import Hit, Retriever
from groundcall.training.learning.asking import ask_about
from groundcall.training.learning.usages import arguments_of

# A question leads back if its API is among these. Were it only the first, nothing new could be learned.
NEAREST = 10
MIN_GAIN = 1.0  # In nats, as in Toolformer.


@dataclass
class Notes:
    """What was proposed for an API, and the verdicts."""

    api: str
    # Left out while the pack is measured. Every API gives one up, or those that did would lose to the rest.
    held_out: str = ""
    ranks: dict[str, int | None] = field(default_factory=dict)  # By question: its API's place in the search.
    asked: str = ""  # The question that the call answers.
    call: str = ""
    refused: str = ""  # The filter that the call failed.

    @property
    def leading_back(self) -> list[str]:
        return [query for query, rank in self.ranks.items() if rank is not None]

    def questions(self) -> list[Question]:
        code = {self.asked: self.call} if self.call and not self.refused else {}
        return [Question(query, self.api, code.get(query)) for query in self.leading_back]


@functools.lru_cache(maxsize=4)
def importing(snapshot: Snapshot, library: str) -> Outline:
    return Checker(snapshot).outline(f"import {library}")


def rank_of(retriever: Retriever, query: str, api: str, count: int) -> int | None:
    """As asked beside a file that imports the API's library."""
    context = importing(retriever.snapshot, api.partition(".")[0])
    hits = retriever.search(query, count, context=context).hits
    return next((place for place, hit in enumerate(hits) if api in (*hit.names, *hit.twins)), None)


@dataclass
class Proposer:
    generator: Generator
    retriever: Retriever
    judge: LocalBackend  # Whose loss counts, whichever model writes.
    usages: dict[str, list[str]]
    trial: Callable[[Answer, str], Trial] | None = None  # Where running is on.

    def ask(self, entry: Entry) -> Notes:
        queries, notes = ask_about(entry, self.generator.backend), Notes(entry.name)
        if len(queries) > 2:
            notes.held_out = queries[0]
        notes.ranks = dict.fromkeys(queries)
        return notes

    def lead_back(self, notes: Notes) -> None:
        notes.ranks = {query: rank_of(self.retriever, query, notes.api, NEAREST) for query in notes.ranks}

    def write_call(self, entry: Entry, notes: Notes) -> None:
        """Only where there is a real use to hold it against. The model is shown another, if there is one."""
        usages = self.usages.get(entry.name, [])
        if not (usages and notes.leading_back):
            return
        notes.asked = query = max(notes.leading_back, key=len)  # It is the likeliest to state a value.
        shown = [Question(entry.summary, entry.name, f"{entry.name}({other})") for other in usages[1:2]]
        step = self.generator.adapt(query, Outline(), Hit(entry, 1, shown), "")
        if isinstance(step, str) or step.doubts or not step.answer.calls:
            notes.refused = "check"
            return
        notes.call = step.answer.statement.partition("\n")[0]
        if self.gain(entry, query, arguments_of(step.answer.calls[0]), usages[0]) < MIN_GAIN:
            notes.refused = "loss"
        elif self.trial and self.trial(step.answer, query).status == "failed":
            notes.refused = "run"

    def gain(self, entry: Entry, query: str, arguments: str, usage: str) -> float:
        """How much likelier the real call's arguments are after the pair than after its question alone."""
        head, real = f"{entry.name}(", f"{usage})"
        prompts = f"# {query}\n{head}", f"# {query}\n{head}{arguments})\n{head}"
        tokens = self.judge.tokens
        without, with_call = (self.judge.scores(tokens(prompt), [tokens(real)])[0] for prompt in prompts)
        return with_call - without
