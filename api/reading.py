"""Reads the user's code: checks, hovers and the context of a question. The service does it in workers.

Parsing holds the interpreter lock and can take hundreds of megabytes, and a thread cannot be stopped.
"""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from groundcall.api.queues import LARGE, Queues
from groundcall.checker.check import Checker
from groundcall.checker.files import check_pasted
from groundcall.checker.outline import Outline
from groundcall.checker.project import Files, Project
from groundcall.checker.source import require_size
from groundcall.errors import BadInputError, TooLargeError
from groundcall.indexer.snapshot import Snapshot
from groundcall.records import Entry
from groundcall.replies import CheckReply
from groundcall.settings import MAX_CODE_BYTES
from groundcall.worker import LimitError, Worker

MAX_FILES, MAX_PATH = 500, 500
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class CodeReader:
    """Unless `isolated`, it reads in this process and without limits, as suits a command run once."""

    def __init__(self, queues: Queues, isolated: bool) -> None:
        self.queues, self.isolated = queues, isolated
        self.worker, self.large_worker = Worker(seconds=10, megabytes=300), Worker(seconds=60, megabytes=500)

    def read(
        self,
        function: Callable[Concatenate[str, str, Arguments], Result],
        snapshot: Snapshot,
        code: str,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """`function` is `check`, `hover` or `outline`."""
        require_size(code)
        large = len(code) > LARGE
        with (self.queues.large_checks if large else self.queues.checks).slot():
            if not self.isolated:
                return function(str(snapshot.folder), code, *args, **kwargs)
            try:
                worker = self.large_worker if large else self.worker
                return worker.call(function, str(snapshot.folder), code, *args, **kwargs)
            except LimitError as error:
                raise TooLargeError(f"Reading the code {error}. Send it in smaller parts.") from None

    def close(self) -> None:
        """Ends the workers, and with them the indexes that they have open. They start again when needed."""
        for worker in (self.worker, self.large_worker):
            with worker.lock:
                worker.close()


@functools.lru_cache(maxsize=5)  # Several projects take turns.
def checker_of(folder: str) -> Checker:
    return Checker(Snapshot(Path(folder)))


def require_project(path: str, files: Mapping[str, str]) -> None:
    if len(files) > MAX_FILES or sum(map(len, files.values())) > MAX_CODE_BYTES:
        limit = f"{MAX_FILES} files or {MAX_CODE_BYTES // 2**20} MB"
        raise TooLargeError(f"`files` has over {limit}. Send only the modules that the code imports.")
    for name in filter(None, [path, *files]):
        if len(name) > MAX_PATH or not name.isprintable() or {"", ".", ".."} & {*name.split("/")}:
            raise BadInputError(f"{name[:100]!a} is not a plain relative path, such as 'app/train.py'.")


def check(
    folder: str, code: str, path: str, files: dict[str, str], edited: tuple[int, int] | None = None
) -> CheckReply:
    checker = checker_of(folder).quick(edited) if edited else checker_of(folder)
    return check_pasted(checker.within(Project(Files(files), path or "main.py")) if files else checker, code)


def hover(folder: str, code: str, line: int, column: int) -> tuple[Entry | None, str]:
    return checker_of(folder).hover(code, line, column)


def outline(folder: str, code: str) -> Outline:
    return checker_of(folder).outline(code)
