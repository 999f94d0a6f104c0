"""Finishing a task with a model: its person, its criteria and a corrected reference."""

from functools import partial

from mulligan.core.conversation import CallStep
from mulligan.core.conversation.transcript import quoted
from mulligan.core.jsontext import dumps
from mulligan.core.task import Reference, Task
from mulligan.core.tools.identifiers import identifiers
from mulligan.core.wording import counted, listed, shorten
from mulligan.evals.agents.model import ModelAgent
from mulligan.evals.replay.environment import Recording
from mulligan.evals.run.trial_loop import Harness
from mulligan.evals.soundness.check import Soundness, check_with_judge
from mulligan.models.errors import ModelFailure
from mulligan.models.model import Meter, Model
from mulligan.settings import Limits
from mulligan.tasks.draft.proposal import Rejection, propose

ROUNDS = 3
"""The first attempt and its repairs."""
LABEL = "corrected (model-written)"


async def draft(
    task: Task,
    model: Model,
    *,
    reason: str,
    note: str,
    judge: Model | None,
    reader: Model | None = None,
) -> Task:
    """A sound task, or a draft that says why it is not one. Raises `BudgetSpent`."""
    if not (task.person.turns or task.history):
        return task  # It is a draft already, and a model would have to invent its person.
    decidable = [each for each in task.criteria if judge or each.check or each.fallback]
    base = task.model_copy(update={"criteria": decidable})
    about, meter = {"finding": reason, "company_note": note}, Meter()
    check = partial(check_with_judge, model=judge, meter=meter, reader=reader, compare=False)
    rejected: list[Rejection] = []
    unsound: list[tuple[Task, Soundness]] = []
    try:
        for _ in range(ROUNDS):
            proposal = await propose(base, model, meter, about, rejected)
            drafted, problems = await _corrected(
                proposal.applied(base), model, proposal.advice, reader
            )
            if not problems:
                soundness = await check(drafted)
                if soundness.sound:
                    return drafted
                if soundness.undecided:
                    return _as_draft(drafted, "it could not be checked", soundness.problems)
                unsound.append((drafted, soundness))
                problems = soundness.problems + soundness.warnings
            rejected.append(Rejection(proposal, drafted, problems))
    except ModelFailure as failure:
        return _as_draft(task, "the model could not draft it", [str(failure)])
    for drafted, soundness in reversed(unsound):
        relaxed = _without_obstacles(drafted, base, soundness)
        if relaxed != drafted and (await check(relaxed)).sound:
            return relaxed
    last = rejected[-1]
    return _as_draft(last.task, f"it is unsound after {counted(ROUNDS, 'attempt')}", last.problems)


async def _corrected(
    task: Task, model: Model, advice: str, reader: Model | None
) -> tuple[Task, list[str]]:
    """`task` with a passing reference, played as a trial; and what was wrong with the playing."""
    if any(reference.expect == "pass" for reference in task.references):
        return task, []  # A run that really happened shows more than a written one.
    instructions = f"{task.instructions}\n\nAdvice for this conversation: {quoted(advice)}".lstrip()
    harness = Harness(Limits(), reader=reader, instructions=instructions)
    trial = await harness.play(task, Recording(task), ModelAgent(model.name, model), 1)
    if trial.broke == "harness":
        raise ModelFailure(trial.cause)
    if trial.broke == "agent":
        return task, [f"the corrected run did not finish: {trial.cause}"]
    reference = Reference(label=LABEL, expect="pass", steps=trial.steps)
    played = task.model_copy(update={"references": [*task.references, reference]})
    return played, _guesses(task, reference)


def _guesses(task: Task, reference: Reference) -> list[str]:
    """Writes to records that the agent had not been shown: the environment accepts any write."""
    tools, found = task.tools_by_name, []
    seen = dumps([task.instructions, [tool.model_dump() for tool in task.tools]]).casefold()
    for number, step in enumerate(reference.steps, start=1):
        if isinstance(step, CallStep):
            tool = tools.get(step.tool)
            if number > len(task.history) and tool and tool.kind == "write" and not step.error:
                named = identifiers(tool.exact_arguments(step.named_arguments))
                if unseen := sorted(name for name in named if name.casefold() not in seen):
                    found.append(f"the corrected run made up {listed(unseen)} at step {number}")
            seen += dumps(step.result).casefold()
        elif step.kind == "user":
            seen += step.text.casefold()
    return found


def _without_obstacles(drafted: Task, base: Task, soundness: Soundness) -> Task:
    """`drafted` without the model-free criteria that its passing references fail."""
    failed = {id for run in soundness.references if run.expect == "pass" for id in run.failed}
    kept = [c for c in drafted.criteria if not (c.id in failed and c in base.criteria)]
    return drafted.model_copy(update={"criteria": kept})


def _as_draft(task: Task, why: str, problems: list[str]) -> Task:
    return task.model_copy(update={"draft": f"{why}: {shorten('; '.join(problems), 600)}"})
