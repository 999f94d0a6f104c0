"""What a command costs, with all the processes that it starts. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MULLIGAN = [sys.executable, "-m", "mulligan"]
_SECONDS_BETWEEN_LOOKS = 0.25


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The most that all its processes held together."""
    output: str


def cost_of(command: list, folder: Path, environment: dict[str, str] | None = None) -> Cost:
    """Run `command` in `folder`. It must succeed."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("MULLIGAN_")}
    held, ended = [0], threading.Event()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, env=inherited | (environment or {}), stdout=output, stderr=errors
        )
        threading.Thread(target=_watch, args=(process.pid, held, ended)).start()
        try:
            _, status, used = os.wait4(process.pid, 0)
        finally:
            ended.set()
        seconds = time.monotonic() - started
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{output.read()[-2000:]}{errors.read()[-2000:]}")
        largest = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        cpu_seconds = used.ru_utime + used.ru_stime
        return Cost(seconds, cpu_seconds, max(largest, *held) / 1e6, output.read())


def _watch(pid: int, held: list[int], ended: threading.Event) -> None:
    while not ended.wait(_SECONDS_BETWEEN_LOOKS):
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            family = [parent, *parent.children(recursive=True)]
            held.append(sum(each.memory_info().rss for each in family))


def verdict(text: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {text}", flush=True)
    return met
