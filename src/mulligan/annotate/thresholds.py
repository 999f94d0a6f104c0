"""The thresholds that a team has saved, each for one annotator and failure mode."""

from mulligan.core import scores
from mulligan.store import Store
from mulligan.store.bookmarks import THRESHOLD


def saved_thresholds(store: Store) -> dict[tuple[str, int], float]:
    """By annotator and mode id. They outlast a rename and a new taxonomy version."""
    return {
        (annotator, int(mode)): value
        for key, value in store.bookmarks.under(THRESHOLD).items()
        for mode, annotator in [key.split(" ", 1)]
    }


def save_threshold(store: Store, annotator: str, mode: int, value: float | None) -> None:
    """`None` forgets it."""
    store.bookmarks.set(f"{THRESHOLD}{mode} {annotator}", value)


def rescaled(score: float, threshold: float) -> float:
    """Stretched on each side, so that `threshold` lies at the usual one. 0 and 1 stay."""
    usual = scores.THRESHOLD
    if threshold == usual or score == 1:
        return score
    if score < threshold:
        return usual * (score / threshold)
    return usual + (1 - usual) * (score - threshold) / (1 - threshold)
