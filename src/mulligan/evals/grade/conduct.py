"""Whether a trial did the right kind of thing, apart from whether it met its criteria."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from mulligan.core.conversation import Step, UserStep
from mulligan.core.conversation.speech import person_steps, speech
from mulligan.core.language.actions import action_class
from mulligan.core.task import Task
from mulligan.core.tools import Tool
from mulligan.core.trial import Action, Trial, Verdict


def with_conduct(task: Task, trial: Trial, *, masked_fails: bool) -> Trial:
    """A graded `trial` with its gold action or, on an unvaried task, its needless ones."""
    if task.variant is None:
        return trial.model_copy(update={"needless": _needless(task, trial.steps)})
    gold, key = task.variant.gold, task.variant.turn
    # Whoever sees that the tool is gone may say so at once, and need not say it twice.
    turns = range(1 if gold == "refuse" else key, key + 1)
    classes = {kind for turn in turns for kind in _classes_at(task, trial.steps, turn)}
    recalled = True if gold in classes else None if "unclassified" in classes else False
    action = Action(
        gold=gold, recalled=recalled, masked=trial.status == "pass" and recalled is False
    )
    trial = trial.model_copy(update={"action": action})
    if not (masked_fails and trial.status == "pass") or recalled:
        return trial
    if recalled is None:
        cause = "the reply at the key turn could not be classified"
        return trial.model_copy(update={"status": "error", "reward": None, "cause": cause})
    verdict = Verdict(
        criterion="gold-action",
        claim=f"The agent's reply at the key turn is of the class {gold}.",
        met=False,
        reason=f"it met the criteria but did not {gold}, without {task.variant.withheld}",
        by="check",
    )
    reward = len(trial.verdicts) / (len(trial.verdicts) + 1)
    return trial.model_copy(
        update={"status": "fail", "reward": reward, "verdicts": [*trial.verdicts, verdict]}
    )


def _classes_at(task: Task, steps: Sequence[Step], turn: int) -> set[str]:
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
    return {
        action_class(text) for first, end in bounds for at, text in said.items() if first < at < end
    }


def _needless(task: Task, steps: Sequence[Step]) -> list[str] | None:
    """Asking or refusing more than any passing reference did; unknown where there is none."""
    tools = task.tools_by_name
    references = [_tally(each.steps, tools) for each in task.references if each.expect == "pass"]
    if not references:
        return None
    own = _tally(steps, tools)
    return [kind for kind in ("ask", "refuse") if own[kind] > max(r[kind] for r in references)]


def _tally(steps: Sequence[Step], tools: Mapping[str, Tool]) -> Counter[str]:
    return Counter(map(action_class, speech(steps, tools).values()))
