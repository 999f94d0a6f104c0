"""Accuracy at each size of pool, and how much of the loss is applying and how much finding."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from mulligan.core.data import Data
from mulligan.core.run import Run
from mulligan.core.statistics import Estimate, Score, paired_difference
from mulligan.core.task import Hidden, Task
from mulligan.core.trial import Trial
from mulligan.diagnose.pass_rates import rate_of, score_of
from mulligan.evals.agents.faults import TooLong
from mulligan.models.errors import says_too_long


class CurvePoint(Data):
    """One agent at one size. Only passes and fails enter an estimate."""

    agent: str
    among: int
    generated: float
    """How many of the other rules are made up, on average over tasks."""
    tasks: int
    """Those with a graded trial."""
    passed: int
    graded: int
    too_long: int
    errors: int
    not_run: int
    accuracy: Estimate | None
    paired: int
    """Tasks that were graded both alone and at this size. The two losses are over these."""
    applying: Estimate | None
    """The share missed even alone."""
    finding: Estimate | None
    """The drop from alone to this size."""
    lost: list[str]
    """The derived tasks that did worse than they did alone."""


def curve(run: Run, tasks: Sequence[Task]) -> list[CurvePoint]:
    by_size: dict[int, dict[str, Hidden]] = defaultdict(dict)
    for task in tasks:
        if task.hidden:
            by_size[task.hidden.among][task.slug] = task.hidden
    by_task, rows = run.by_task(), []
    for agent in run.plan.agents:
        alone = {hidden.of: _score(by_task[slug, agent]) for slug, hidden in by_size[0].items()}
        for size, members in sorted(by_size.items()):
            trials = [trial for slug in members for trial in by_task[slug, agent]]
            scores = {slug: s for slug in members if (s := _score(by_task[slug, agent])).graded}
            pairs = {
                slug: (score, before)
                for slug, score in scores.items()
                if (before := alone[members[slug].of]).graded
            }
            missed = [Score(s.graded - s.passed, s.graded) for _, s in pairs.values()]
            graded, too_long = sum(s.graded for s in scores.values()), sum(map(_too_long, trials))
            rows.append(
                CurvePoint(
                    agent=agent,
                    among=size,
                    generated=fmean(len(hidden.generated) for hidden in members.values()),
                    tasks=len(scores),
                    passed=sum(score.passed for score in scores.values()),
                    graded=graded,
                    too_long=too_long,
                    errors=len(trials) - graded - too_long,
                    not_run=len(members) * run.plan.trials - len(trials),
                    accuracy=rate_of(list(scores.values())),
                    paired=len(pairs),
                    applying=rate_of(missed),
                    finding=paired_difference(list(pairs.values())) if size and pairs else None,
                    lost=[slug for slug, (now, before) in pairs.items() if now.rate < before.rate],
                )
            )
    return rows


def _too_long(trial: Trial) -> bool:
    """An ordinary run fails an agent that overfills its own model. Here, the pool did that."""
    passed_on = trial.broke in ("agent", "harness") and says_too_long(trial.cause)
    return trial.cause.startswith(TooLong.CAUSE) or passed_on


def _score(trials: Sequence[Trial]) -> Score:
    return score_of([trial for trial in trials if trial.status != "error" and not _too_long(trial)])
