"""What the task pages remember of checks and of making, and their messages in a page's words."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from fastapi import Depends

from mulligan.core.task import Task
from mulligan.evals.soundness.check import Soundness, check_task
from mulligan.evals.soundness.checkup import check_tasks
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.edit.editor import version_of
from mulligan.web.site import Here
from mulligan.workspace.background import PATIENCE, Background

_QUICK_TO_CHECK = 50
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


@dataclass(frozen=True)
class Listing:
    tasks: list[Task]
    """Without their bulk."""
    checks: dict[str, Soundness]
    unchecked: int
    """Neither of these two has drafts or retired tasks."""
    problem: str


@dataclass
class Remembered:
    """By slug. An entry holds only for the version of the task that it is about."""

    _checks: dict[str, tuple[str, Soundness]] = field(default_factory=dict)
    _notes: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    _outlines: dict[str, _Outline] = field(default_factory=dict)
    _checking: Background[None] = field(default_factory=Background)

    def listed(self, store: Store) -> Listing:
        """Only tasks that changed are read again, and many are checked in the background."""
        outlines = {}
        for slug, stamp in store.tasks.stamps().items():
            if (outline := self._outlines.get(slug)) and outline.stamp == stamp:
                outlines[slug] = outline
            elif task := store.tasks.find(slug):
                slim = task.model_copy(update={name: [] for name in _BULK})
                outlines[slug] = _Outline(stamp, version_of(task), slim)
        self._outlines = outlines
        in_use = {
            slug: each.version
            for slug, each in outlines.items()
            if not (each.task.draft or each.task.retired)
        }
        problem = ""
        if due := in_use.keys() - self._checked(in_use).keys():
            patience = PATIENCE if len(due) <= _QUICK_TO_CHECK else 0
            problem = self._checking.get(in_use, partial(self._check, store, due), patience).problem
        checks = self._checked(in_use)
        tasks = [each.task for each in outlines.values()]
        return Listing(tasks, checks, len(in_use) - len(checks), problem)

    def _checked(self, versions: dict[str, str]) -> dict[str, Soundness]:
        return {
            slug: known[1]
            for slug, version in versions.items()
            if (known := self._checks.get(slug)) and known[0] == version
        }

    def _check(self, store: Store, slugs: set[str]) -> None:
        for task in filter(None, map(store.tasks.find, slugs)):
            self.soundness(task)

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


def _remembered(site: Here) -> Remembered:
    return site.memory(Remembered)


Memory = Annotated[Remembered, Depends(_remembered)]
