"""An annotator's threshold and recalibration, judged only on conversations they never saw."""

import numpy as np

from mulligan.annotate.scoreboard import metrics
from mulligan.annotate.scoreboard.metrics import Confusion, Flags, Groups, Scores
from mulligan.core.data import Data

FOLDS = 5
FEWEST_CONVERSATIONS = 20
FEWEST_OF_EACH_LABEL = 5
TOO_LITTLE = (
    f"too little data: a fit needs {FEWEST_CONVERSATIONS} scored conversations, of which "
    f"{FEWEST_OF_EACH_LABEL} with a mode present and {FEWEST_OF_EACH_LABEL} with one absent"
)
_CLIP = 0.001


class Recalibration(Data):
    """Platt's scaling: a straight line between the log odds of the score and of the label."""

    slope: float
    intercept: float

    def of(self, scores: Scores) -> Scores:
        return _sigmoid(self.slope * _log_odds(scores) + self.intercept)


class HeldOutConfusion(Confusion):
    brier: float | None
    ece: float | None


class Fit(Data):
    threshold: float
    """For raw scores. Like `recalibration`, it is fitted on everything, for use on new data."""
    recalibration: Recalibration
    fold_thresholds: list[float]
    held_out: HeldOutConfusion
    """Each conversation under the threshold and recalibration of the other folds."""


def cross_validated(labels: Flags, scores: Scores, groups: Groups) -> Fit | None:
    """`None` where there is too little data."""
    rarer = min(len(np.unique(groups[labels])), len(np.unique(groups[~labels])))
    if len(np.unique(groups)) < FEWEST_CONVERSATIONS or rarer < FEWEST_OF_EACH_LABEL:
        return None
    fold = folds(labels, groups)
    predicted, recalibrated, thresholds = np.zeros_like(labels), np.zeros_like(scores), []
    for number in range(FOLDS):
        out = fold == number
        thresholds.append(best_threshold(labels[~out], scores[~out]))
        predicted[out] = scores[out] >= thresholds[-1]
        recalibrated[out] = recalibration(labels[~out], scores[~out]).of(scores[out])
    return Fit(
        threshold=best_threshold(labels, scores),
        recalibration=recalibration(labels, scores),
        fold_thresholds=thresholds,
        held_out=HeldOutConfusion(
            **dict(metrics.agreement(labels, predicted, groups)),
            brier=metrics.brier(labels, recalibrated),
            ece=metrics.calibration_error(labels, recalibrated),
        ),
    )


def folds(labels: Flags, groups: Groups) -> Groups:
    """Each score's fold. Conversations stay whole, and those with a failure are dealt evenly."""
    conversations, index = np.unique(groups, return_inverse=True)
    failed = np.isin(conversations, groups[labels])
    order = np.lexsort((np.random.default_rng(0).random(len(conversations)), failed))
    fold = np.empty(len(conversations), dtype=np.int64)
    fold[order] = np.arange(len(conversations)) % FOLDS
    return fold[index]


def best_threshold(labels: Flags, scores: Scores) -> float:
    """The highest threshold of those with the best F1."""
    candidates = np.unique(scores)[::-1]
    predicted = len(scores) - np.searchsorted(np.sort(scores), candidates)
    hits = labels.sum() - np.searchsorted(np.sort(scores[labels]), candidates)
    return float(candidates[np.argmax(hits / (predicted + labels.sum()))])


def recalibration(labels: Flags, scores: Scores) -> Recalibration:
    present, absent = int(labels.sum()), int((~labels).sum())
    # Platt's softened targets keep the line finite where the scores separate the labels.
    targets = np.where(labels, (present + 1) / (present + 2), 1 / (absent + 2))
    inputs = np.column_stack([_log_odds(scores), np.ones(len(scores))])

    def loss(line: Scores) -> float:
        odds = inputs @ line
        return float(np.sum(np.logaddexp(0, odds) - targets * odds))

    line = np.zeros(2)
    for _ in range(50):
        chances = _sigmoid(inputs @ line)
        curvature = (inputs.T * (chances * (1 - chances))) @ inputs
        # Least squares, since an annotator that always says the same leaves the slope open.
        step = np.linalg.lstsq(curvature, inputs.T @ (chances - targets), rcond=1e-10)[0]
        before = loss(line)
        while np.abs(step).max() > 1e-7 and loss(line - step) > before:
            step /= 2
        if np.abs(step).max() <= 1e-7:
            break
        line -= step
    return Recalibration(slope=float(line[0]), intercept=float(line[1]))


def _log_odds(scores: Scores) -> Scores:
    clipped = np.clip(scores, _CLIP, 1 - _CLIP)
    return np.asarray(np.log(clipped / (1 - clipped)), dtype=np.float64)


def _sigmoid(odds: Scores) -> Scores:
    return np.asarray(np.exp(-np.logaddexp(0, -odds)), dtype=np.float64)
