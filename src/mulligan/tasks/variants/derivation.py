"""Deriving variants of a task, whose right kind of reply is known by construction."""

from collections.abc import Collection, Sequence
from functools import partial

from mulligan.core.data import Data
from mulligan.core.task import Task, Variant
from mulligan.evals.benchmark.file import task_problems
from mulligan.evals.soundness.check import check_soundness
from mulligan.models.errors import BudgetSpent, ModelFailure
from mulligan.models.words import Words
from mulligan.store import Store
from mulligan.tasks.variants.parts import Parent
from mulligan.tasks.variants.withheld_fact import without_facts
from mulligan.tasks.variants.withheld_tool import without_tools

_WAYS = {"tool": ("refuse", without_tools), "fact": ("ask", without_facts)}
WITHHOLDABLE = tuple(_WAYS)
_OUTDATED = "its task no longer gives this variant"


class StoredVariant(Variant):
    slug: str


class Varied(Data):
    """What came of one task."""

    task: str
    variants: list[StoredVariant]
    skipped: list[str]
    """Why there are no more."""
    retired: list[str]
    """Its earlier variants that it no longer gives."""
    kept: list[str]
    """Its earlier variants that were left as they are, since a person may have worked on them."""


def vary(task: Task, withhold: Collection[str] = WITHHOLDABLE) -> tuple[list[Task], list[str]]:
    """The variants of `task` that load and are sound, and why there are no more."""
    if obstacle := _obstacle(task):
        return [], [obstacle]
    assert task.right_run
    parent = Parent(task, task.right_run.steps)
    variants: dict[str, Task] = {}
    skipped = []
    for way in withhold:
        for made in _WAYS[way][1](parent):
            if isinstance(made, str):
                skipped.append(made)
            elif problems := list(task_problems(made)) or check_soundness(made).problems:
                skipped.append(f"{made.slug} would not be sound: {problems[0]}")
            else:
                variants.setdefault(made.slug, made)
    return list(variants.values()), list(dict.fromkeys(skipped))


async def vary_stored(
    store: Store, slugs: Sequence[str], withhold: Collection[str], words: Words, *, replace: bool
) -> list[Varied]:
    """Vary the named tasks, or all. Earlier variants give way, unless a person worked on them."""
    stored = {task.slug: task for task in store.tasks}
    named = [store.tasks.get(slug) for slug in dict.fromkeys(slugs)]
    golds = {_WAYS[way][0] for way in withhold}
    results = []
    for task in named or [task for task in stored.values() if not (task.variant or task.retired)]:
        earlier = {
            slug: old
            for slug, old in stored.items()
            if old.variant and old.variant.of == task.slug and old.variant.gold in golds
        }
        try:
            derived, skipped = await words.settled(partial(vary, task, withhold))
        except (ModelFailure, BudgetSpent) as failure:  # Its earlier variants stay as they are.
            derived, skipped, earlier = [], [f"its words could not be read: {failure}"], {}
        varied = Varied(task=task.slug, variants=[], skipped=skipped, retired=[], kept=[])
        for new in derived:
            assert new.variant
            old = earlier.pop(new.slug, None)
            if old is None and new.slug in stored:
                varied.skipped.append(f'another task is named "{new.slug}"')
            elif old and not replace and old.retired not in ("", _OUTDATED):
                varied.skipped.append(f"{old.slug} stays retired: {old.retired}")
            elif old and not (
                replace or old.version() == new.version() or store.tasks.is_as_made(old)
            ):
                varied.kept.append(old.slug)
            else:
                store.tasks.replace([(old, new)], made=True)
                varied.variants.append(StoredVariant(slug=new.slug, **dict(new.variant)))
        for old in (each for each in earlier.values() if not each.retired):
            # Retiring loses no text, but must not make a person's edits pass for Mulligan's.
            outdated = old.model_copy(update={"retired": _OUTDATED})
            store.tasks.replace([(old, outdated)], made=store.tasks.is_as_made(old))
            varied.retired.append(old.slug)
        results.append(varied)
    return results


def _obstacle(task: Task) -> str:
    if task.variant:
        return f"it is itself a variant of {task.variant.of}"
    if not task.runs:
        return "it is a draft" if task.draft else "it is retired"
    if not task.right_run:
        return "it has no passing reference"
    return "" if task.person.turns else "its person has no scripted turn to vary"
