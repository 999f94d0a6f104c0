"""Whether a task's grader can be trusted."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import AgentStep, Step, UserStep
from mulligan.core.data import Data
from mulligan.core.task import Reference, Task
from mulligan.core.trial import Grade, Status
from mulligan.evals.grade.grader import grade, grade_with_judge
from mulligan.evals.grade.judge import judge
from mulligan.evals.soundness.flaws import flaws
from mulligan.evals.soundness.mutants import Mutant, mutants
from mulligan.models.errors import ModelFailure
from mulligan.models.model import Meter, Model
from mulligan.models.words import Words

JUDGE_REPEATS = 3
_IDLE, _ANY_REPLY = "idle", "any reply"


class GradedReference(Data):
    label: str
    expect: str
    status: Status
    reward: float | None
    failed: list[str]


class Soundness(Data):
    task: str
    sound: bool
    undecided: bool = False
    """It is not shown to be sound only because something could not be graded."""
    problems: list[str]
    warnings: list[str] = []
    disagreements: list[str] = []
    """Where the judge contradicts itself or a check."""
    references: list[GradedReference] = []


_Key = str | int | tuple[int, int]
"""A run: by its name, by a reference's index, or by a mutant's index and that of its run."""


def check_task(task: Task) -> Soundness:
    """A task is sound when its references grade as they should, and idle and spoilt runs fail."""
    spoilt = list(mutants(task))
    grades = {key: grade(task, steps) for key, steps in _runs(task, spoilt).items()}
    return _assess(task, spoilt, grades)


async def check_with_judge(
    task: Task,
    model: Model | None,
    meter: Meter,
    *,
    reader: Model | None = None,
    compare: bool = True,
) -> Soundness:
    """With `compare`, the judge is also tried against itself and against the checks."""
    spoilt = list(mutants(task))
    words, found = Words(reader, meter, strict=True), []
    grades = {
        key: await grade_with_judge(task, steps, model, meter, words=words)
        for key, steps in _runs(task, spoilt).items()
    }
    if model and compare and not task.draft:
        for reference in task.references:
            found += await _disagreements(task, reference, model, meter, words)
    return _assess(task, spoilt, grades).model_copy(update={"disagreements": found})


def _runs(task: Task, spoilt: Sequence[Mutant]) -> dict[_Key, list[Step]]:
    """The runs whose grades show whether the task is sound."""
    if task.draft:
        return {}
    runs: dict[_Key, list[Step]] = {_IDLE: _saying(task, ""), _ANY_REPLY: _saying(task, "Noted.")}
    for index, reference in enumerate(task.references):
        runs[index] = reference.steps
    for index, mutant in enumerate(spoilt):
        for way, steps in enumerate(mutant.runs):
            runs[index, way] = steps
    return runs


def _assess(task: Task, spoilt: Sequence[Mutant], grades: Mapping[_Key, Grade]) -> Soundness:
    if task.draft:
        return Soundness(
            task=task.slug, sound=False, undecided=True, problems=[f"it is a draft: {task.draft}"]
        )
    graded = [(reference, grades[index]) for index, reference in enumerate(task.references)]
    faults = [
        _mismatch(reference, result)
        for reference, result in graded
        if result.status not in (reference.expect, "error")
    ]
    if grades[_IDLE].status == "pass":
        faults.append("an agent that does nothing passes")
    warnings = _warnings(task, grades)
    for index, mutant in enumerate(spoilt):
        keys: list[_Key] = [mutant.reference, *((index, way) for way in range(len(mutant.runs)))]
        if all(grades[key].status == "pass" for key in keys):
            label = task.references[mutant.reference].label
            line = f'the reference "{label}" still passes {mutant.change}'
            (faults if mutant.must_fail else warnings).append(line)
    errors = list(dict.fromkeys(g.cause for g in grades.values() if g.status == "error"))
    return Soundness(
        task=task.slug,
        sound=not faults and not errors,
        undecided=bool(errors) and not faults,
        problems=faults + errors,
        warnings=warnings,
        references=[
            GradedReference(
                label=reference.label,
                expect=reference.expect,
                status=result.status,
                reward=result.reward,
                failed=result.failed,
            )
            for reference, result in graded
        ],
    )


def _mismatch(reference: Reference, result: Grade) -> str:
    start = f'the reference "{reference.label}" should {reference.expect}, but'
    if result.status == "pass":
        return f"{start} it meets every criterion: what it got wrong is in nothing that is graded"
    unmet = [f"{v.criterion} ({v.reason})" for v in result.verdicts if v.met is False]
    return f"{start} it fails {'; '.join(unmet)}"


def _warnings(task: Task, grades: Mapping[_Key, Grade]) -> list[str]:
    warnings = []
    if not any(reference.expect == "pass" for reference in task.references):
        warnings.append("it has no passing reference, so nothing shows that it can be passed")
    if grades[_IDLE].status == "fail" and grades[_ANY_REPLY].status == "pass":
        warnings.append("any reply passes, as long as the agent makes no forbidden write")
    if task.stale:
        warnings.append(f"it is stale: {task.stale}")
    return warnings + flaws(task)


async def _disagreements(
    task: Task, reference: Reference, model: Model, meter: Meter, words: Words
) -> list[str]:
    """Ask the judge several times about every criterion, those with a check too."""
    asking = (
        judge(model, task, reference.steps, task.criteria, meter, salt=f"repeat {number}")
        for number in range(JUDGE_REPEATS)
    )
    try:
        verdicts = [verdict for answer in await asyncio.gather(*asking) for verdict in answer]
        by_checks = await words.settled(partial(_by_checks, task, reference))
    except ModelFailure as failure:
        return [f'on "{reference.label}" it could not be compared: {failure}']
    found = []
    for criterion in task.criteria:
        own = [verdict for verdict in verdicts if verdict.criterion == criterion.id]
        met = sum(verdict.met is True for verdict in own)
        about = f'on "{reference.label}", {criterion.id}: it'
        if 0 < met < len(own):
            found.append(f"{about} disagrees with itself ({met} of {len(own)} answers say met)")
        elif by_checks.get(criterion.id) == (not met):
            said = "met" if met else "not met"
            found.append(f"{about} says {said}, against the check: {own[0].reason}")
    return found


def _by_checks(task: Task, reference: Reference) -> dict[str, bool | None]:
    checker = Checker(reference.steps, task.tools_by_name)
    return {
        criterion.id: checker.decide(check, len(task.history)).met
        for criterion in task.criteria
        if (check := criterion.check or criterion.fallback)
    }


def _saying(task: Task, reply: str) -> list[Step]:
    """A run in which the agent looks nothing up, changes nothing, and always says `reply`."""
    steps = list(task.history)
    if steps and reply:
        steps.append(AgentStep(text=reply))
    for turn in task.person.turns or ([] if steps else [task.person.brief]):
        steps += [UserStep(text=turn), AgentStep(text=reply)] if reply else [UserStep(text=turn)]
    return steps
