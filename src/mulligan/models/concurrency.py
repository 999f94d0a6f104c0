"""Working through many items that need a model, some at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from mulligan.models.errors import BudgetSpent

Item = TypeVar("Item")


async def each(
    items: Iterable[Item], do: Callable[[Item], Awaitable[None]], concurrency: int
) -> bool:
    """Do each item, some at once. False if the budget ran out first."""
    waiting, within_budget = iter(items), True

    async def work() -> None:
        nonlocal within_budget
        try:
            while within_budget and (item := next(waiting, None)) is not None:
                await do(item)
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
