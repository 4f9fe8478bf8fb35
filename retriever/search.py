"""Ranks entries and recipes for a question."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

from safetensors.numpy import load_file

from groundcall.checker.outline import Outline
from groundcall.engine.embedder import Embedder
from groundcall.errors import BadInputError, NotFoundError, UnavailableError
from groundcall.indexer.snapshot import Snapshot, index_command
from groundcall.libraries.recipes import Recipe
from groundcall.libraries.schema import Question
from groundcall.records import Entry
from groundcall.retriever import models
from groundcall.retriever.by_docs import DocsRanker
from groundcall.retriever.by_name import NameJudge
from groundcall.retriever.choices import Choice
from groundcall.retriever.features import Candidates, gather
from groundcall.retriever.files import search_identity
from groundcall.retriever.hints import Hints, read_hints
from groundcall.retriever.index import SearchIndex, Vector
from groundcall.retriever.lexicon import Lexicon
from groundcall.retriever.preferences import Leaning, Preferences
from groundcall.retriever.ranker import Floats, Group, Ranker, groups_of

MAX_RECIPES = 3
SHOWN = 5  # How many better-ranked ones a choice is taken to turn down.
MODELS = 20  # How far down a chosen model is looked for.
SURE = 0.9
LIKELY = 0.6  # The most that a choice for another question can give: its answer is still a guess.


@dataclass
class Hit:
    entry: Entry
    score: float  # The chance that this is the one, if any is.
    questions: list[Question] = field(default_factory=list)  # The nearest first.
    chance: float = 1.0  # Its own share of `score`, without the recipes that turn on it.
    twins: list[str] = field(default_factory=list)  # The same operation as a function, a method or a layer.

    @property
    def names(self) -> list[str]:
        """Its public names. Questions may know more of an inherited method's than the entry lists."""
        asked = (question.api for question in self.questions if question.api)
        return list(dict.fromkeys([self.entry.name, *self.entry.aliases, *asked]))


@dataclass
class RecipeHit:
    name: str
    recipe: Recipe
    chance: float


@dataclass
class Ranking:
    hits: list[Hit]
    fits: bool  # False if no entry seems to answer the question.
    confidence: float = 0.0  # That the first hit is what was meant, or the first recipe if `is_program`.
    is_program: bool = False
    recipes: list[RecipeHit] = field(default_factory=list)
    missing: list[str] = field(
        default_factory=list
    )  # Libraries that the question names, and the index lacks.
    preferred: str = ""  # The entry or recipe that is first only because of the user's choices.


