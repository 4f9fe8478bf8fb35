"""A part that is made when it is first needed."""

import functools
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Part = TypeVar("Part")


class Lazy(Generic[Part]):
    """Threads that ask at once get the same one. After a failure it tries again."""

    def __init__(self, make: Callable[[], Part]) -> None:
        self.make, self.lock = functools.cache(make), threading.Lock()

    def __call__(self) -> Part:
        with self.lock:
            return self.make()
