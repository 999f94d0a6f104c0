"""Deriving variants of a task, whose right kind of reply is known by construction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from mulligan.core.task import Task
from mulligan.evals.benchmark.file import task_problems
from mulligan.evals.soundness.check import check_task
from mulligan.store import Store
from mulligan.tasks.variants.parts import Parent
from mulligan.tasks.variants.withheld_fact import without_facts
from mulligan.tasks.variants.withheld_tool import without_tools

_WAYS = {"tool": ("refuse", without_tools), "fact": ("ask", without_facts)}
WITHHOLDABLE = tuple(_WAYS)
_OUTDATED = "its task no longer gives this variant"


@dataclass
class Varied:
    """What came of one task."""

    task: str
    variants: list[Task] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Why there are no more."""
    retired: list[str] = field(default_factory=list)
    """Its earlier variants that it no longer gives."""


def vary(task: Task, withhold: Collection[str] = WITHHOLDABLE) -> Varied:
    """The variants of `task` that load and are sound."""
    varied = Varied(task.slug)
    if obstacle := _obstacle(task):
        varied.skipped.append(obstacle)
        return varied
    parent = Parent(task, next(each for each in task.references if each.expect == "pass").steps)
    for way in withhold:
        for made in _WAYS[way][1](parent):
            if isinstance(made, str):
                varied.skipped.append(made)
            elif problems := list(task_problems(made)) or check_task(made).problems:
                varied.skipped.append(f"{made.slug} would not be sound: {problems[0]}")
            elif all(made.slug != other.slug for other in varied.variants):
                varied.variants.append(made)
    varied.skipped = list(dict.fromkeys(varied.skipped))
    return varied


def vary_stored(
    store: Store, slugs: Sequence[str], withhold: Collection[str] = WITHHOLDABLE
) -> list[Varied]:
    """Vary the named tasks, or all, and store the variants in place of earlier ones."""
    stored = {task.slug: task for task in store.tasks}
    named = [store.tasks.get(slug) for slug in dict.fromkeys(slugs)]
    tasks = named or [task for task in stored.values() if not (task.variant or task.retired)]
    golds = {_WAYS[way][0] for way in withhold}
    results = [vary(task, withhold) for task in tasks]
    changes: list[tuple[Task | None, Task]] = []
    for varied in results:
        earlier = {
            slug: task
            for slug, task in stored.items()
            if task.variant and task.variant.of == varied.task and task.variant.gold in golds
        }
        derived, varied.variants = varied.variants, []
        for new in derived:
            old = earlier.pop(new.slug, None)
            if old is None and new.slug in stored:
                varied.skipped.append(f'another task is named "{new.slug}"')
            elif old and old.retired not in ("", _OUTDATED):
                varied.skipped.append(f"{old.slug} stays retired: {old.retired}")
            else:
                varied.variants.append(new)
                changes.append((old, new))
        for old in earlier.values():
            if not old.retired:
                varied.retired.append(old.slug)
                changes.append((old, old.model_copy(update={"retired": _OUTDATED})))
    store.tasks.replace(changes)
    return results


def _obstacle(task: Task) -> str:
    if task.variant:
        return f"it is itself a variant of {task.variant.of}"
    if task.draft or task.retired:
        return "it is a draft" if task.draft else "it is retired"
    if not any(reference.expect == "pass" for reference in task.references):
        return "it has no passing reference"
    return "" if task.person.turns else "its person has no scripted turn to vary"
