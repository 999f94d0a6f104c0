"""Which conversations a model reads."""

from dataclasses import dataclass
from typing import Literal

from mulligan.core.findings import Sample
from mulligan.core.jsontext import digest
from mulligan.store import Store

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
    """`size` conversations, or all. The same request again gives the same ones."""
    steps: dict[str, int] = {}
    failed: set[str] = set()
    for offset in range(0, store.conversations.count(), _PAGE):
        for row in store.conversations.listed(limit=_PAGE, offset=offset):
            steps[row.id] = row.steps
            if row.reward is not None and row.reward < 1 - 1e-6:
                failed.add(row.id)
    # Even "all" is shuffled, so that what a stopped run has read is still a fair sample.
    ids = sorted(steps, key=lambda id: digest(seed, id))
    if size is None:
        return Draw("all", {id: steps[id] for id in ids}, len(steps))

    bookmark = f"review-draw:{by}:{size}:{seed}"
    drawn = [id for id in store.bookmarks.get(bookmark) or [] if id in steps]
    if not drawn:
        if by == "suspects":
            marked = {
                f.conversation for f in store.findings.listed() if not f.by.startswith("model:")
            }
            ids.sort(key=lambda id: -((id in marked) + (id in failed)))
        drawn = ids[:size]
        if remember:
            store.bookmarks.set(bookmark, drawn)
    return Draw(by, {id: steps[id] for id in drawn}, len(steps))
