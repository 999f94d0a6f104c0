"""What the task pages remember of checks and of making, and their messages in a page's words."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from mulligan.core.task import Task
from mulligan.evals.checkup import check_tasks
from mulligan.evals.soundness import Soundness, check_task
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.editing import version_of

_BULK = ("tools", "recording", "history", "references")
_PAGE_WORDS = {
    "mark a step with `findings add`, give": "mark the wrong step in the conversation, give",
    "give --like with a conversation that did it right, or --expected and a judge": (
        "add one below, or make the task again with a conversation that did it right"
    ),
    "--expected is kept with the task but is not graded, as no judge is set": (
        "what the agent should have done is kept with the task but is not graded, as no judge is "
        "set. To have it checked, add it as a criterion"
    ),
    "an agent that does nothing passes": (
        "an agent that does nothing passes. Add a criterion for something that it must do or say"
    ),
    "; --finding picks another": "",
    ", given as --like,": ", given as the one that did it right,",
    "--like must name another conversation": "name another conversation",
}


def in_page_words(message: str) -> str:
    """A message as a sentence, without the command line's flags."""
    for flags, words in _PAGE_WORDS.items():
        message = message.replace(flags, words)
    first = message.split(" ", 1)[0]
    message = message[:1].upper() + message[1:] if first.isalpha() else message
    return message if message.endswith((".", "?")) else f"{message}."


@dataclass(frozen=True)
class _Outline:
    stamp: bytes
    version: str
    task: Task


@dataclass
class Remembered:
    """By slug. An entry holds only for the version of the task that it is about."""

    _checks: dict[str, tuple[str, Soundness]] = field(default_factory=dict)
    _notes: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    _outlines: dict[str, _Outline] = field(default_factory=dict)

    def listed(self, store: Store) -> list[tuple[Task, Soundness]]:
        """Each task without its bulk, and its check. Only those that changed are read again."""
        rows = []
        for slug, stamp in store.tasks.stamps().items():
            outline, known = self._outlines.get(slug), self._checks.get(slug)
            if outline and known and (outline.stamp, outline.version) == (stamp, known[0]):
                rows.append((outline.task, known[1]))
            elif task := store.tasks.find(slug):
                slim = task.model_copy(update={name: [] for name in _BULK})
                self._outlines[slug] = _Outline(stamp, version_of(task), slim)
                rows.append((slim, self.soundness(task)))
        return rows

    def soundness(self, task: Task) -> Soundness:
        """The latest check of this very task; else one without a judge, which is free."""
        version = version_of(task)
        if (known := self._checks.get(task.slug)) is None or known[0] != version:
            known = self._checks[task.slug] = version, check_task(task)
        return known[1]

    def notes(self, task: Task) -> list[str]:
        version, notes = self._notes.get(task.slug, ("", []))
        return notes if notes and version == version_of(task) else []

    def made(self, task: Task, soundness: Soundness, notes: list[str]) -> None:
        self._checks[task.slug] = version_of(task), soundness
        self._notes[task.slug] = version_of(task), notes

    def check(self, tasks: list[Task], settings: Settings) -> list[Soundness]:
        """Check as `evals check` does, with the judge if one is set."""
        checked, _ = asyncio.run(check_tasks(tasks, settings, None, None))
        versions = {task.slug: version_of(task) for task in tasks}
        self._checks |= {each.task: (versions[each.task], each) for each in checked}
        return checked


async def _remembered(request: Request) -> Remembered:
    state = request.app.state
    if not hasattr(state, "task_checks"):
        state.task_checks = Remembered()
    remembered: Remembered = state.task_checks
    return remembered


Memory = Annotated[Remembered, Depends(_remembered)]
