"""Which conversations a model reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nsmallest
from typing import Literal

from mulligan.core.conversation import PASSING_REWARD
from mulligan.core.findings import Sample
from mulligan.core.jsontext import digest
from mulligan.store import Store
from mulligan.store.bookmarks import REVIEW_DRAW
from mulligan.store.conversations.queries import Listed

_PAGE = 5_000


@dataclass(frozen=True)
class Draw:
    sample: Sample
    steps: dict[str, int]
    """Each drawn conversation's length, by id, in the order of reading."""
    population: int


def draw(
    store: Store,
    size: int | None,
    by: Literal["random", "suspects"] = "random",
    seed: int = 0,
    *,
    remember: bool = True,
) -> Draw:
    """`size` conversations, or all. Once that many were drawn, the request gives the same ones."""
    population = store.conversations.count()

    def rows() -> Iterator[Listed]:
        for offset in range(0, population, _PAGE):
            yield from store.conversations.listed(limit=_PAGE, offset=offset)

    if size is None:
        steps = {row.id: row.steps for row in rows()}
        # Even "all" is shuffled, so that what a stopped run has read is still a fair sample.
        ids = sorted(steps, key=lambda id: digest(seed, id))
        return Draw("all", {id: steps[id] for id in ids}, len(steps))

    bookmark = f"{REVIEW_DRAW}{by}:{size}:{seed}"
    if earlier := dict.fromkeys(store.bookmarks.get(bookmark) or []):
        steps = {row.id: row.steps for row in rows() if row.id in earlier}
        if steps:
            return Draw(by, {id: steps[id] for id in earlier if id in steps}, population)
    marked = store.findings.suspects() if by == "suspects" else None

    def place(row: Listed) -> tuple[int, str]:
        failed = row.reward is not None and row.reward < PASSING_REWARD
        return 0 if marked is None else -((row.id in marked) + failed), digest(seed, row.id)

    steps = {row.id: row.steps for row in nsmallest(size, rows(), key=place)}
    if remember and len(steps) == size:  # One that fell short would cap every later one.
        store.bookmarks.set(bookmark, list(steps))
    return Draw(by, steps, population)