class Retriever:
    def __init__(
        self,
        snapshot: Snapshot,
        embedder: Embedder,
        preferences: Preferences | None = None,
        judge: NameJudge | None = None,
    ) -> None:
        if snapshot.embedder != search_identity(embedder):
            cause = (
                "was built by another embedder"
                if snapshot.embedder
                else "is still being built, or was built with --no-embed, so it serves only `check`"
            )
            raise UnavailableError(f"The index {cause}. Run {index_command(snapshot.python)}.")
        self.snapshot, self.embedder, self.weights = snapshot, embedder, embedder.weights
        self.index, self.preferences, self.judge = SearchIndex(snapshot), preferences, judge

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.weights / "ranker.safetensors")

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(load_file(self.weights / "lexicon.safetensors"))

    @cached_property
    def by_docs(self) -> DocsRanker:
        return DocsRanker(self.snapshot, self.index, self.weights)

    def scores(self, query: str, candidates: Candidates) -> Floats:
        return self.by_docs.rescored(query, candidates, self.ranker.scores(candidates), self.judge)

    def search(
        self,
        query: str,
        count: int = 5,
        sources: Collection[str] = (),
        context: Outline | None = None,
        first: Sequence[Entry] = (),
    ) -> Ranking:
        """`first` holds entries that the caller knows to be the answer."""
        chosen = self.select(sources)
        hints = self.hints(query, context)
        vector = self.vector(query, hints)
        near = self.preferences.near(query, vector, hints) if self.preferences else []
        leanings = {n: one for one in near if (n := self.number_named(one.choice.chosen)) is not None}
        candidates = self.candidates(query, hints, chosen, count, vector, [*leanings])[0]
        known = first or filter(None, [hints.exact])
        pinned = [entry for entry in known if chosen & {entry.source, *entry.also_in}]
        ranking = self.rank(query, candidates, vector, count)
        if leanings:
            ranking = self.leaned(ranking, query, hints, candidates, vector, count, leanings)
        ranking.missing = hints.missing
        if (
            ranking.hits
            and not (hints.named or ranking.preferred)
            and (hints.from_context or not hints.wanted)
        ):
            # A library with a short name mostly holds the data, and some are asked about with this API.
            absent = set(hints.missing) - set(self.snapshot.packs.short_names.values())
            asked = " ".join(question.query for question in ranking.hits[0].questions).lower()
            ranking.fits &= all(asked.count(name.lower()) > 1 for name in absent)
        if pinned:
            hits = [self.hit(entry, 1 / (1 + 9 * place), vector) for place, entry in enumerate(pinned)]
            others = [hit for hit in ranking.hits if all(hit.entry.name != entry.name for entry in pinned)]
            hits += [
                replace(hit, score=hit.score / (10 * len(pinned) ** 2), chance=hit.chance / 100)
                for hit in others
            ]
            return Ranking(hits[:count], True, 1.0 if len(pinned) == 1 else SURE)
        return ranking

    def leaned(
        self,
        ranking: Ranking,
        query: str,
        hints: Hints,
        candidates: Candidates,
        vector: Vector,
        count: int,
        leanings: dict[int, Leaning],
    ) -> Ranking:
        """The ranking with the user's choices weighed in. `leanings` are by their items' numbers."""
        if not (items := candidates.items):
            return ranking
        scores = self.scores(query, candidates)
        leader = items[groups_of(candidates, scores)[0].places[0]]
        for place, item in enumerate(items):
            if leaning := leanings.get(item.number):
                scores[place] += leaning.bonus(hints, item, leader)
        first = items[groups_of(candidates, scores)[0].places[0]]
        leaning = leanings.get(first.number)
        is_same = leaning is not None and leaning.is_same
        if leaning is None or (first is leader and not is_same):
            return ranking
        leaned = self.rank(query, candidates, vector, max(count, MODELS * (first.kind == "model")), scores)
        if first.kind == "model":  # Models are put in an order of their own.
            leaned.hits = sorted(leaned.hits, key=lambda hit: hit.entry.name != first.name)[:count]
        leaned.fits = ranking.fits or is_same
        leaned.confidence = max(ranking.confidence, SURE) if is_same else min(leaned.confidence, LIKELY)
        leaned.preferred = first.name if first is not leader or leaned.fits > ranking.fits else ""
        return leaned

    def choice(self, query: str, name: str, context: Outline | None = None) -> Choice:
        """What there is to learn from the user's taking this entry or recipe for the question."""
        if (number := self.number_named(name)) is None:
            raise NotFoundError(
                f"Search knows no API or recipe {name[:200]!r}. Give a name that it returned."
            )
        hints = self.hints(query, context)
        candidates, vector = self.candidates(query, hints, self.select(()), also=[number])
        items, scores = candidates.items, self.scores(query, candidates)
        own = next(place for place, item in enumerate(items) if item.number == number)
        leaders = [place for group in groups_of(candidates, scores) for place in group.places]
        ahead = leaders[: leaders.index(own)][:SHOWN]
        return Choice(
            query,
            " ".join(sorted(hints.wanted)),
            items[own].name,
            " ".join(items[place].name for place in ahead),
            float(scores.max() - scores[own]),
            datetime.now(UTC).isoformat(timespec="seconds"),
            self.embedder.identity,
            vector.tobytes(),
        )

    def rank(
        self, query: str, candidates: Candidates, vector: Vector, count: int, scores: Floats | None = None
    ) -> Ranking:
        items = candidates.items
        if not items:
            return Ranking([], False)
        scores = self.scores(query, candidates) if scores is None else scores
        has_questions = items[scores.argmax()].library in self.index.libraries_with_questions
        fit = self.ranker.fit(
            candidates, scores if has_questions else self.ranker.scores(candidates), has_questions
        )
        groups = groups_of(candidates, scores)
        ranking = Ranking([], fit > 0, self.ranker.confidence(candidates, scores, groups[0], fit))
        calls = [group for group in groups if items[group.places[0]].kind != "recipe"]
        for group in [group for group in groups if items[group.places[0]].kind == "recipe"][:MAX_RECIPES]:
            item = items[group.places[0]]
            ranking.recipes.append(RecipeHit(item.name, self.index.recipe(item), group.chance))
        ranking.is_program = not calls or groups[0] is not calls[0]
        # A recipe lifts its key API. Where a call is the answer, it stays first.
        leading = [] if ranking.is_program else calls[:1]
        by_operation: dict[str, Group] = {}
        for group in [*leading, *sorted([*calls, *groups], key=lambda group: -group.with_kin)]:
            by_operation.setdefault(items[group.places[0]].operation, group)
        listed = list(by_operation.values())
        is_model = [items[group.places[0]].kind == "model" for group in listed]
        found = [
            self.snapshot.by_id(items[g.places[0]].entry)
            for g, model in zip(listed, is_model, strict=True)
            if model
        ]
        ordered, ceiling = iter(models.in_order(query, found)), 1.0
        for group, model in zip(listed[:count], is_model, strict=False):
            entry = next(ordered) if model else self.snapshot.by_id(items[group.places[0]].entry)
            hit = self.hit(entry, ceiling := min(ceiling, group.with_kin), vector)
            hit.chance = group.chance if items[group.places[0]].kind != "recipe" else 0
            hit.twins = [items[place].name for place in group.places[1:]]
            ranking.hits.append(hit)
        return ranking

    def hints(self, query: str, context: Outline | None = None) -> Hints:
        return read_hints(self.snapshot, self.index.sources_of_library, query, context or Outline())

    def vector(self, query: str, hints: Hints) -> Vector:
        vector: Vector = self.embedder.embed([with_libraries(query, hints)])[0]
        return vector

    def candidates(
        self,
        query: str,
        hints: Hints,
        sources: frozenset[str],
        count: int = 5,
        vector: Vector | None = None,
        also: Sequence[int] = (),
    ) -> tuple[Candidates, Vector]:
        vector = self.vector(query, hints) if vector is None else vector
        named = [number for entry in hints.named if (number := self.number_of(entry)) is not None]
        query = with_libraries(query, hints)
        return gather(self.index, self.lexicon, query, vector, hints, named, sources, count, also), vector

    def select(self, sources: Collection[str]) -> frozenset[str]:
        known = {source.name: source for source in self.snapshot.sources}
        if unknown := [name for name in sources if name not in known]:
            raise BadInputError(f"Unknown source {unknown[0][:100]!r}. The index has: {', '.join(known)}.")
        companions = {
            package for name in sources for package in self.snapshot.packs.of(known[name].package).companions
        }
        return frozenset(
            name
            for name, source in known.items()
            if not sources or name in sources or source.package in companions
        )

    def number_of(self, entry: Entry) -> int | None:
        return self.index.item_of_entry.get(self.snapshot.id_of(entry.name))

    def number_named(self, name: str) -> int | None:
        """That of an entry's item, or of a recipe's."""
        entry = self.snapshot.resolve(name)
        return self.number_of(entry) if entry else self.index.recipe_number(name)

    def hit(self, entry: Entry, score: float, vector: Vector) -> Hit:
        number = self.number_of(entry)
        return Hit(
            entry, score, [] if number is None else self.index.questions(self.index.item(number), vector)
        )


def with_libraries(query: str, hints: Hints) -> str:
    """The question, led by the libraries that its context imports."""
    return (
        f"{' '.join(sorted(hints.wanted))} {query}"
        if hints.from_context and len(hints.wanted) <= 2
        else query
    )
