"""Slow work that a page starts, on a thread of its own."""

import logging
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from mulligan.core.errors import ChangedMeanwhile, MulliganError, describe
from mulligan.core.progress import Progress
from mulligan.web.rendering import url
from mulligan.workspace import Workspace

_MOST_AT_ONCE = 4
_REMEMBERED = 100


@dataclass
class Job:
    title: str
    asked: object = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    progress: Progress = field(default_factory=Progress)
    outcome: str | None = None
    """Once it has finished, the page that shows what it did."""
    failure: MulliganError | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def url(self) -> str:
        return url("/job", id=self.id)


class Jobs:
    """They end with the workspace. Each stores as it goes, so starting it again finishes it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def start(self, title: str, work: Callable[[Job], str], asked: object = None) -> Job:
        """Begin `work`. While a job of this title runs, a second click joins it and pays once.

        Only if it `asked` for the same, since joining would otherwise drop what somebody chose.
        """
        with self._lock:
            running = self.running()
            if same := next((job for job in running if job.title == title), None):
                if same.asked == asked:
                    return same
                raise ChangedMeanwhile("this is being done right now. Wait for it first.")
            if len(running) >= _MOST_AT_ONCE:
                raise MulliganError(
                    f"{len(running)} jobs are at work already.", advice="Wait for one to finish."
                )
            job = Job(title, asked)
            kept = [*list(self._jobs.values())[-_REMEMBERED:], *running, job]
            self._jobs = {each.id: each for each in kept}
        self._workspace.in_background(lambda: _do(job, work))
        return job

    def running(self) -> list[Job]:
        return [job for job in self._jobs.values() if not job.ended.is_set()]

    def get(self, id: str) -> Job:
        if id not in self._jobs:
            raise MulliganError(
                "this job is not known, as after the server was restarted.",
                advice="What it had finished is stored. Start it again to do the rest.",
            )
        return self._jobs[id]


def _do(job: Job, work: Callable[[Job], str]) -> None:
    try:
        job.outcome = work(job)
    except MulliganError as error:
        job.failure = error
    except Exception as error:  # Nobody else would hear of it, and the page would wait for ever.
        logging.getLogger(__name__).exception("%s broke", job.title)
        job.failure = MulliganError(f"a fault in Mulligan stopped it: {describe(error)}")
    finally:
        job.ended.set()
