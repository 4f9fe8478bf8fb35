"""Chooses how a request is answered: by a call or a recipe, by a chain of them, or by writing it whole."""

from collections.abc import Callable
from dataclasses import dataclass

from groundcall.checker.outline import Outline
from groundcall.engine.backends import writes_freely, writes_jobs
from groundcall.generator import job_prompt
from groundcall.generator.answer import Generator, Step
from groundcall.generator.chains import OK_CONFIDENCE, Chain, is_sound, joined
from groundcall.generator.freehand import Freehand
from groundcall.generator.jobs import JobWriter
from groundcall.generator.review import guessed_parts
from groundcall.replies import Answer, CheckReply, Trial
from groundcall.retriever.examples import choose_examples
from groundcall.retriever.search import Ranking, Retriever

# Where no API seems to fit, a job is written only from an example that is at least this like the request.
MIN_LIKENESS = 0.7
# The ranker knows whether a recipe is the one that was meant. On benchmarks/eval/dev, a fifth of
# those still fail the job's test, for a twist that the recipe lacks.
RECIPE_FIT = 0.8
MIN_CALL = 0.4  # From this confidence on, one call competes with a written program.
MAX_TRIED, MAX_CHECKED = 3, 30_000  # Drafts, and characters of the user's file.


@dataclass
class Router:
    generator: Generator
    retriever: Retriever
    search: Callable[[str, Outline], Ranking]
    check: Callable[[str], CheckReply]
    trial: Callable[[Answer], Trial] | None = None  # Where running is on.

    def answer(self, query: str, context: Outline, ranking: Ranking, is_fixed: bool = False) -> Answer | None:
        """`is_fixed`: the user has chosen the first hit. None if nothing seems to fit."""
        generator, backend, step = self.generator, self.generator.backend, None
        if ranking.fits and ranking.hits[0].entry.call and not ranking.is_program:
            pass  # A pretrained model comes with its own call.
        elif ranking.fits and writes_freely(backend) and not generator.avoid:
            step = Freehand(generator.checker, backend, self.trial).step(query, context, ranking)
        elif context.binds and writes_jobs(backend) and not is_fixed:
            step = self.in_file(query, context, ranking)
        if step:
            return joined([step])
        return Chain(generator, self.search).answer(query, context, ranking) if ranking.fits else None

    def in_file(self, query: str, context: Outline, ranking: Ranking) -> Step | None:
        """A call or a recipe, if one does it all. Otherwise the sounder of that and a written program."""
        generator = self.generator
        is_likely = ranking.fits and ranking.confidence >= (OK_CONFIDENCE if ranking.is_program else MIN_CALL)
        filled = generator.step(query, context, ranking) if is_likely else None
        steps = [filled] if filled and filled.answer.code else []
        for step in steps:
            step.doubts += self.clashes(step.answer, context)
            step.doubts += guessed_parts(generator.checker, step.answer.code, query, context)
            is_enough = is_sound([step])
            step.answer.confidence *= RECIPE_FIT if step.answer.recipes else 1
            if is_enough:
                return step
        examples = choose_examples(self.retriever, query, job_prompt.steps_of(query), context)
        if ranking.fits or any(example.likeness >= MIN_LIKENESS for example in examples.shown):
            drafts = JobWriter(generator.checker, generator.backend, generator.avoid).steps(
                query, context, examples
            )
            steps += sorted(self.tried(drafts, context), key=lambda step: step.flaws)[:1]
        return min(steps, key=lambda step: (step.flaws, -step.answer.confidence), default=None)

    def tried(self, drafts: list[Step], context: Outline) -> list[Step]:
        """The first few, up to one that suits the user's file and, where running is on, runs."""
        for count, step in enumerate(drafts[:MAX_TRIED], 1):
            faults = self.clashes(step.answer, context)
            if self.trial and not faults:
                step.answer.run = self.trial(step.answer)
                faults = ["It failed on example inputs."] * (step.answer.run.status == "failed")
            if not faults:
                return drafts[:count]
            step.doubts += faults
        return drafts[:MAX_TRIED]

    def clashes(self, answer: Answer, context: Outline) -> list[str]:
        """What shows only after the user's own lines: a shape that does not fit, or a silent trap."""
        if len(context.text) > MAX_CHECKED:
            return []
        findings, own = self.check(f"{context.text}\n{answer.code}").findings, context.text.count("\n") + 1
        # The file may be half written, and a deprecated call may be the one that was asked for.
        faults = [
            one
            for one in findings
            if one.severity != "info" and one.kind not in ("syntax", "deprecated") and one.line > own
        ]
        return [f"After your code: {one.message}" for one in faults[:1]]
