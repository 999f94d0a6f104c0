"""The one seam between a stage and whoever does its batches."""

from collections.abc import Callable, Generator, Iterable
from typing import Protocol, TypeVar

Batch = TypeVar("Batch")
Done = TypeVar("Done")


class Crew(Protocol):
    def map(
        self, work: Callable[[Batch], Done], batches: Iterable[Batch]
    ) -> Generator[Done, None, None]:
        """`work` of each batch, in order, reading only a few batches ahead.

        All three must pickle. `work` is unpickled once a process, so it can keep what is slow to
        build. It may be given a batch twice, so it must change nothing outside itself.
        """
        ...


class Alone:
    """This process does it all."""

    def map(
        self, work: Callable[[Batch], Done], batches: Iterable[Batch]
    ) -> Generator[Done, None, None]:
        yield from map(work, batches)
