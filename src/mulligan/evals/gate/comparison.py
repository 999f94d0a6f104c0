"""Ship or hold: a run against its baseline, over all tasks and for each one."""

from typing import Literal

from mulligan.core.data import Data, optional
from mulligan.core.run import Plan, Run, Strengths, TrialsBy
from mulligan.core.statistics import (
    Estimate,
    Pair,
    paired_difference,
    paired_p_value,
)
from mulligan.core.wording import counted, some
from mulligan.evals.gate.baseline import Baseline
from mulligan.evals.gate.excess_turns import ExcessTurns, excess_turns
from mulligan.evals.gate.holds import Hold, holds
from mulligan.evals.gate.sequential import LEVEL, evidence, looks
from mulligan.evals.gate.suspects import Suspect, paired, suspects_among

Decision = Literal["better", "same", "worse", "inconclusive"]

_WORST_FIRST = ("worse", "inconclusive", "same", "better")


class AgentComparison(Data):
    agent: str
    baseline: str
    """Its file or folder."""
    baseline_agent: str
    verdict: Decision
    """On the tasks as a whole. One task can regress while this is `same`, or even `better`."""
    regressed: list[str]
    suspects: list[Suspect]
    holds: list[Hold]
    """What has risen that the pass rate does not show."""
    only_crashes: bool
    doubts: list[str]
    """Why it cannot be `same` or `better`."""
    compared: int
    """Tasks that are unchanged, and graded on both sides."""
    baseline_pass_rate: float | None
    pass_rate: float | None
    difference: Estimate | None
    p_value: float | None
    trials: int
    """Of each task, behind `p_value`. Where the gate chose them, the rates rest on the first."""
    trials_by: TrialsBy
    errored: int
    not_run: int
    missing: list[str]
    changed: list[str]
    ungraded: list[str]
    """Tasks with no graded trial on one side."""
    new: list[str]
    new_failing: list[str]
    """New, with a failure that nobody has accepted."""
    unselected: list[str]
    retired: list[str]
    known_failing: list[str]
    """Never passed in the baseline, and still fail."""
    fixed: list[str]
    """Never passed in the baseline, and now always do."""
    graded_otherwise: list[str]
    """Which of the judge, the simulated person and the reader are not the baseline's."""
    slips_uncounted: list[str]
    """Tasks whose baseline is too old to have counted slips."""
    strength: Strengths
    notes: list[str]
    excess_turns: ExcessTurns | None = optional(None)
    """Where the run has a limit on them."""

    @property
    def too_many_turns(self) -> bool:
        return self.excess_turns is not None and self.excess_turns.exit_code == 1

    @property
    def too_few_tasks(self) -> bool:
        """The pass rate moved, on so few tasks that no move could have been shown."""
        moved = self.pass_rate != self.baseline_pass_rate
        return moved and 2 / 2**self.compared > LEVEL

    @property
    def faults(self) -> list[str]:
        """What fails the gate, whatever the verdict."""
        faults = [f"{counted(len(self.regressed), 'task')} regressed"] * bool(self.regressed)
        faults += ["the agent only crashes"] * self.only_crashes
        faults += [hold.name for hold in self.holds if hold.exit_code == 1]
        return faults + ["too many excess turns"] * self.too_many_turns

    @property
    def exit_code(self) -> int:
        if self.verdict == "worse" or self.faults:
            return 1
        return 3 if self.verdict == "inconclusive" else 0


class Comparison(AgentComparison):
    """The agent that did worst, with every agent's regressed tasks; and each agent in `agents`."""

    agents: list[AgentComparison]


def compare(baseline: Baseline, run: Run, *, of_a_fix: bool = False) -> Comparison:
    """A run `of_a_fix` is tried on tasks that fail without it, so a baseline may have no pass."""
    agents = [_compare(baseline, run, agent, of_a_fix) for agent in run.plan.agents]
    worst = min(agents, key=lambda each: (each.exit_code != 1, _WORST_FIRST.index(each.verdict)))
    regressed = list(dict.fromkeys(slug for each in agents for slug in each.regressed))
    return Comparison.model_validate(dict(worst) | {"regressed": regressed, "agents": agents})


