"""Appends lines from a thread of its own, so that the host never waits for a disk."""

import atexit
import logging
import os
import secrets
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol
from weakref import WeakValueDictionary

MAX_WAITING_BYTES = 64 * 2**20
FLUSH_SECONDS = 5.0
_MAX_BATCH = 200
_MAX_OWED = 10_000

_log = logging.getLogger("mulligan.recorder")


class Owner(Protocol):
    """Whose lines they are."""

    @property
    def path(self) -> Path: ...

    def count_dropped(self) -> None: ...

    def dropped_line(self) -> bytes: ...


class Unfinished(Protocol):
    """Something that has not handed over all that it holds, such as an open stream."""

    def save(self) -> None: ...


@dataclass(frozen=True, slots=True)
class _Entry:
    owner: Owner
    render: Callable[[], bytes]
    size: int


class LogWriter:
    """One process's queue. The garbage collector may call `put`, so its lock is re-entrant."""

    def __init__(self) -> None:
        self.unfinished: WeakValueDictionary[str, Unfinished] = WeakValueDictionary()
        self._queue: SimpleQueue[_Entry | threading.Event] = SimpleQueue()
        self._lock = threading.RLock()
        self._waiting_bytes = 0
        self._started = False
        self._name = f"{os.getpid()}-{secrets.token_hex(4)}"
        self._warned: set[str] = set()
        self._owed: dict[Owner, None] = {}
        """Those with a loss that their file does not tell of yet."""

    def put(self, owner: Owner, render: Callable[[], bytes], size: int) -> None:
        """Queue a line that holds about `size` bytes. `render` runs on the writer's thread."""
        size += 1000
        self.start()
        with self._lock:
            # One line larger than the whole queue is still taken when nothing else waits.
            fits = not self._waiting_bytes or self._waiting_bytes + size <= MAX_WAITING_BYTES
            if fits:
                self._waiting_bytes += size
                self._queue.put(_Entry(owner, render, size))
        if not fits:
            self.drop(owner, "calls come faster than they can be written")

    def drop(self, owner: Owner, cause: str, detail: object = "") -> None:
        """Count one loss. Each cause is logged once."""
        with self._lock:
            owner.count_dropped()
            if len(self._owed) < _MAX_OWED:
                self._owed[owner] = None
        self.warn(cause, detail)

    def warn(self, cause: str, detail: object = "") -> None:
        with self._lock:
            first = cause not in self._warned
            self._warned.add(cause)
        if first:
            _log.warning(
                "Mulligan's recording is incomplete: %s%s. The program is not affected. "
                "Further losses of this kind are counted in `recording.dropped`, and not logged.",
                cause,
                f" ({detail})" if detail else "",
            )

    def flush(self, timeout: float = FLUSH_SECONDS) -> bool:
        """Wait until all that came before has been written or dropped."""
        if not self._started:
            return True
        for reference in self.unfinished.valuerefs():
            if (unfinished := reference()) is not None:
                unfinished.save()
        done = threading.Event()
        self._queue.put(done)
        return done.wait(timeout)

    def start(self) -> None:
        with self._lock:
            if self._started:
                return
            threading.Thread(target=self._run, name="mulligan-recorder", daemon=True).start()
            self._started = True
        # A multiprocessing child ends without running `atexit`.
        util = sys.modules.get("multiprocessing.util")
        if util is not None and util.process.parent_process() is not None:
            util.Finalize(None, _flush_at_exit, exitpriority=0)

    def _run(self) -> None:
        while True:
            self._write_batch()

    def _write_batch(self) -> None:
        batch = [self._queue.get()]
        while len(batch) < _MAX_BATCH and not self._queue.empty():
            batch.append(self._queue.get())
        entries = [item for item in batch if isinstance(item, _Entry)]
        by_path: dict[Path, list[_Entry]] = defaultdict(list)
        for entry in entries:
            by_path[entry.owner.path].append(entry)
        for path, group in by_path.items():
            self._write(path, group)
        with self._lock:
            self._waiting_bytes -= sum(entry.size for entry in entries)
        flushes = [item for item in batch if isinstance(item, threading.Event)]
        self._tell_of_losses()
        for done in flushes:
            done.set()

    def _write(self, path: Path, entries: list[_Entry]) -> None:
        lines = []
        for entry in entries:
            try:
                lines.append((entry.owner, entry.render()))
            except Exception as error:
                self.drop(entry.owner, "a call could not be read", type(error).__name__)
        try:
            self._append(path, [line for _, line in lines])
        except Exception as error:
            for owner, _ in lines:
                self.drop(owner, "a file could not be written", f"{path}: {error}")

    def _tell_of_losses(self) -> None:
        with self._lock:
            owed, self._owed = self._owed, {}
        by_path: dict[Path, list[Owner]] = defaultdict(list)
        for owner in owed:
            by_path[owner.path].append(owner)
        for path, owners in by_path.items():
            try:
                self._append(path, (owner.dropped_line() for owner in owners))
            except Exception:
                with self._lock:
                    self._owed.update(dict.fromkeys(owners))

    def _append(self, path: Path, lines: Iterable[bytes]) -> None:
        if path.suffix.lower() not in (".jsonl", ".ndjson"):
            path = path / f"{datetime.now(UTC):%Y-%m-%d}-{self._name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b", buffering=0) as file:
            data = b"".join(lines)
            # A full disk or a kill can leave half a line, which must not spoil the next.
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                data = data if file.read(1) == b"\n" else b"\n" + data
            while data:
                data = data[file.write(data) :]


_writer = LogWriter()


def writer() -> LogWriter:
    """This process's writer."""
    return _writer


def _start_afresh() -> None:
    """A forked child has no writing thread, and what was queued is its parent's to write."""
    global _writer
    _writer = LogWriter()


def _flush_at_exit() -> None:
    if not _writer.flush():
        _writer.warn("the last lines were not written in time for the program's exit")


atexit.register(_flush_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
