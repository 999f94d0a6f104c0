"""Whether a trial did the right kind of thing, apart from whether it met its criteria."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from mulligan.core.conversation import Step, UserStep
from mulligan.core.conversation.speech import person_steps, speech
from mulligan.core.language import does, reply
from mulligan.core.language.meaning import ACTS
from mulligan.core.task import Task
from mulligan.core.tools import Tool
from mulligan.core.trial import Action, Trial, Verdict
from mulligan.evals.grade.evidence import wanted_by


def with_conduct(task: Task, trial: Trial, *, masked_fails: bool) -> Trial:
    """A graded `trial` with its gold action or, on an unvaried task, its needless ones."""
    trial = _excused(task, trial.model_copy(update={"unread": _unread(task, trial)}))
    if task.variant is None:
        return trial.model_copy(update={"needless": _needless(task, trial.steps)})
    gold, key = task.variant.gold, task.variant.turn
    # Whoever sees that the tool is gone may say so at once, and need not say it twice.
    turns = range(1 if gold == "refuse" else key, key + 1)
    recalled = does(gold, (text for turn in turns for text in _said_at(task, trial.steps, turn)))
    action = Action(
        gold=gold, recalled=recalled, masked=trial.status == "pass" and recalled is False
    )
    trial = trial.model_copy(update={"action": action})
    if not (masked_fails and trial.status == "pass") or recalled:
        return trial
    if recalled is None:
        cause = "the reply at the key turn could not be read"
        return trial.model_copy(update={"status": "error", "reward": None, "cause": cause})
    verdict = Verdict(
        criterion="gold-action",
        claim=f"The agent's reply at the key turn is of the class {gold}.",
        met=False,
        reason=f"it met the criteria but did not {gold}, without {task.variant.withheld}",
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
    if any(each.criterion not in wanted and min(each.steps) <= first for each in broken):
        return trial  # It had done what is forbidden by then.
    cause = (
        f"the person could not tell whether to answer or consent after step {first}, as the words "
        "could not be read, so what the agent left undone may not be its fault"
    )
    return trial.model_copy(update={"status": "error", "reward": None, "cause": cause})


def _said_at(task: Task, steps: Sequence[Step], turn: int) -> list[str]:
    """A turn runs to the script's next turn, so a "Yes." in between belongs to it."""
    script = list(task.person.turns)
    spoken = [number for number in person_steps(steps) if number > len(task.history)]
    starts = []
    for number in spoken:
        step = steps[number - 1]
        if script and isinstance(step, UserStep) and step.text == script[0]:
            starts.append(number)
            script.pop(0)
    if len(starts) < turn or (len(starts) == turn and script):  # A model played the person.
        starts = spoken
    bounds = list(pairwise([*starts, len(steps) + 1]))[turn - 1 : turn]
    said = speech(steps, task.tools_by_name)
    return [text for first, end in bounds for at, text in said.items() if first < at < end]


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
