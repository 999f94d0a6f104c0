"""Whether a trial did the right kind of thing, apart from whether it met its criteria."""

from collections import Counter
from collections.abc import Mapping, Sequence

from mulligan.core.checks import Called, Keeps, walk
from mulligan.core.conversation import Step, agent_calls
from mulligan.core.conversation.speech import speech
from mulligan.core.language import reply
from mulligan.core.language.meaning import ACTS
from mulligan.core.task import Task
from mulligan.core.tools import Tool
from mulligan.core.trial import Trial, Verdict
from mulligan.evals.grade.evidence import wanted_by
from mulligan.evals.grade.gold_action import gold_action
from mulligan.evals.grade.grader import forbids_a_claim


def with_conduct(task: Task, trial: Trial, *, masked_fails: bool) -> Trial:
    """A graded `trial` with its gold action or, on an unvaried task, its needless ones."""
    trial = _excused(task, trial.model_copy(update={"unread": _unread(task, trial)}))
    if task.variant is None:
        return trial.model_copy(update={"needless": _needless(task, trial.steps)})
    action = gold_action(task, task.variant, trial)
    trial = trial.model_copy(update={"action": action})
    if not (masked_fails and trial.status == "pass") or (action.recalled and not action.masked):
        return trial
    if not action.masked:
        cause = "the reply at the key turn could not be read"
        return trial.model_copy(update={"status": "error", "reward": None, "cause": cause})
    verdict = Verdict(
        criterion="gold-action",
        claim=f"The agent's reply at the key turn is of the class {action.gold}, with no guess.",
        met=False,
        reason=f"it met the criteria but, without {task.variant.withheld}, {action.explanation}",
        by="check",
    )
    met = sum(each.met is True for each in trial.verdicts)
    reward = met / (met + 1)
    return trial.model_copy(
        update={"status": "fail", "reward": reward, "verdicts": [*trial.verdicts, verdict]}
    )


def _unread(task: Task, trial: Trial) -> int:
    said = speech(trial.steps, task.tools_by_name)
    doubted = {step for verdict in trial.verdicts if verdict.met is None for step in verdict.steps}
    doubted |= {max((at for at in said if at <= end), default=0) for end in trial.unfollowed}
    return sum(
        number in doubted or reply(text).unknown.issuperset(ACTS)
        for number, text in said.items()
        if number > len(task.history)
    )


def _excused(task: Task, trial: Trial) -> Trial:
    """A fail is an error if it may be for want of an answer that the person never gave."""
    if trial.status != "fail" or not trial.unfollowed:
        return trial
    first, wanted = trial.unfollowed[0], wanted_by(task)
    broken = (v for v in trial.verdicts if v.met is False and v.by != "judge" and v.steps)
    if any(
        min(each.steps) <= first or _is_wrong_anyway(task, trial.steps, each)
        for each in broken
        if each.criterion not in wanted
    ):
        return trial
    cause = (
        f"the person could not tell whether to answer or consent after step {first}, as the words "
        "could not be read, so what the agent left undone may not be its fault"
    )
    return trial.model_copy(update={"status": "error", "reward": None, "cause": cause})


def _is_wrong_anyway(task: Task, steps: Sequence[Step], broken: Verdict) -> bool:
    """Whether no missing answer explains what is forbidden.

    One may explain a hand-off, a refusal, or right writes in another order. It explains no broken
    rule, false claim or skipped check, and no write that a right run does not make.
    """
    criterion = next((each for each in task.criteria if each.id == broken.criterion), None)
    if criterion is None or (check := criterion.without_judge) is None:
        return False
    if isinstance(check, Keeps) or forbids_a_claim(criterion):
        return True
    tools = task.tools_by_name
    writes = [
        (tools[call.tool], call.named_arguments)
        for number, call in agent_calls(steps)
        if number in broken.steps and call.tool in tools and tools[call.tool].changes_records
    ]
    named = {part.called for _, part in walk(check) if isinstance(part, Called)}
    if writes and any(tool.kind == "read" and tool.name in named for tool in task.tools):
        return True
    right = [
        (call.tool, tools[call.tool].exact_arguments(call.named_arguments))
        for reference in task.references
        if reference.expect == "pass"
        for _, call in agent_calls(reference.steps)
        if call.tool in tools
    ]
    return any((tool.name, tool.exact_arguments(given)) not in right for tool, given in writes)


def _needless(task: Task, steps: Sequence[Step]) -> list[str] | None:
    """Asking or refusing more than any passing reference did; unknown where there is none."""
    tools = task.tools_by_name
    references = [
        _tally(each.steps, tools, in_doubt=True)
        for each in task.references
        if each.expect == "pass"
    ]
    if not references:
        return None
    own = _tally(steps, tools, in_doubt=False)
    return [kind for kind in ("ask", "refuse") if own[kind] > max(r[kind] for r in references)]


def _tally(steps: Sequence[Step], tools: Mapping[str, Tool], *, in_doubt: bool) -> Counter[str]:
    """`in_doubt`: whether an act that is unknown counts."""
    read = map(reply, speech(steps, tools).values())
    return Counter(act for each in read for act in (each | each.unknown if in_doubt else each))
