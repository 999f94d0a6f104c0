"""What the person allowed at start-up. No tool takes a path, a module, a URL or a model's name."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mulligan.core.progress import Note, Progress
from mulligan.core.usage import Purse, Usage


@dataclass(frozen=True)
class Grants:
    write: bool = False
    budget: float | None = None
    """In US dollars, for as long as the server runs."""
    agents: Sequence[str] = ()
    benchmark: Path | None = None
    instructions: Path | None = None
    baseline: Path | None = None
    runs: Sequence[Path] = ()


@dataclass
class PaidJob:
    budget: float | None
    progress: Progress
    notes: list[Note]
    usage: Usage | None = None


@dataclass
class PaidJobs:
    purse: Purse
    _turn: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def next(self) -> Iterator[PaidJob]:
        """Jobs take turns, or each would be given all that is left. One that breaks still pays."""
        with self._turn:
            notes: list[Note] = []
            job = PaidJob(self.purse.left, Progress(on_note=notes.append), notes)
            try:
                yield job
            finally:
                self.purse.usage += job.usage or job.progress.status().usage or Usage()
