"""Whether a task's grader can be trusted."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, wraps
from typing import Concatenate, ParamSpec, get_args

from mulligan.core.checks import Acts, Check, Keeps
from mulligan.core.checks.decision import Checker
from mulligan.core.checks.rule_text import names_in
from mulligan.core.conversation import AgentStep, Step
from mulligan.core.data import Data
from mulligan.core.patterns import SlowPattern
from mulligan.core.progress import Note
from mulligan.core.run import TaskStamp
from mulligan.core.task import Reference, Task
from mulligan.core.trial import Grade, Status
from mulligan.evals.grade.grader import grade, grade_with_judge
from mulligan.evals.grade.judge import judge
from mulligan.evals.soundness.controls import ControlName, controls, each_control, saying
from mulligan.evals.soundness.flaws import flaws, untold_facts
from mulligan.evals.soundness.mutants import Mutant, checks_in, mutants
from mulligan.evals.soundness.strength import (
    MOST_JUDGED,
    GradedControl,
    Strength,
    breaks_one,
    by_exact_checks,
    graded_control,
    judged_control,
    limits_of_strength,
    weakness,
)
from mulligan.models.errors import ModelFailure
from mulligan.models.model import Meter, Model
from mulligan.models.words import Words

P = ParamSpec("P")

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
    strength: Strength | None = None
    """Strong: a reference passes, and every control that applies fails. None if unsound."""
    weakness: Note | None = None
    """Why it is weak, and the one thing that would make it strong."""
    controls: list[GradedControl] = []

    @property
    def unsound(self) -> bool:
        """It is shown to be, and not merely unchecked."""
        return not (self.sound or self.undecided)


_Key = str | int | tuple[int, int]
"""A run: by its name, by a reference's index, or by a mutant's index and that of its run."""


def _unless_slow(
    check: Callable[Concatenate[Task, P], Soundness],
) -> Callable[Concatenate[Task, P], Soundness]:
    """One task's slow pattern must not stop a list or a run of all the others."""

    @wraps(check)
    def checked(task: Task, /, *args: P.args, **kwargs: P.kwargs) -> Soundness:
        try:
            return check(task, *args, **kwargs)
        except SlowPattern as slow:
            return _unchecked(task, slow)

    return checked


def _unchecked(task: Task, slow: SlowPattern) -> Soundness:
    return Soundness(task=task.slug, sound=False, undecided=True, problems=[slow.problem])


@_unless_slow
def check_task(task: Task) -> Soundness:
    """Its soundness and its strength, with no judge."""
    graded = [] if task.draft else [graded_control(task, each) for each in controls(task)]
    return _with_strength(check_soundness(task), task, graded, judged=False)


@_unless_slow
def check_for_free(task: Task, *, judged: bool) -> Soundness:
    """Its soundness, with no call. `judged`: there is a judge, for whom no fallback stands in."""
    if not judged:
        return _check_quickly(task)
    criteria = [each.model_copy(update={"fallback": None}) for each in task.criteria]
    soundness = _check_quickly(task.model_copy(update={"criteria": criteria}))
    if task.draft or not soundness.undecided:
        return soundness
    right = (each for each in task.references if each.expect == "pass")
    graded = ((each, by_exact_checks(task, each.steps)) for each in right)
    faults = [_mismatch(each, result) for each, result in graded if result.status == "fail"]
    return Soundness(task=task.slug, sound=False, problems=faults) if faults else soundness


def _check_quickly(task: Task) -> Soundness:
    """A spoilt run is graded only as far as its first unmet check: there is one for each write."""
    spoilt, grades = list(mutants(task)), {}
    checks = deque(each.check for each in task.criteria if each.check)
    for key, steps in _runs(task, spoilt).items():
        caught = isinstance(key, tuple) and breaks_one(checks, task, steps)
        grades[key] = Grade(status="fail", reward=None) if caught else grade(task, steps)
    return _assess(task, spoilt, grades)


