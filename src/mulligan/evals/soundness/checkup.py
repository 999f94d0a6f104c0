"""Checking all the tasks of a benchmark, and which held-out ones training has already seen."""

import re
from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import pairwise

from mulligan.core.conversation import UserStep
from mulligan.core.data import Data
from mulligan.core.task import Task
from mulligan.core.usage import Usage
from mulligan.core.wording import some
from mulligan.evals.soundness.check import Soundness, check_task, check_with_judge
from mulligan.models.concurrency import each
from mulligan.models.hub import Models
from mulligan.models.model import Meter
from mulligan.settings import Settings

_ALIKE = 0.8
_FEWEST_PAIRS = 4
"""Shorter scripts, such as a greeting, are alike by chance."""
_NAMED = 3
_AT_ONCE = 4


class Checkup(Data):
    """True when every task is sound, so that `assert mulligan.check(…)` is a test."""

    tasks: list[Soundness]
    usage: Usage

    @property
    def exit_code(self) -> int:
        """0 all sound, 1 one is not, 3 one could not be checked."""
        if any(task.unsound for task in self.tasks):
            return 1
        return 0 if all(task.sound for task in self.tasks) else 3

    def __bool__(self) -> bool:
        return self.exit_code == 0


def across_splits(tasks: Sequence[Task]) -> dict[str, list[str]]:
    """Warnings by slug, for the tasks on both sides."""
    marks = [(task, _sources(task), _word_pairs(task)) for task in tasks]
    train = [mark for mark in marks if mark[0].split == "train"]
    twins: dict[tuple[str, str], list[str]] = defaultdict(list)
    for task, sources, pairs in (mark for mark in marks if mark[0].split != "train"):
        for other, their_sources, their_pairs in train:
            if not sources.isdisjoint(their_sources):
                how = "it is made from the same conversation as"
            elif len(pairs) >= _FEWEST_PAIRS and likeness(pairs, their_pairs) >= _ALIKE:
                how = "it is a near-duplicate of"
            else:
                continue
            twins[task.slug, how].append(other.slug)
            twins[other.slug, how].append(task.slug)
    warnings: dict[str, list[str]] = defaultdict(list)
    for (slug, how), others in twins.items():
        warnings[slug].append(f"{how} {some(others, _NAMED)}, in the other split")
    return dict(warnings)


def likeness(a: Set[object], b: Set[object]) -> float:
    """The share of all their members that two sets have in common."""
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0


def _sources(task: Task) -> set[str]:
    """Borrowed lookups aside: they hold no answer."""
    return set(filter(None, [task.source.conversation, task.source.like])) if task.source else set()


def _word_pairs(task: Task) -> set[tuple[str, str]]:
    said = [step.words for step in task.history if isinstance(step, UserStep)] + task.person.turns
    return set(pairwise(re.findall(r"\w+", " ".join(said or [task.person.brief]).casefold())))


async def check_tasks(
    tasks: Sequence[Task],
    settings: Settings,
    judge: str | None,
    budget: float | None,
    reader: str | None = None,
) -> tuple[list[Soundness], Usage]:
    """Check the tasks that are not retired, each by itself and against the other split."""
    in_use = [task for task in tasks if not task.retired]
    checked, usage = await _check_each(in_use, settings, judge, budget, reader)
    twins = across_splits(in_use)
    return [
        one.model_copy(update={"warnings": one.warnings + twins.get(one.task, [])})
        for one in checked
    ], usage


async def _check_each(
    tasks: Sequence[Task],
    settings: Settings,
    judge: str | None,
    budget: float | None,
    reader: str | None,
) -> tuple[list[Soundness], Usage]:
    judge, reader = judge or settings.models.judge, reader or settings.models.reader
    if not (judge or reader):
        return [check_task(task) for task in tasks], Usage()
    unreached = ["the budget was spent before it was checked"]
    checked = {
        task.slug: Soundness(task=task.slug, sound=False, undecided=True, problems=unreached)
        for task in tasks
    }
    async with Models(settings, budget=budget) as models:
        model, reading = [
            await models.open(name, cache=True) if name else None for name in (judge, reader)
        ]

        async def check(task: Task) -> None:
            checked[task.slug] = await check_with_judge(task, model, Meter(), reader=reading)

        await each(tasks, check, _AT_ONCE)
    return list(checked.values()), models.usage
