"""The crew that a command's flags ask for."""

from collections.abc import Iterator
from contextlib import contextmanager

from mulligan.workers.crew import Crew
from mulligan.workers.pool import Pool


@contextmanager
def crew_for(processes: int | None, cluster: str | None = None) -> Iterator[Crew]:
    if cluster is None:
        yield Pool(processes)
        return
    from mulligan.workers.cluster import connected

    with connected(cluster) as crew:
        yield crew
