"""Checking all the tasks of a benchmark."""

from collections.abc import Sequence

from mulligan.core.task import Task
from mulligan.core.usage import Usage
from mulligan.evals.soundness.check import Soundness, check_task, check_with_judge
from mulligan.evals.soundness.duplicates import across_splits
from mulligan.models.concurrency import each
from mulligan.models.hub import Models
from mulligan.models.model import Meter
from mulligan.settings import Settings

_AT_ONCE = 4


async def check_tasks(
    tasks: Sequence[Task], settings: Settings, judge: str | None, budget: float | None
) -> tuple[list[Soundness], Usage]:
    """Check the tasks that are not retired, each by itself and against the other split."""
    in_use = [task for task in tasks if not task.retired]
    checked, usage = await _check_each(in_use, settings, judge, budget)
    twins = across_splits(in_use)
    return [
        one.model_copy(update={"warnings": one.warnings + twins.get(one.task, [])})
        for one in checked
    ], usage


async def _check_each(
    tasks: Sequence[Task], settings: Settings, judge: str | None, budget: float | None
) -> tuple[list[Soundness], Usage]:
    if not (judge := judge or settings.models.judge):
        return [check_task(task) for task in tasks], Usage()
    unreached = ["the budget was spent before it was checked"]
    checked = {
        task.slug: Soundness(task=task.slug, sound=False, undecided=True, problems=unreached)
        for task in tasks
    }
    async with Models(settings, budget=budget) as models:
        model = await models.open(judge, cache=True)

        async def check(task: Task) -> None:
            checked[task.slug] = await check_with_judge(task, model, Meter())

        await each(tasks, check, _AT_ONCE)
    return list(checked.values()), models.usage
