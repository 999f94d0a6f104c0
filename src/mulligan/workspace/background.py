"""A slow count, made off the request and kept until what it rests on changes."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock, Thread
from time import monotonic
from typing import Generic, TypeVar

from mulligan.core.errors import MulliganError, describe
from mulligan.workspace.home import Home

T = TypeVar("T")

SMALL = 5_000
PATIENCE = 2.0
"""With no more than `SMALL` rows to count, a page waits this many seconds for the count."""

# A cheap stamp misses a few changes, such as scores that replace as many others. So a count is
# also made again after resting this many times as long as it took.
_REST = 30


@dataclass(frozen=True)
class Kept(Generic[T]):
    value: T | None = None
    """The latest that is known, which may be from before a change."""
    counting: bool = False
    problem: str = ""


class Background(Generic[T]):
    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = Lock()
        self._thread: Thread | None = None
        self._stamp: object = None
        self.kept: Kept[T] = Kept()
        self._expires = 0.0

    def get(self, stamp: object, count: Callable[[], T], patience: float) -> Kept[T]:
        """Start `count` if it is due, and wait for it at most `patience` seconds."""
        with self._lock:
            is_due = stamp != self._stamp or monotonic() > self._expires
            if is_due and self._thread is None:
                self._thread = self._home.in_background(lambda: self._run(stamp, count))
            thread = self._thread
        if thread:
            thread.join(patience)
        with self._lock:
            return self.kept if stamp == self._stamp else Kept(self.kept.value, counting=True)

    def _run(self, stamp: object, count: Callable[[], T]) -> None:
        started = monotonic()
        kept: Kept[T]
        try:
            kept = Kept(count())
        except MulliganError as error:
            kept = Kept(problem=str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("A count failed.")
            kept = Kept(problem=describe(error))
        with self._lock:
            self._thread = None
            if not self._home.closing:  # Or it may have been cut short.
                self.kept, self._stamp = kept, stamp
                self._expires = monotonic() + _REST * (monotonic() - started)
