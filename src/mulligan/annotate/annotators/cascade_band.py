"""Choosing the band of cheap scores that a cascade sends on, and measuring that choice."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

THRESHOLD = 0.5
"""A score from here up counts as present."""
_TOP = math.nextafter(1, 2)
_FOLDS = 5
_EDGES = 12


class ScoredLabel(NamedTuple):
    """A reference label, with the two annotators' scores."""

    present: bool
    cheap: float
    strong: float


class Band(NamedTuple):
    """From `low` up to, but without, `high`. The threshold is never outside it."""

    low: float
    high: float

    def holds(self, score: float) -> bool:
        return self.low <= score < self.high


class CascadeCase(NamedTuple):
    """One reviewed conversation."""

    labels: list[ScoredLabel]
    cheap: list[float]
    """All its cheap scores, since a mode with no label can send it on too."""


@dataclass
class Tally:
    conversations: int = 0
    sent: int = 0
    found: int = 0
    extra: int = 0
    missed: int = 0

    def add(self, cases: Sequence[CascadeCase], band: Band) -> "Tally":
        low, high = band
        for case in cases:
            self.conversations += 1
            self.sent += any(map(band.holds, case.cheap))
            for present, cheap, strong in case.labels:
                if (strong if low <= cheap < high else cheap) >= THRESHOLD:
                    self.found += present
                    self.extra += not present
                else:
                    self.missed += present
        return self

    @property
    def share(self) -> float:
        return self.sent / self.conversations

    @property
    def recall(self) -> float:
        return self.found / max(1, self.found + self.missed)

    @property
    def precision(self) -> float | None:
        return self.found / (self.found + self.extra) if self.found + self.extra else None

    @property
    def f1(self) -> float:
        return 2 * self.found / max(1, 2 * self.found + self.extra + self.missed)


NOTHING, EVERYTHING = Band(THRESHOLD, THRESHOLD), Band(0, _TOP)


def choose(cases: Sequence[CascadeCase], recall: float | None, most_sent: float) -> Band:
    """Within `most_sent`: the cheapest band that comes up to `recall`, or else the best F1."""
    scores = sorted({label.cheap for case in cases for label in case.labels})
    lows = {0, THRESHOLD, *_spread([score for score in scores if score < THRESHOLD])}
    highs = {THRESHOLD, _TOP, *_spread([score for score in scores if score > THRESHOLD])}
    bands = [Band(low, high) for low in sorted(lows, reverse=True) for high in sorted(highs)]
    tallies = {band: Tally().add(cases, band) for band in bands}

    def merit(band: Band) -> tuple[float, ...]:
        tally = tallies[band]
        if recall is None:
            return tally.f1, -tally.sent
        return min(tally.recall, recall), -tally.sent, tally.f1

    return max((band for band in bands if tallies[band].share <= most_sent), key=merit)


def cross_validate(cases: Sequence[CascadeCase], recall: float | None, most_sent: float) -> Tally:
    """How `choose` does on conversations that had no part in the choice."""
    shuffled, tally = random.Random(0).sample(list(cases), len(cases)), Tally()
    for fold in range(_FOLDS):
        rest = [case for place, case in enumerate(shuffled) if place % _FOLDS != fold]
        tally.add(shuffled[fold::_FOLDS], choose(rest, recall, most_sent))
    return tally


def _spread(scores: list[float]) -> list[float]:
    return scores[:: max(1, math.ceil(len(scores) / _EDGES))]
