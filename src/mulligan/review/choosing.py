"""Which detectors a review runs."""

from collections.abc import Sequence

from mulligan.review.detector import Detector
from mulligan.review.detectors import BUILT_IN
from mulligan.settings import Settings


def detectors(
    settings: Settings, *, hints: bool = False, extra: Sequence[str] = ()
) -> list[Detector]:
    """The built-in detectors that are on, then the team's own."""
    return list(BUILT_IN)
