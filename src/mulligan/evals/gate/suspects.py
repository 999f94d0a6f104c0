"""Single tasks against their baseline: which are in doubt, and how many more trials they get."""

from collections.abc import Callable
from fractions import Fraction
from typing import Literal

from mulligan.core.data import Data
from mulligan.core.run import Run
from mulligan.core.statistics import Pair, Score, fisher_drop
from mulligan.core.wording import counted
from mulligan.evals.gate.baseline import Accepted, score

MOST_TRIALS = 20
_LEVEL = 0.05
_HALF = Fraction(1, 2)
_QUARTER = Fraction(1, 4)
_SHARES_FOR_LOOKS = 5
"""When the gate chooses the trials, it looks after nearly each: all but the last look pay."""


class Suspect(Data):
    """A task that did much worse than in the baseline."""

    task: str
    state: Literal["regressed", "cleared", "undecided"]
    baseline_passed: int
    baseline_graded: int
    passed: int
    graded: int
    """With reruns."""
    p_value: float
    threshold: float
    """The p-value at which it has regressed."""
    next_trials: int = 0
    """How many more trials to run now."""
    settle: str = ""
    """What would decide it."""

    @property
    def change(self) -> str:
        return f"{self.baseline_passed}/{self.baseline_graded} to {self.passed}/{self.graded}"


def examine(
    task: str,
    before: Score,
    planned: Score,
    now: Score,
    *,
    attempted: int,
    other_flaky: int,
    level: float = _LEVEL,
    chosen: bool = False,
) -> Suspect | None:
    """`planned` is the task's result without reruns; `now` and `attempted` include them.

    `chosen`: the gate chooses the trials, so the planned ones are too few to go by.
    """
    if all(before.passed * s.graded <= s.passed * before.graded for s in (planned, now)):
        return None

    def threshold(result: Score) -> float:
        # Only a flaky task can raise a false alarm, so the level is shared among those alone.
        looking = chosen and result.graded < MOST_TRIALS
        return level / (1 + other_flaky + _SHARES_FOR_LOOKS * looking)

    p_value, fall = fisher_drop(before, now), before.rate - now.rate
    in_doubt = fall > _QUARTER if chosen and now.graded < 5 else fall >= _HALF
    fell = before.rate - planned.rate >= _HALF or (chosen and in_doubt)
    if p_value > threshold(now) and not (fell and before.rate > _HALF):
        return None
    suspect = Suspect(
        task=task,
        state="regressed",
        baseline_passed=before.passed,
        baseline_graded=before.graded,
        passed=now.passed,
        graded=now.graded,
        p_value=p_value,
        threshold=threshold(now),
    )
    if p_value <= threshold(now):
        return suspect
    needed = _failures_needed(before, now, threshold)
    if now.passed and (needed is None or not in_doubt):
        return suspect.model_copy(update={"state": "cleared"})
    # At most doubling, since one pass often clears it.
    step = 1 if fall < _HALF else now.graded
    batch = max(0, min(needed or MOST_TRIALS, step, MOST_TRIALS - attempted))
    settle = _advice(needed, can_rerun=batch > 0)
    return suspect.model_copy(update={"state": "undecided", "next_trials": batch, "settle": settle})


def _failures_needed(before: Score, now: Score, threshold: Callable[[Score], float]) -> int | None:
    """How many more failures would show a regression. Errors use up no room: they clear nothing."""
    for graded in range(now.graded + 1, MOST_TRIALS + 1):
        result = Score(now.passed, graded)
        if fisher_drop(before, result) <= threshold(result):
            return graded - now.graded
    return None


def _advice(needed: int | None, *, can_rerun: bool) -> str:
    rerun = "a run against the baseline reruns it"
    if needed is None:
        weak = "the baseline has too few passes to prove a regression: accept one with more trials"
        return f"one pass would clear it ({rerun}), but {weak}" if can_rerun else weak
    if can_rerun:
        return f"{counted(needed, 'more failure')} would show a regression; {rerun}"
    return "errors used up its reruns: mend their cause and run again"


def paired(accepted: dict[str, Accepted], run: Run, agent: str) -> dict[str, Pair]:
    counts = run.tally(reruns=False)
    pairs = {}
    for task in run.plan.tasks:
        before, after = accepted.get(task.slug), score(counts[task.slug, agent])
        if before and before.same_task(task) and before.graded and after.graded:
            pairs[task.slug] = (before.score, after)
    return pairs


def suspects_among(pairs: dict[str, Pair], run: Run, agent: str) -> list[Suspect]:
    counts = run.tally(reruns=True)
    now = {slug: score(counts[slug, agent]) for slug in pairs}
    flaky = {slug for slug, (before, _) in pairs.items() if before.mixed or now[slug].mixed}
    suspects, chosen = [], run.plan.trials_by == "gate"
    for slug, (before, after) in pairs.items():
        tried, others = counts[slug, agent].total(), len(flaky) - (slug in flaky)
        if suspect := examine(
            slug, before, after, now[slug], attempted=tried, other_flaky=others, chosen=chosen
        ):
            suspects.append(suspect)
    return suspects
