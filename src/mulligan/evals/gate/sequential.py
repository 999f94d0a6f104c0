"""How many trials the gate asks for, and when it stops. See docs/concepts/statistics.md."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction

from mulligan.core.run import Run, TrialsBy
from mulligan.core.statistics import paired_p_value
from mulligan.evals.gate.baseline import Accepted, Baseline
from mulligan.evals.gate.holds import holds, rise_in_doubt
from mulligan.evals.gate.suspects import MOST_TRIALS, paired, suspects_among

ROUNDS = (2, 3, 5, 10)
"""How many trials each task has at each look at the tasks as a whole."""
LEVEL = 0.05
_FEWEST_TASKS = 6
"""With fewer, the paired test can show nothing, however many trials they have."""
_FALL_IN_DOUBT = Fraction(3, 100)


def first_trials(named: int | None, *, gated: bool) -> tuple[int, TrialsBy]:
    """How many trials a run plans for each task and agent, and who chose that."""
    if named:
        return named, "user"
    return (ROUNDS[0], "gate") if gated else (1, "default")


def trial_range(named: int | None, *, gated: bool) -> tuple[int, int]:
    """The least and the most trials that a run can take of each task and agent."""
    least, _ = first_trials(named, gated=gated)
    return least, max(least, MOST_TRIALS) if gated else least


def reruns(baseline: Baseline, run: Run) -> dict[tuple[str, str], int]:
    """How many more trials to run now, by task and agent. Ask again until there are none."""
    wanted: dict[tuple[str, str], int] = {}
    for agent in () if baseline.graded_otherwise(run.plan) else run.plan.agents:
        accepted = baseline.agents[baseline.agent_for(agent)]
        seen = evidence(accepted, run, agent)
        more = _lacking(seen, agent) or _for_suspects(accepted, seen, agent)
        wanted |= {(slug, agent): count for slug, count in more.items()}
    return wanted


def evidence(accepted: dict[str, Accepted], run: Run, agent: str) -> Run:
    """`run` as the tests over all tasks see it: planned up to the round at which the gate stops.

    Only the baseline and the trials decide it, so a saved run is judged as it was when it ended.
    """
    if run.plan.trials_by != "gate":
        return run
    for size in ROUNDS[:-1]:
        seen = _up_to(size, run, agent)
        if _lacking(seen, agent):
            return seen
        if not (_fall_in_doubt(accepted, seen, agent) or rise_in_doubt(accepted, seen, agent)):
            return seen
    return _up_to(ROUNDS[-1], run, agent)


def looks(run: Run) -> int:
    """Into how many shares the paired test cuts its level.

    The rounds share half of it. The other half is left for single tasks and for slips.
    """
    return 2 * len(ROUNDS) if run.plan.trials_by == "gate" else 1


def _lacking(run: Run, agent: str) -> Counter[str]:
    """How many of its planned trials each task has yet to play."""
    counts, planned = run.tally(reruns=False), run.plan.trials
    return +Counter({t.slug: planned - counts[t.slug, agent].total() for t in run.plan.tasks})


def _for_suspects(accepted: dict[str, Accepted], run: Run, agent: str) -> Counter[str]:
    suspects = suspects_among(paired(accepted, run, agent), run, agent)
    more = +Counter({each.task: each.next_trials for each in suspects})
    for hold in holds(accepted, run, agent):
        more |= Counter(hold.next_trials)
    return more


def _up_to(size: int, run: Run, agent: str) -> Run:
    # A suspect's reruns serve a later round: why a trial was played has no bearing on its result.
    trials = [
        each.model_copy(update={"rerun": False}) if each.rerun and each.trial <= size else each
        for each in run.trials
        if each.agent == agent
    ]
    return replace(run, plan=run.plan.model_copy(update={"trials": size}), trials=trials)


def _fall_in_doubt(accepted: dict[str, Accepted], run: Run, agent: str) -> bool:
    pairs = list(paired(accepted, run, agent).values())
    # A task that went from always to never passing is settled by its own reruns.
    falls = [before.rate - after.rate for before, after in pairs]
    if len(pairs) < _FEWEST_TASKS or sum(f for f in falls if f < 1) <= _FALL_IN_DOUBT * len(pairs):
        return False
    return paired_p_value(pairs, looks(run)) > LEVEL
