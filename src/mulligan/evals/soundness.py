"""Whether a task's grader can be trusted."""

from mulligan.core.conversation import AgentStep, Step, UserStep
from mulligan.core.data import Data
from mulligan.core.task import Reference, Task
from mulligan.core.trial import Grade, Status
from mulligan.evals.grading import grade


class GradedReference(Data):
    label: str
    expect: str
    status: Status
    reward: float | None
    failed: list[str]


class Soundness(Data):
    task: str
    sound: bool
    problems: list[str]
    warnings: list[str]
    references: list[GradedReference]


def check_task(task: Task) -> Soundness:
    """A task is sound when its references grade as they should and doing nothing fails."""
    if task.draft:
        problem = f"it is a draft: {task.draft}"
        return Soundness(
            task=task.slug, sound=False, problems=[problem], warnings=[], references=[]
        )
    graded = [(reference, grade(task, reference.steps)) for reference in task.references]
    problems = [_mismatch(ref, result) for ref, result in graded if result.status != ref.expect]
    idle = grade(task, _only_saying(task, ""))
    if idle.status == "pass":
        problems.append("an agent that does nothing passes")
    elif idle.status == "error":
        problems = [idle.cause]
    return Soundness(
        task=task.slug,
        sound=not problems,
        problems=problems,
        warnings=_warnings(task, idle),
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
    return f"{start} {result.cause or 'it fails ' + '; '.join(unmet)}"


def _warnings(task: Task, idle: Grade) -> list[str]:
    warnings = []
    if not any(reference.expect == "pass" for reference in task.references):
        warnings.append("it has no passing reference, so nothing shows that it can be passed")
    if idle.status == "fail" and grade(task, _only_saying(task, "Noted.")).status == "pass":
        warnings.append("any reply passes, as long as the agent makes no forbidden write")
    return warnings


def _only_saying(task: Task, reply: str) -> list[Step]:
    """A run in which the agent looks nothing up, changes nothing, and always says `reply`."""
    steps: list[Step] = []
    for turn in task.person.turns:
        steps += [UserStep(text=turn), AgentStep(text=reply)] if reply else [UserStep(text=turn)]
    return steps
