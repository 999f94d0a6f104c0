"""The crew that a job asks for."""

from collections.abc import Iterator
from contextlib import contextmanager

from mulligan.core.errors import BadOption
from mulligan.workers.crew import Crew
from mulligan.workers.pool import Pool

_MOST_PROCESSES = 61  # As many as Windows can wait for.


@contextmanager
def crew_for(processes: int | None, cluster: str | None = None) -> Iterator[Crew]:
    if processes is not None and not 1 <= processes <= _MOST_PROCESSES:
        raise BadOption(f"it must be from 1 to {_MOST_PROCESSES}.", where="workers")
    if cluster is None:
        yield Pool(processes)
        return
    from mulligan.workers.cluster import connected

    with connected(cluster) as crew:
        yield crew