def _compare(baseline: Baseline, run: Run, agent: str, of_a_fix: bool) -> AgentComparison:
    baseline_agent, others = baseline.agent_for(agent), list(baseline.graded_otherwise(run.plan))
    accepted = baseline.agents[baseline_agent]
    # The rates rest on the trials that were planned: where the gate stopped would bias them.
    planned = list(paired(accepted, run, agent).values())
    run = run if others else evidence(accepted, run, agent)
    plan, by_task = run.plan, paired(accepted, run, agent)
    pairs = list(by_task.values())
    # By another measure, no change can be laid at the agent's door.
    suspects = [] if others else suspects_among(by_task, run, agent)
    held = [] if others else holds(accepted, run, agent)

    stamps = {task.slug: task for task in plan.tasks}
    absent = [slug for slug in accepted if slug not in stamps]
    gone = [slug for slug in absent if slug not in plan.unselected]
    missing = [slug for slug in gone if slug not in plan.retired]
    shared = [slug for slug in stamps if slug in accepted]
    changed = [slug for slug in shared if not accepted[slug].same_task(stamps[slug])]
    ungraded = [slug for slug in shared if slug not in by_task and slug not in changed]
    never_passed = {slug: after for slug, (before, after) in by_task.items() if not before.passed}

    counts = run.tally(reruns=False)
    errored = sum(trial.status == "error" for trial in run.trials if trial.agent == agent)
    not_run = sum(max(0, plan.trials - counts[slug, agent].total()) for slug in stamps)
    new = [slug for slug in stamps if slug not in accepted]
    new_failing = [slug for slug in new if counts[slug, agent]["fail"]]
    problems = [
        (len(new_failing), "new task", "failed"),
        (sum(suspect.state == "undecided" for suspect in suspects), "suspect task", "undecided"),
        (errored, "trial", "errored"),
        (not_run, "trial", "not run"),
        (len(missing), "task", "missing"),
        (len(changed), "task", "changed"),
        (len(ungraded), "task", "not graded on both sides"),
    ]
    doubts = [f"{counted(number, noun)} {what}" for number, noun, what in problems if number]
    doubts += [] if pairs else ["no task could be compared"]
    doubts += [hold.name for hold in held if hold.exit_code == 3]
    doubts += [f"another {role} than the baseline's" for role in others]
    if plan.reader and not baseline.reader and any(stamps[slug].reads_words for slug in by_task):
        doubts.append("the baseline's reader of words is unknown")
    p_value = paired_p_value(pairs, looks(run)) if pairs else None
    change = float(sum(after.rate - before.rate for before, after in pairs))
    shown = change if p_value is not None and p_value <= LEVEL else 0
    # A guard is tried on the very tasks that the agent fails without it.
    guarded = shown > 0 and plan.guard and plan.guard != baseline.guard
    if not (guarded or (of_a_fix and change > 0)):
        if not any(result.passed for result in accepted.values()):
            doubts.append("nothing passed in the baseline")
        elif len(never_passed) == len(pairs) and any(s.rate < 1 for s in never_passed.values()):
            doubts.append("only tasks known to fail were compared")
    unchanged = {slug: accepted[slug].turns for slug in shared if not (others or slug in changed)}
    excess = excess_turns(run, agent, {s: n for s, n in unchanged.items() if n is not None})
    doubts += ["excess turns unknown"] if excess and excess.exit_code == 3 else []

    return AgentComparison(
        agent=agent,
        baseline=baseline.source,
        baseline_agent=baseline_agent,
        verdict=_verdict(0 if others else shown, doubted=bool(doubts)),
        regressed=[suspect.task for suspect in suspects if suspect.state == "regressed"],
        suspects=suspects,
        doubts=doubts,
        compared=len(pairs),
        baseline_pass_rate=_pass_rate(planned, side=0),
        pass_rate=_pass_rate(planned, side=1),
        difference=paired_difference(planned) if planned else None,
        p_value=p_value,
        trials=plan.trials,
        trials_by=plan.trials_by,
        errored=errored,
        not_run=not_run,
        missing=missing,
        changed=changed,
        ungraded=ungraded,
        new=new,
        unselected=[slug for slug in absent if slug in plan.unselected],
        retired=[slug for slug in gone if slug in plan.retired],
        known_failing=[slug for slug, after in never_passed.items() if after.rate < 1],
        fixed=[slug for slug, after in never_passed.items() if after.rate == 1],
        strength=Strengths.of(plan.tasks),
        excess_turns=excess,
        holds=held,
        only_crashes=_only_crashes(run, agent),
        new_failing=new_failing,
        graded_otherwise=others,
        slips_uncounted=[slug for slug in by_task if accepted[slug].slips is None],
        notes=_about_graders(baseline, plan) + _about_the_guard(baseline.guard, plan.guard),
    )


def _about_graders(baseline: Baseline, plan: Plan) -> list[str]:
    notes = [
        f"The {role} differs: {then} in the baseline, {now} now."
        for role, (then, now) in baseline.graded_otherwise(plan).items()
    ]
    if bool(baseline.reader) != bool(plan.reader):
        notes.append(
            f"The {'run' if baseline.reader else 'baseline'} is from a release that did not record "
            "its reader of words, so it cannot show that both sides were read alike."
        )
    return notes


def _about_the_guard(then: dict[str, str], now: dict[str, str]) -> list[str]:
    if then == now:
        return []
    if then and now:
        rules = sorted({name for name, _ in then.items() ^ now.items()})
        return [f"The guard's rules differ from the baseline's: {some(rules)}."]
    if now:
        return ["The guard is on, and was off in the baseline. Ship it with the agent."]
    return ["The guard is off, and was on in the baseline."]


def _only_crashes(run: Run, agent: str) -> bool:
    graded = [trial for trial in run.trials if trial.agent == agent and trial.status != "error"]
    return bool(graded) and all(trial.broke == "agent" for trial in graded)


def _verdict(shown_change: float, *, doubted: bool) -> Decision:
    if shown_change < 0:
        return "worse"
    if doubted:
        return "inconclusive"
    return "better" if shown_change > 0 else "same"


def _pass_rate(pairs: list[Pair], *, side: int) -> float | None:
    return float(sum(pair[side].rate for pair in pairs) / len(pairs)) if pairs else None
