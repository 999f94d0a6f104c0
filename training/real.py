"""Messages in public runs. The repository holds their labels by hash, and no text."""

import json
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

RUNS = ("tau2-runs/*.json", "tau1-runs/gpt-4o-airline.json")
RESERVED = 4
"""The conversations of one task in so many are never learnt from."""


def hash_of(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def messages(data: Path, role: str, *, reserved: bool | None = None) -> Iterator[tuple[Path, str]]:
    """Each message of that role with its file: all, or those that are or are not reserved."""
    for path in (path for pattern in RUNS for path in sorted(data.glob(pattern))):
        content = json.loads(path.read_bytes())
        for run in content if isinstance(content, list) else content["simulations"]:
            if reserved in (None, int(hash_of(str(run["task_id"])), 16) % RESERVED == 0):
                said = (m for m in run.get("messages") or run.get("traj", ()) if m["content"])
                yield from ((path, each["content"]) for each in said if each["role"] == role)
