import argparse
import importlib.util
from collections.abc import Callable
from pathlib import Path

from groundcall.api.commands.check_files import files_in
from groundcall.api.commands.common import add_json_flag, add_python_flag, print_json
from groundcall.api.commands.index_project import Project, holds_everything
from groundcall.api.commands.progress import progress_bars
from groundcall.api.commands.questions import local_core
from groundcall.api.core import Core
from groundcall.api.running import Runner, allowed_by_setting
from groundcall.checker.outline import Outline
from groundcall.errors import BadInputError, UnavailableError
from groundcall.generator.trial import try_answer
from groundcall.indexer.build import Build
from groundcall.indexer.environments import choose_environment
from groundcall.replies import Answer, FilesReply, Trial
from groundcall.retriever.files import SearchFileWriter
from groundcall.training.learning.learner import Learner, Report
from groundcall.training.learning.measuring import MIN_CASES, Outcome

FILTERS = {"check": "fail the check", "loss": "do not help with a real use", "run": "fail to run"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", metavar="LIBRARY", help="an indexed package, as it is imported")
    parser.add_argument(
        "--limit", type=int, default=2000, metavar="N", help="learn the N most mentioned APIs (default: 2000)"
    )
    parser.add_argument("--tune", action="store_true", help="also fit an adapter of your own; needs torch")
    parser.add_argument("--allow-run", action="store_true", help="also try each call in the sandbox")
    add_python_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.limit < 1:
        raise BadInputError(f"--limit is {args.limit}, and must be at least 1.")
    if args.tune and not all(map(importlib.util.find_spec, ("torch", "transformers", "peft"))):
        raise UnavailableError('--tune needs the `train` extra. In a clone: uv tool install ".[train]".')
    core = local_core(choose_environment(args.python))
    trial = trial_in(core) if args.allow_run or allowed_by_setting() else None
    retriever = core.searchable().retriever()
    retriever.preferences = None  # The user's choices are no part of what is measured.
    retriever.judge = None  # It would triple the time, and is the same with the pack as without.
    with progress_bars() as progress:
        learner = Learner(retriever, core.backend, args.library, project_files(), trial, progress)
        report = learner.learn(args.limit, args.tune)
        if report.pack:
            Build([], core.snapshot.python, SearchFileWriter(), progress=progress).run()
    if args.json:
        print_json(report)
    else:
        print_report(report)
    return int(not report.pack)


def trial_in(core: Core) -> Callable[[Answer, str], Trial]:
    run = Runner(core).run
    run("")  # Refuses before the model has spent its time, if there is no sandbox.
    return lambda answer, query: try_answer(answer, query, Outline(), core.snapshot, run)


def project_files() -> list[Path]:
    top = Project.around(Path.cwd()).top
    paths = [] if holds_everything(top) else map(Path, files_in(str(top), [], FilesReply()))
    return [path for path in paths if path.suffix == ".py"]


def print_report(report: Report) -> None:
    print(f"{report.apis:,} APIs, {report.proposed:,} questions, of which {report.leading_back:,} lead back.")
    refused = "".join(f", {count:,} {FILTERS[name]}" for name, count in sorted(report.refused.items()))
    print(f"{report.calls:,} calls{refused}.")
    print(f"Held-out questions that find their API first: {verdict(report.search)}")
    if report.tuned:
        print(f"Held-out calls that the adapter writes: {verdict(report.tuned)}")
    print(f"It is in {report.pack}, and in the index." if report.pack else "Nothing has changed.")


def verdict(outcome: Outcome) -> str:
    if outcome.cases < MIN_CASES:
        return f"only {outcome.cases} to measure on, so it is not kept."
    kept = "so it is kept" if outcome.is_better else "so it is not kept"
    return f"{outcome.before} of {outcome.cases} before and {outcome.after} after, {kept}."
