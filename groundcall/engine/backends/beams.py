"""Beam search or sampling for one request. Tokens that the grammar has decided are fed without a choice.

A search without a grammar mostly copies, so its beams guess ahead, and one step verifies several tokens.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import llguidance
import numpy as np
from numpy.typing import NDArray

from groundcall.engine.backends import Completion, Request, cut_at_stop
from groundcall.engine.backends.constraint import allowed_tokens, start_matcher
from groundcall.engine.backends.lookup import guess_next

# A beam that is this many nats behind the best is dropped.
MAX_GAP = 5.0
# A beam runs on through a guess that costs it less than this. Its rivals there stay in the search.
MAX_GUESS_COST = 0.5


@dataclass
class Beam:
    matcher: llguidance.LLMatcher | None
    slots: list[int]
    unread: list[int]  # Tokens that the model has yet to see.
    written: list[int]
    score: float = 0.0
    draws: int = 1  # Samples that are alike so far share a beam.
    guessed: list[int] = field(default_factory=list)  # Fed after `unread`.


Row = tuple[Beam, NDArray[np.intp], NDArray[np.float32]]  # With its next tokens, and their scores.


def log_chances(beam: Beam, logits: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    # Without a grammar, the unlikely tokens are left out, as they would add nothing to the sum.
    tokens = (
        allowed_tokens(beam.matcher, len(logits))
        if beam.matcher
        else np.flatnonzero(logits > logits.max() - 16)
    )
    scores = logits[tokens] - logits[tokens].max()
    return tokens, scores - np.log(np.exp(scores).sum())


class Search:
    def __init__(self, request: Request, prompt: list[int], vocabulary: llguidance.LLTokenizer) -> None:
        self.request, self.prompt, self.vocabulary = request, prompt, vocabulary
        self.beams: list[Beam] = []
        self.results: list[Completion] = []
        matcher = start_matcher(vocabulary, request.grammar) if request.grammar else None
        self.rng = np.random.default_rng(request.seed)
        self.settle(Beam(matcher, [], prompt[-1:], [], draws=request.beams if request.temperature else 1))

    def advance(self, logits: Sequence[NDArray[np.float32]]) -> None:
        """Takes each beam's logits: a row after its own tokens, and one after each guess."""
        parents, self.beams = self.beams, []
        rows = [row for beam, own in zip(parents, logits, strict=True) for row in self.verified(beam, own)]
        (self.sample if self.request.temperature else self.search)(rows)

    def verified(self, beam: Beam, logits: NDArray[np.float32]) -> Iterator[Row]:
        """The choices that are open along the guesses which hold, and after them."""
        slots, guessed = beam.slots, beam.guessed
        for place, row in enumerate(logits):
            beam = replace(beam, slots=slots[: len(slots) - len(guessed) + place])
            tokens, scores = log_chances(beam, row)
            best = int(scores.argmax())
            written = [*beam.written, int(tokens[best])]
            holds = guessed[place : place + 1] == written[-1:] and -scores[best] < MAX_GUESS_COST
            if not holds or self.ending(written)[1]:
                yield beam, tokens, scores
                return
            if len(tokens) > 1:
                yield beam, np.delete(tokens, best), np.delete(scores, best)
            beam = replace(beam, written=written, score=beam.score + float(scores[best]))

    def ending(self, written: list[int]) -> tuple[str, bool, bool]:
        """The text, whether it is at its end, and whether it stopped by itself."""
        tokens = [token for token in written if token != self.vocabulary.eos_token]
        text, stopped = cut_at_stop(self.vocabulary.decode_str(tokens), self.request.stop)
        stopped |= len(tokens) < len(written)
        return text, stopped or len(tokens) >= self.request.max_tokens, stopped

    def search(self, rows: list[Row]) -> None:
        width, options = self.request.beams, []
        for beam, tokens, scores in rows:
            best = np.argpartition(-scores, min(width, len(scores)) - 1)[:width]
            options += [(beam.score + float(scores[index]), int(tokens[index]), beam) for index in best]
        options.sort(key=lambda option: -option[0])
        floor = max([options[0][0], *(result.score for result in self.results if result.finished)]) - MAX_GAP
        for score, token, parent in options[:width]:
            if score >= floor:
                self.extend(parent, token, score)
        done = sorted((result.score for result in self.results), reverse=True)
        # Replies under a grammar are short, so more of them are worth waiting for.
        if len(done) >= width * (2 if self.request.grammar else 1):
            bar = done[0 if len(done) >= 2 * width else width - 1]
            self.beams = [beam for beam in self.beams if beam.score > bar]

    def sample(self, rows: list[Row]) -> None:
        for beam, tokens, scores in rows:
            weights = np.exp((scores - scores.max()).astype(float) / self.request.temperature)
            draws = self.rng.multinomial(beam.draws, weights / weights.sum())
            for index in np.flatnonzero(draws):
                self.extend(beam, int(tokens[index]), beam.score + float(scores[index]), int(draws[index]))

    def extend(self, parent: Beam, token: int, score: float, draws: int = 1) -> None:
        matcher = parent.matcher and parent.matcher.deep_copy()
        if matcher:
            matcher.consume_token(token)
        self.settle(Beam(matcher, list(parent.slots), [token], [*parent.written, token], score, draws))

    def settle(self, beam: Beam) -> None:
        """Adds the decided tokens, then files the beam as finished or alive."""
        if beam.matcher and (decided := beam.matcher.compute_ff_tokens()):
            beam.matcher.consume_tokens(decided)
            beam.unread, beam.written = beam.unread + decided, beam.written + decided
        text, is_over, stopped = self.ending(beam.written)
        stopped |= bool(beam.matcher and beam.matcher.is_stopped())
        if is_over or stopped:
            whole = stopped and not (beam.matcher and beam.matcher.is_error())
            count = len(beam.written) - beam.written.count(self.vocabulary.eos_token)
            self.results.append(
                Completion(text, len(self.prompt), count, whole, beam.score, draws=beam.draws)
            )
            return
        if self.request.beams > 1 and not (beam.matcher or self.request.temperature):
            beam.guessed = guess_next(self.prompt + beam.written)
        self.beams.append(beam)

    def best(self) -> Completion:
        first, *others = sorted(self.results, key=lambda result: (not result.finished, -result.score))
        first.runners_up = [other for other in others if other.finished or self.request.temperature]
        return first
