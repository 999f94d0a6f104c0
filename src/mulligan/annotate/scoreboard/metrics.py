"""How well scores agree with labels. A figure that the data does not define is `None`."""

import numpy as np
from numpy.typing import NDArray

from mulligan.core.data import Data
from mulligan.core.statistics import Estimate, wilson

Scores = NDArray[np.float64]
Flags = NDArray[np.bool_]
Groups = NDArray[np.int64]
"""For each score, the number of its conversation."""

_RESAMPLES = 2000
_BINS = 10


class Confusion(Data):
    tp: int
    fp: int
    fn: int
    tn: int
    precision: float | None
    recall: float | None
    f1: float | None
    intervals: dict[str, Estimate]
    """For each of the three ratios that is defined, given more than one conversation."""


class Bin(Data):
    """A point on the reliability curve."""

    low: float
    high: float
    count: int
    mean_score: float
    share_present: float


def agreement(labels: Flags, predicted: Flags, groups: Groups) -> Confusion:
    kinds = (labels & predicted, ~labels & predicted, labels & ~predicted)
    tp, fp, fn = (int(kind.sum()) for kind in kinds)
    conversations, index = np.unique(groups, return_inverse=True)
    counts = np.stack([np.bincount(index[k], minlength=len(conversations)) for k in kinds], axis=1)
    return Confusion(
        tp=tp,
        fp=fp,
        fn=fn,
        tn=len(labels) - tp - fp - fn,
        precision=tp / (tp + fp) if tp + fp else None,
        recall=tp / (tp + fn) if tp + fn else None,
        f1=2 * tp / (2 * tp + fp + fn) if tp + fp + fn else None,
        intervals=_intervals(counts) if len(conversations) > 1 else {},
    )


def _intervals(counts: NDArray[np.int64]) -> dict[str, Estimate]:
    """A percentile bootstrap over conversations, each given as its TP, FP and FN.

    It is never narrower than Wilson's interval: resampling three hits of three shows no doubt.
    """
    # Conversations with equal counts are interchangeable, so the work does not grow with them.
    patterns, times = np.unique(counts, axis=0, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(counts), times / len(counts), _RESAMPLES)
    resampled, total = draws @ patterns, counts.sum(axis=0)
    intervals = {}
    for name, columns in (("precision", [0, 1]), ("recall", [0, 2]), ("f1", [0, 1, 2])):
        if not (size := int(total[columns].sum())):
            continue
        sizes = resampled[:, columns].sum(axis=1)
        low, high = np.quantile(resampled[sizes > 0, 0] / sizes[sizes > 0], [0.025, 0.975])
        least = wilson(int(total[0]) / size, size)
        value, low, high = least.value, min(low, least.low), max(high, least.high)
        if name == "f1":  # F1 is 2J / (1 + J), where J = TP / (TP + FP + FN).
            value, low, high = (2 * share / (1 + share) for share in (value, low, high))
        intervals[name] = Estimate(value=value, low=low, high=high)
    return intervals


def auroc(labels: Flags, scores: Scores) -> float | None:
    """The chance that a present label outscores an absent one. A tie counts half."""
    present, absent = scores[labels], np.sort(scores[~labels])
    if not len(present) or not len(absent):
        return None
    below = np.searchsorted(absent, present, "left") + np.searchsorted(absent, present, "right")
    return float(below.mean() / 2 / len(absent))


def brier(labels: Flags, scores: Scores) -> float | None:
    return float(np.mean((scores - labels) ** 2)) if len(scores) else None


def reliability(labels: Flags, scores: Scores) -> list[Bin]:
    """Bins of equal width, each with its upper edge. Empty ones are left out."""
    index = np.searchsorted(np.arange(1, _BINS) / _BINS, scores)
    return [
        Bin(
            low=number / _BINS,
            high=(number + 1) / _BINS,
            count=int(inside.sum()),
            mean_score=float(scores[inside].mean()),
            share_present=float(labels[inside].mean()),
        )
        for number in range(_BINS)
        if (inside := index == number).any()
    ]


def calibration_error(labels: Flags, scores: Scores) -> float | None:
    """The mean distance of the reliability curve from the diagonal, weighted by its bins."""
    curve = reliability(labels, scores)
    gaps = sum(point.count * abs(point.mean_score - point.share_present) for point in curve)
    return gaps / len(scores) if curve else None
