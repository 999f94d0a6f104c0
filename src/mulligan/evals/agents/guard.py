"""Keeping marked functions' bodies from running, in threads and processes that name no trial."""

import concurrent.futures.thread as pools
import os
import secrets
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from mulligan import marked
from mulligan.evals.agents.faults import AgentFault, HarnessFault
from mulligan.evals.agents.seat import Seat
from mulligan.marked import UNDER_RUN, MarkedCall, interceptor, refuse, refuse_in_child


class Refusals:
    """The refused calls of a process and its children. The file exists only once there is one."""

    def __init__(self) -> None:
        self.path = Path(tempfile.gettempdir(), f"mulligan-refused-{secrets.token_hex(12)}")

    def read(self) -> list[str]:
        try:
            return self.path.read_text(encoding="utf-8", errors="replace").splitlines()
        except OSError:
            return []

    @contextmanager
    def spoiling(self) -> Iterator[None]:
        """A refusal while a trial runs may have been that trial's, so it gets no verdict."""
        before = len(self.read())
        try:
            yield
        except (AgentFault, TimeoutError):
            if len(self.read()) == before:
                raise
        if refused := self.read()[before:]:
            raise HarnessFault(refused[0])

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()


class _Guard:
    """There is one for the process, since marked functions are shared by all of it."""

    def __init__(self) -> None:
        self.refusals = Refusals()
        self._lock = threading.RLock()
        self._runs = 0
        self._process = 0
        self._inherited: str | None = None
        self._submit = ThreadPoolExecutor.submit
        self._earlier: set[threading.Thread] = set()
        self._stragglers: WeakSet[threading.Thread] = WeakSet()
        self._seated = 0
        self._only: tuple[Seat, set[threading.Thread]] | None = None
        """A trial that has had the process to itself, and the threads that are not its own."""

    def start(self, *, in_worker: bool = False) -> None:
        with self._lock:
            self._runs += 1
            if self._runs > 1:
                return
            self._process, self._earlier = os.getpid(), set(threading.enumerate())
            self._inherited = os.environ.get(UNDER_RUN)
            if not in_worker:  # A worker's runner has named the file.
                os.environ[UNDER_RUN] = str(self.refusals.path)
            marked.guard_of_thread = self._for_thread
            self._submit = ThreadPoolExecutor.submit
            setattr(ThreadPoolExecutor, "submit", _carrying_trial(self._submit))  # noqa: B010

    def stop(self) -> None:
        with self._lock:
            if self._runs == 1:
                self._hold_stragglers()
                setattr(ThreadPoolExecutor, "submit", self._submit)  # noqa: B010
                os.environ.pop(UNDER_RUN, None)
                if self._inherited:
                    os.environ[UNDER_RUN] = self._inherited
                self.refusals.discard()
            self._runs -= 1

    @contextmanager
    def seating(self, seat: Seat, shared: Iterable[threading.Thread] = ()) -> Iterator[None]:
        """`shared` are the threads that work for whichever trial is in progress."""
        with self._lock:
            self._seated += 1
            self._only = None
            if self._seated == 1:
                self._only = seat, set(threading.enumerate()).difference(shared)
        try:
            yield
        finally:
            seat.leave()
            with self._lock:
                self._seated -= 1
                self._only = None

    def _for_thread(self) -> marked.Guard | None:
        return (
            self._answer if self._runs or threading.current_thread() in self._stragglers else None
        )

    def _answer(self, call: MarkedCall) -> Any:
        if os.getpid() != self._process:
            refuse_in_child(call)
        only = self._only
        if only and threading.current_thread() not in only[1]:
            return only[0].call(call)
        untold = "in a thread whose trial cannot be told"
        return refuse(call, untold if self._seated else "outside any trial")

    def _hold_stragglers(self) -> None:
        """A thread that began in the run and is still at work stays under it."""
        frames = sys._current_frames()
        for thread in set(threading.enumerate()) - self._earlier:
            frame = frames.get(thread.ident or 0)
            if frame is None or frame.f_globals is not vars(pools):  # Else idle in a pool.
                self._stragglers.add(thread)
                if thread.daemon:  # Python would wait at exit for a pool's hung thread.
                    getattr(pools, "_threads_queues", {}).pop(thread, None)


def _carrying_trial(submit: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
    """A pool's threads serve many trials, so each job takes along the trial that gave it."""

    def carrying(pool: ThreadPoolExecutor, job: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        if (current := interceptor.get()) is None:
            return submit(pool, job, *args, **kwargs)

        def in_trial() -> Any:
            token = interceptor.set(current)
            try:
                return job(*args, **kwargs)
            finally:
                interceptor.reset(token)

        return submit(pool, in_trial)

    return carrying


guard = _Guard()
