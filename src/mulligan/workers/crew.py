"""The one seam between a stage and whoever does its batches."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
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


def in_order(
    executor: Executor, work: Callable[[Batch], Done], batches: Iterable[Batch], ahead: int
) -> Generator[Done, None, None]:
    """As `executor.map`, which would read every batch into memory first."""
    pending: deque[Future[Done]] = deque()
    try:
        for batch in batches:
            pending.append(executor.submit(work, batch))
            while pending and (len(pending) >= ahead or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