def stamped(task: Task, *, judged: bool) -> TaskStamp:
    """With its strength, where that is known for free. The first control to pass settles it."""
    soundness, strength = check_for_free(task, judged=judged), None
    if soundness.unsound:
        strength = "unsound"
    elif weakness(task, [], judged=judged):
        strength = "weak"
    elif soundness.sound:
        graded = (graded_control(task, each) for each in each_control(task))
        with suppress(SlowPattern):
            strength = "strong" if all(each.status in ("fail", None) for each in graded) else "weak"
    reads_words = bool(task.variant) or any(_reads_words(check) for _, check in checks_in(task))
    return TaskStamp.of(task).model_copy(update={"strength": strength, "reads_words": reads_words})


def _reads_words(check: Check) -> bool:
    return (
        "acts" in names_in(check.require) if isinstance(check, Keeps) else isinstance(check, Acts)
    )


@_unless_slow
def check_soundness(task: Task) -> Soundness:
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
    """With `compare`, also its strength, and the judge against itself and against the checks."""
    try:
        return await _check_with_judge(task, model, meter, reader, compare)
    except SlowPattern as slow:
        return _unchecked(task, slow)


async def _check_with_judge(
    task: Task, model: Model | None, meter: Meter, reader: Model | None, compare: bool
) -> Soundness:
    spoilt = list(mutants(task))
    words, found = Words(reader, meter, strict=True), []
    grades = {
        key: await grade_with_judge(task, steps, model, meter, words=words)
        for key, steps in _runs(task, spoilt).items()
    }
    soundness, graded = _assess(task, spoilt, grades), list[GradedControl]()
    if task.draft or not compare:
        return soundness
    if model:
        for reference in task.references:
            found += await _disagreements(task, reference, model, meter, words)
    ask = partial(grade_with_judge, task, model=model, meter=meter, words=words)
    for control in controls(task):
        # The judge is paid only while its word could still make the task strong.
        in_question = soundness.sound and not weakness(task, graded, judged=True)
        graded.append(
            await judged_control(
                task, control, words, ask if in_question else None, judged=bool(model)
            )
        )
    soundness = soundness.model_copy(update={"disagreements": found})
    return _with_strength(soundness, task, graded, judged=model is not None)


def judge_calls_to_check(task: Task, *, to_be_drafted: bool) -> tuple[int, int]:
    """The least and the most. Drafting may add a reference, and claims that need a judge."""
    least = 0 if task.draft else JUDGE_REPEATS * len(task.references)
    ready = task.model_copy(update={"draft": ""}) if to_be_drafted else task
    runs = len(_runs(ready, list(mutants(ready))))
    compared = JUDGE_REPEATS * (len(task.references) + to_be_drafted)
    return least, runs * (1 + to_be_drafted) + compared + MOST_JUDGED * len(get_args(ControlName))


def _with_strength(
    soundness: Soundness, task: Task, graded: list[GradedControl], *, judged: bool
) -> Soundness:
    soundness = soundness.model_copy(update={"controls": graded})
    lacks_judge = soundness.undecided and task.needs_judge and not (judged or task.draft)
    if not (soundness.sound or lacks_judge):
        return soundness
    note = weakness(task, graded, judged=judged)
    if note:
        return soundness.model_copy(update={"strength": "weak", "weakness": note})
    warnings = [*soundness.warnings, *limits_of_strength(task, judged=judged)]
    return soundness.model_copy(update={"strength": "strong", "warnings": warnings})


def _runs(task: Task, spoilt: Sequence[Mutant]) -> dict[_Key, list[Step]]:
    """The runs whose grades show whether the task is sound."""
    if task.draft:
        return {}
    runs: dict[_Key, list[Step]] = {
        _IDLE: saying(task, []),
        _ANY_REPLY: saying(task, [AgentStep(text="Noted.")]),
    }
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
    # Only a model can play from a brief, and it needs no pattern to tell that it was asked.
    (warnings if task.person.brief else errors).extend(untold_facts(task))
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
    if not task.right_run:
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
    checker = Checker.of(task, reference.steps)
    return {
        criterion.id: checker.decide(check, len(task.history)).met
        for criterion in task.criteria
        if (check := criterion.without_judge)
    }
