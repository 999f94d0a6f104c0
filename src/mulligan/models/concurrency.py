"""Doing many jobs that call models, some at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from mulligan.models.errors import BudgetSpent

Job = TypeVar("Job")


async def each(jobs: Iterable[Job], do: Callable[[Job], Awaitable[None]], concurrency: int) -> bool:
    """Do the jobs, some at once. False if the budget ran out first."""
    waiting, within_budget = iter(jobs), True

    async def work() -> None:
        nonlocal within_budget
        try:
            while within_budget and (job := next(waiting, None)) is not None:
                await do(job)
        except BudgetSpent:
            within_budget = False

    workers = [asyncio.create_task(work()) for _ in range(concurrency)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
    return within_budget
