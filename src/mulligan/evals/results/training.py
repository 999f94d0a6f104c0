"""Trials as training examples, in OpenAI's chat form. Held-out tasks are never among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mulligan.core.conversation.transcript import chat_messages
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import digest
from mulligan.core.task import Task
from mulligan.core.trial import Trial
from mulligan.evals.run.folder import RunFolder

REASONS = {
    "held_out": "of held-out tasks",
    "error": "that ended in an error",
    "low_reward": "below --min-reward",
    "other_agent": "of other agents",
}


@dataclass(frozen=True)
class TrainingSet:
    examples: list[dict[str, Any]]
    left_out: dict[str, int]
    """Trials, by the first of `REASONS` that applies."""


def training_set(
    folders: Sequence[Path], *, min_reward: float = 0, agent: str | None = None
) -> TrainingSet:
    distinct = {path.resolve(): RunFolder(path) for path in folders}.values()
    runs = [(folder.load(), {task.slug: task for task in folder.tasks()}) for folder in distinct]
    agents = [name for run, _ in runs for name in run.plan.agents]
    if agent is not None and agent not in agents:
        raise MulliganError(f'there is no agent "{agent}".', advice=suggest(agent, agents))
    # A task that any of the runs holds out is held out of all: it may have moved since.
    held_out = {t.slug for run, _ in runs for t in run.plan.tasks if t.split != "train"}
    examples = []
    left_out = Counter(dict.fromkeys(REASONS, 0))
    for folder, (run, tasks) in zip(distinct, runs, strict=True):
        for trial in run.trials:
            if trial.task in held_out:
                left_out["held_out"] += 1
            elif trial.reward is None:
                left_out["error"] += 1
            elif trial.reward < min_reward:
                left_out["low_reward"] += 1
            elif agent not in (None, trial.agent):
                left_out["other_agent"] += 1
            elif trial.task not in tasks:
                problem = f'it lacks the task "{trial.task}", which the run has trials of.'
                raise MulliganError(problem, where=str(folder.path / "tasks.json"))
            else:
                examples.append(_example(tasks[trial.task], trial))
    return TrainingSet(examples, dict(left_out))


def _example(task: Task, trial: Trial) -> dict[str, Any]:
    messages = chat_messages(trial.steps)  # They begin with the task's history.
    for message in messages[: len(chat_messages(task.history))]:
        if message["role"] == "assistant":
            message["weight"] = 0
    instructions = task.instructions if trial.instructions is None else trial.instructions
    system = [{"role": "system", "content": instructions}] if instructions else []
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in task.tools
    ]
    identity = digest(trial.agent, messages, instructions, trial.reward, size=4)
    return {
        "id": f"{trial.task}-{trial.trial}-{identity}",
        "messages": system + messages,
        "tools": [{"type": "function", "function": function} for function in functions],
        "reward": trial.reward,
        "task": trial.task,
        "task_id": trial.task,  # The name that importers know.
        "agent": trial.agent,
        "trial": trial.trial,
        "unrecorded": trial.unrecorded,
        "accepted": trial.answered["accepted"],
    }
