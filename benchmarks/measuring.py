"""What a command costs, with all the processes that it starts. Needs Linux or macOS."""

import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

MULLIGAN = [sys.executable, "-m", "mulligan"]
_SECONDS_BETWEEN_LOOKS = 0.25
_BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The most that all its processes held together."""
    output: str


def cost_of(
    command: list,
    folder: Path,
    environment: dict[str, str] | None = None,
    exit_code: int = 0,
) -> Cost:
    """Run `command` in `folder`. It must end with `exit_code`."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("MULLIGAN_")}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, env=inherited | (environment or {}), stdout=output, stderr=errors
        )
        with _watching(process.pid) as held:
            _, status, used = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        output.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) != exit_code:
            sys.exit(f"{command} failed:\n{output.read()[-2000:]}{errors.read()[-2000:]}")
        largest = used.ru_maxrss * _BYTES_IN_MAXRSS
        cpu_seconds = used.ru_utime + used.ru_stime
        return Cost(seconds, cpu_seconds, max(largest, *held) / 1e6, output.read())


class WorkFailed(Exception):
    """It holds the end of what the work printed."""


def cost_in_fork(prepare: Callable[[], Callable[[], object]], most_cpu_seconds: int) -> Cost:
    """What the work that `prepare` returns adds to a copy of this process, so without start-up."""
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile() as figures:
        if not (pid := os.fork()):
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (most_cpu_seconds, most_cpu_seconds + 1))
            _exit_after(lambda: os.write(figures.fileno(), pickle.dumps(_added_by(prepare()))))
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        output.seek(0)
        figures.seek(0)
        if code:
            ending = signal.strsignal(-code) if code < 0 else ""
            raise WorkFailed(f"{output.read()[-2000:]}{ending}")
        return Cost(*pickle.load(figures), output.read())


def _exit_after(work: Callable[[], object]) -> NoReturn:
    """A fork must never return to its parent's code."""
    code = 1
    try:
        work()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(code)


def _added_by(work: Callable[[], object]) -> tuple[float, float, float]:
    started, cpu, had = time.monotonic(), _cpu_seconds(), psutil.Process().memory_info().rss
    with _watching(os.getpid()) as held:
        work()
    largest = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES_IN_MAXRSS
    return time.monotonic() - started, _cpu_seconds() - cpu, (max(largest, *held) - had) / 1e6


def _cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


@contextmanager
def _watching(pid: int) -> Iterator[list[int]]:
    """The bytes that a process and all that it starts held together, at each look."""
    held, ended = [0], threading.Event()

    def watch() -> None:
        seen = []
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(psutil.Error):
                parent = psutil.Process(pid)
                # One that has only just started may still show all of its parent's memory.
                earlier, seen = seen, parent.children(recursive=True)
                family = [parent, *(child for child in seen if child in earlier)]
                held.append(sum(each.memory_info().rss for each in family))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield held
    finally:
        ended.set()


def verdict(text: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {text}", flush=True)
    return met
