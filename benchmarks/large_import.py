"""Import a large JSON Lines file, once whole and once killed halfway, and report time and memory.

Usage: python benchmarks/large_import.py DATA_FOLDER [GIGABYTES]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus import write_corpus

MULLIGAN = [sys.executable, "-m", "mulligan"]


def import_into(home: Path, corpus: Path, kill_after: float | None = None) -> tuple[float, float]:
    """Seconds taken, and peak memory in MB."""
    started = time.monotonic()
    environment = os.environ | {"MULLIGAN_HOME": str(home)}
    process = subprocess.Popen([*MULLIGAN, "import", corpus], env=environment)
    if kill_after:
        time.sleep(kill_after)
        process.kill()
    _, _, usage = os.wait4(process.pid, 0)
    return time.monotonic() - started, usage.ru_maxrss / 1024


def count_in(home: Path) -> int:
    command = [*MULLIGAN, "conversations", "list", "--json"]
    listed = subprocess.check_output(command, env=os.environ | {"MULLIGAN_HOME": str(home)})
    return len(json.loads(listed))


def main(data: str, gigabytes: str = "1") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        corpus = folder / "corpus.jsonl"
        written = write_corpus(Path(data), corpus, size=float(gigabytes) * 1e9)
        seconds, memory = import_into(folder / "whole", corpus)
        size = (folder / "whole/mulligan.db").stat().st_size / 1e6
        print(
            f"{written:,} conversations: {seconds:.0f} s, {memory:.0f} MB RAM, {size:.0f} MB stored"
        )
        import_into(folder / "killed", corpus, kill_after=seconds / 2)
        print(f"killed with {count_in(folder / 'killed'):,} stored")
        import_into(folder / "killed", corpus)
        print(f"run again: {count_in(folder / 'killed'):,} stored")


if __name__ == "__main__":
    main(*sys.argv[1:])
