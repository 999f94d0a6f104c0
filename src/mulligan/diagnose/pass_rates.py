"""From graded trials to a pass rate over tasks."""

from collections.abc import Sequence

from mulligan.core.statistics import Estimate, Score, mean_over_tasks
from mulligan.core.trial import Trial


def score_of(graded: Sequence[Trial]) -> Score:
    return Score(sum(trial.status == "pass" for trial in graded), len(graded))


def rate_of(scores: Sequence[Score]) -> Estimate | None:
    rates = [float(score.rate) for score in scores]
    return mean_over_tasks(rates, sum(score.graded for score in scores)) if scores else None
