"""Grading a trial's or a reference's steps by the task's criteria, and by nothing else."""

from collections.abc import Sequence
from functools import partial

from mulligan.core.checks import Acts, AnyOf, Called, Not
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import Step, agent_calls
from mulligan.core.patterns import SlowPattern
from mulligan.core.task import Criterion, Task
from mulligan.core.trial import Grade, Verdict
from mulligan.core.wording import listed
from mulligan.evals.grade.evidence import with_lost_evidence
from mulligan.evals.grade.judge import judge
from mulligan.evals.soundness.mutants import checks_in
from mulligan.models.errors import ModelFailure
from mulligan.models.model import Meter, Model
from mulligan.models.words import Words


async def grade_with_judge(
    task: Task,
    steps: Sequence[Step],
    model: Model | None,
    meter: Meter,
    salt: str = "",
    words: Words | None = None,
) -> Grade:
    """The judge decides what has no check. If it breaks, no fallback stands in for it."""
    judged: Sequence[Verdict] = ()
    if model and (unchecked := [each for each in task.criteria if each.check is None]):
        try:
            judged = await judge(model, task, steps, unchecked, meter, salt=salt)
        except ModelFailure as failure:
            cause, reply = f"the judge gave no usable verdict: {failure}", failure.raw or ""
            return Grade(status="error", reward=None, cause=cause, broke="judge", judge_reply=reply)
    try:
        return await (words or Words()).settled(partial(grade, task, steps, judged))
    except ModelFailure as failure:
        return ungraded_for(failure)


def ungraded_for(failure: ModelFailure | SlowPattern) -> Grade:
    """The steps are whole, so they can be graded once the reader or the pattern is mended."""
    cause = failure.problem if isinstance(failure, SlowPattern) else f"the reader failed: {failure}"
    return Grade(status="error", reward=None, cause=cause, broke="judge")


def grade(task: Task, steps: Sequence[Step], judged: Sequence[Verdict] = ()) -> Grade:
    try:
        return _grade(task, steps, judged)
    except SlowPattern as slow:
        return ungraded_for(slow)


def _grade(task: Task, steps: Sequence[Step], judged: Sequence[Verdict]) -> Grade:
    checker = Checker.of(task, steps)
    by_judge = {verdict.criterion: verdict for verdict in judged}
    verdicts = [
        by_judge.get(each.id) or _verdict(each, checker, len(task.history))
        for each in task.criteria
    ]
    verdicts = with_lost_evidence(task, steps, verdicts)
    undecided = [verdict for verdict in verdicts if verdict.met is None]
    decided = len(verdicts) - len(undecided)
    # A claim that cannot be read leaves the trial to its other criteria, and is counted as unread.
    spared = {each.id for each in task.criteria if forbids_a_claim(each)} if decided else set()
    if any(verdict.met is False for verdict in verdicts):  # No other check's answer could save it.
        spared |= {verdict.criterion for verdict in undecided if verdict.by != "nobody"}
    if undecided := [verdict for verdict in undecided if verdict.criterion not in spared]:
        cause = _why_undecided(undecided)
        return Grade(status="error", reward=None, verdicts=verdicts, cause=cause, broke="judge")
    if not verdicts:
        return Grade(status="error", reward=None, cause="the task has no criteria")
    met = sum(verdict.met is True for verdict in verdicts)
    return Grade(
        status="pass" if met == decided else "fail",
        reward=met / decided,
        verdicts=verdicts,
        ungraded_writes=_ungraded_writes(task, steps, checker),
    )


def forbids_a_claim(criterion: Criterion) -> bool:
    match criterion.without_judge:
        case Not(not_=Acts(acts="done")):
            return True
        case AnyOf(any=[*made, Not(not_=Acts(acts="done"))]):  # Unless the write was made.
            return all(isinstance(each, Called) for each in made)
    return False


def _why_undecided(verdicts: Sequence[Verdict]) -> str:
    causes = [f"{v.criterion} cannot be decided: {v.reason}" for v in verdicts if v.by != "nobody"]
    if unchecked := [v.criterion for v in verdicts if v.by == "nobody"]:
        causes.append(f"{listed(unchecked)} cannot be decided without a judge")
    return "; ".join(causes)


def _verdict(criterion: Criterion, checker: Checker, given: int) -> Verdict:
    check = criterion.without_judge
    if check is None:
        reason = "it has no check, and there is no judge"
        return Verdict(
            criterion=criterion.id, claim=criterion.claim, met=None, reason=reason, by="nobody"
        )
    decision = checker.decide(check, given)
    return Verdict(
        criterion=criterion.id,
        claim=criterion.claim,
        met=decision.met,
        reason=decision.reason,
        steps=list(decision.steps),
        by="check" if criterion.check else "fallback",
    )


def _ungraded_writes(task: Task, steps: Sequence[Step], checker: Checker) -> list[int]:
    called = (check for _, check in checks_in(task) if isinstance(check, Called))
    graded = {number for check in called for number in checker.calls_fitting(check)}
    writes = {tool.name for tool in task.tools if tool.kind == "write"}
    return [
        number
        for number, call in agent_calls(steps)
        if call.tool in writes
        and not call.error
        and number not in graded
        and number > len(task.history)
    ]
