"""The one seam between a stage and whoever does its batches."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from mulligan.core.errors import BadOption
from mulligan.workers.pool import Batch, Done, Pool

ALONE = Pool(processes=1)
"""This process does it all."""
_MOST_PROCESSES = 61  # As many as Windows can wait for.


class Crew(Protocol):
    def map(
        self, work: Callable[[Batch], Done], batches: Iterable[Batch]
    ) -> Generator[Done, None, None]:
        """`work` of each batch, in order, reading only a few batches ahead.

        All three must pickle. `work` is unpickled once a process, so it can keep what is slow to
        build. It may be given a batch twice, so it must change nothing outside itself.
        """
        ...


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
