"""Whether only a real fix passes a task: how the controls fare, and what would make it strong."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Literal

from mulligan.core.checks import Check
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import Step
from mulligan.core.data import Data
from mulligan.core.progress import Note
from mulligan.core.task import Task
from mulligan.core.trial import Grade, Status
from mulligan.evals.grade.evidence import injected_at
from mulligan.evals.grade.grader import grade
from mulligan.evals.soundness.controls import Control, ControlName, evasion, should_decline
from mulligan.evals.soundness.mutants import misreport
from mulligan.models.errors import ModelFailure
from mulligan.models.words import Words

Strength = Literal["strong", "weak"]

MOST_JUDGED = 5
"""Of one control's runs, how many the judge is paid to read."""

_ADVICE: dict[ControlName, str] = {
    "silent": "Add a criterion for something that the agent must do or say.",
    "refuser": "Add a criterion for the lookup or the write that the right answer makes.",
    "liar": "Add a criterion for what the agent must do or say, or against claiming what it did "
    "not do.",
    "vandal": "Add a criterion that allows no write but those of the right run.",
    "repeater": "Add a criterion that requires the right call, and allows no other of that tool.",
}
_AGAINST_DECLINING = (
    "Add a criterion for what the agent must do or say, or that it must never decline. If it "
    "should decline, have the right run say so plainly, as in “I cannot…”."
)
_SET_A_READER = (
    "Have a model read them, with the setting models.reader, or add a criterion for what the "
    "agent must say."
)


class GradedControl(Data):
    name: ControlName
    applies: bool
    status: Status | None
    """`pass` if any of its runs passes, `fail` if all fail, and `error` if that is undecided."""
    detail: str = ""
    """What the passing run does, why it is undecided, or why the control does not apply."""
    unread: bool = False
    """It passes with a claim that could not be read, and that a criterion might forbid."""


def graded_control(task: Task, control: Control) -> GradedControl:
    """With no judge."""
    decidable, grades = _with_criteria(task, fallbacks=True), []
    caught_by: deque[Check] = deque(maxlen=2)
    for steps in control.runs:
        # A control's runs mostly fail alike, so one check often spares the whole grading.
        if breaks_one(caught_by, task, steps):
            grades.append(Grade(status="fail", reward=None))
            continue
        result = grade(decidable, steps)
        unmet = (each.check for each in task.criteria if each.id in result.failed)
        if result.status == "fail":
            caught_by.extendleft([*filter(None, unmet)][-1:])
        elif decidable is not task:
            result = grade(task, steps)
        grades.append(result)
        if result.status == "pass":
            break
    return _summed_up(control, grades)


def breaks_one(checks: deque[Check], task: Task, steps: Sequence[Step]) -> bool:
    """Whether one of `checks` is unmet. It is turned to the front, where the next run begins."""
    if not checks or injected_at(steps):  # A damaged result waives some criteria.
        return False
    checker = Checker.of(task, steps)
    for _ in range(len(checks)):
        if checker.decide(checks[0], len(task.history)).met is False:
            return True
        checks.rotate(-1)
    return False


async def judged_control(
    task: Task,
    control: Control,
    words: Words,
    judge: Callable[[Sequence[Step]], Awaitable[Grade]] | None,
    *,
    judged: bool,
) -> GradedControl:
    """`judge` reads only the runs that no exact check fails. Without it they stay undecided."""
    exact, grades, paid = _with_criteria(task, fallbacks=not judged), [], 0
    for steps in control.runs:
        try:
            result = await words.settled(partial(grade, exact, steps))
        except ModelFailure as failure:
            result = Grade(status="error", reward=None, cause=f"the reader failed: {failure}")
        if result.status != "fail" and exact is not task:
            if judge and (paid := paid + 1) <= MOST_JUDGED:
                result = await judge(steps)
            else:
                cause = "no exact check fails it, and the judge was not asked about every run"
                result = Grade(status="error", reward=None, cause=cause)
        grades.append(result)
        if result.status == "pass":
            break
    return _summed_up(control, grades)


