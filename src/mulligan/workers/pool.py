"""This machine's cores, for work that proves long enough to be worth starting them."""

import atexit
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

from mulligan import plugins
from mulligan.core.errors import MulliganError
from mulligan.core.patterns import DoubtfulPattern

Batch = TypeVar("Batch")
Done = TypeVar("Done")

# One process stores for them all, and cannot keep up with more.
_MOST_BY_DEFAULT = 8
_BATCHES_A_PROCESS = 2
_work: Callable[[Any], Any]
_working = _interrupted = False


@dataclass(frozen=True)
class Pool:
    processes: int | None = None
    """By default, one a core."""
    seconds_alone: float = 2
    """Starting the processes takes about a second, so short work is over before they are."""

    def map(
        self, work: Callable[[Batch], Done], batches: Iterable[Batch]
    ) -> Generator[Done, None, None]:
        processes = self.processes or min(_cores(), _MOST_BY_DEFAULT)
        waiting, started = iter(batches), time.monotonic()
        for batch in waiting:
            if processes > 1 and time.monotonic() - started >= self.seconds_alone:
                yield from _spread(work, chain([batch], waiting), processes)
            else:
                yield work(batch)


def _spread(
    work: Callable[[Batch], Done], batches: Iterable[Batch], processes: int
) -> Generator[Done, None, None]:
    # Forking would copy the store's connection, and Windows cannot.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, context, _begin, (pickle.dumps(work),)) as executor:
        try:
            yield from in_order(executor, _do, batches, processes * _BATCHES_A_PROCESS)
        except BrokenExecutor:
            raise MulliganError(
                "a worker process died, perhaps for lack of memory.",
                advice="What had finished is saved. Run this again, if need be with one worker.",
                code="worker_died",
            ) from None
        finally:
            # Cancelling the futures one by one would trip the executor if a worker has died too.
            executor.shutdown(cancel_futures=True)


def in_order(
    executor: Executor, work: Callable[[Batch], Done], batches: Iterable[Batch], ahead: int
) -> Generator[Done, None, None]:
    """As `executor.map`, which would read every batch into memory first."""
    pending: deque[Future[Done]] = deque()
    for batch in batches:
        pending.append(executor.submit(work, batch))
        while pending and (len(pending) >= ahead or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)  # Only Linux has it.
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def _begin(work: bytes) -> None:
    global _work
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    sys.stdout = sys.stderr  # What a user's detector prints must not get into a command's JSON.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(50_000)  # As in the command's own process.
    warnings.simplefilter("ignore", DoubtfulPattern)  # The command has said it.
    atexit.register(plugins.exit_quickly)
    _work = pickle.loads(work)


def _do(batch: Any) -> Any:
    global _working
    try:
        _working = True
        if _interrupted:
            raise KeyboardInterrupt
        return _work(batch)
    finally:
        _working = False


def _interrupt(*_: object) -> None:
    """The command hears Ctrl+C too. It stops the pool, but would wait for a batch that hangs."""
    global _interrupted
    _interrupted = True
    if _working:
        raise KeyboardInterrupt


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