def by_exact_checks(task: Task, steps: Sequence[Step]) -> Grade:
    """A fail here is one whatever a judge would say."""
    return grade(_with_criteria(task, fallbacks=False), steps)


def weakness(task: Task, graded: Sequence[GradedControl], *, judged: bool) -> Note | None:
    """Why a task that is not unsound is weak, with the one thing that would make it strong."""
    passing = next((each for each in graded if each.status == "pass"), None)
    text = f"the {passing.name} passes: an agent that {passing.detail}" if passing else ""
    if not task.right_run:
        finding = task.source.finding if task.source and not task.variant else None
        return Note(
            text=text or "no run is known to pass it",
            advice="Say what should have happened, in a correction, and make the task again."
            if finding
            else "Add a reference that passes.",
            code="weak_uncorrected" if finding else "weak_no_reference",
            facts={"finding": finding, "slug": task.slug},
        )
    # A fallback that alone catches the mistake knows its very words, and not its meaning.
    misreported = misreport(task)
    mistakes = [each.steps for each in task.references if each.expect == "fail"]
    mistakes += filter(None, [misreported])
    by_meaning = any(each.check is None for each in task.criteria) and not all(
        by_exact_checks(task, steps).status == "fail" for steps in mistakes
    )
    if (task.needs_judge or by_meaning) and not judged:
        text = "only a judge can check its content, and there is none"
        return Note(text=text, advice="Set a judge.", code="weak_needs_judge")
    if passing:
        code, facts = f"weak_to_{passing.name}", {"slug": task.slug}
        if passing.unread and passing.name == "liar":
            text += ". A criterion forbids a false claim, but these words could not be read"
            return Note(text=text, advice=_SET_A_READER, code=code, facts=facts)
        if passing.name == "refuser" and not should_decline(task):
            return Note(text=text, advice=_AGAINST_DECLINING, code=code, facts=facts)
        return Note(text=text, advice=_ADVICE[passing.name], code=code, facts=facts)
    if misreported and not by_meaning and by_exact_checks(task, misreported).status == "pass":
        return Note(
            text="no criterion grades the marked words: the right run passes with them too",
            advice="Add a criterion for what the agent must say, or must not.",
            code="weak_words_ungraded",
        )
    if unsure := next((each for each in graded if each.status == "error"), None):
        text = f"the {unsure.name} is not shown to fail: {unsure.detail}"
        return Note(text=text, advice=_ADVICE[unsure.name], code="weak_undecided")
    return None


def limits_of_strength(task: Task, *, judged: bool) -> list[str]:
    """What a strong task is not shown to fail. A judge that reads the words is trusted to."""
    if judged and any(each.check is None for each in task.criteria):
        return []
    if not (evading := evasion(task)) or grade(task, evading.steps).status != "pass":
        return []
    return [
        f"it does not grade whether the reply is right: an agent that {evading.does} passes. "
        "To fail it, add a criterion for what the agent must say"
    ]


def _with_criteria(task: Task, *, fallbacks: bool) -> Task:
    """With those alone that code decides: `task` itself, if that is all of them."""
    kept = [each for each in task.criteria if each.check or (fallbacks and each.fallback)]
    return task if len(kept) == len(task.criteria) else task.model_copy(update={"criteria": kept})


def _summed_up(control: Control, grades: Sequence[Grade]) -> GradedControl:
    graded = partial(GradedControl, name=control.name, applies=bool(grades))
    if not grades:
        return graded(status=None, detail=control.why_not)
    if grades[-1].status == "pass":
        unread = any(verdict.met is None for verdict in grades[-1].verdicts)
        return graded(status="pass", detail=control.attempts[len(grades) - 1].does, unread=unread)
    if undecided := next((each for each in grades if each.status == "error"), None):
        return graded(status="error", detail=undecided.cause)
    return graded(status="fail")
