"""Which stored tasks go into a benchmark."""

from mulligan.core.errors import MulliganError
from mulligan.core.task import Task
from mulligan.core.wording import listed
from mulligan.store import Store

STATES = ("ready", "draft", "stale", "retired")


def state_of(task: Task) -> str:
    return next((state for state in ("retired", "draft", "stale") if getattr(task, state)), "ready")


def for_export(
    store: Store, split: str | None, *, drafts: bool = False, anonymise: bool = False
) -> tuple[list[Task], list[str]]:
    """The tasks of a benchmark, and the slugs of the drafts that it leaves out."""
    chosen = [task for task in store.tasks if split in (None, task.split)]
    if anonymise:
        from mulligan.tasks.make.maker import anonymised

        chosen = [anonymised(store, task) for task in chosen]
    tasks = [task for task in chosen if drafts or not task.draft]
    left_out = [task.slug for task in chosen if task.draft and not drafts]
    if not tasks:
        raise MulliganError(
            "there are no tasks to export"
            + (f", only drafts: {listed(left_out)}." if left_out else "."),
            advice="See them with `mulligan tasks list`; make one with `mulligan tasks make`.",
        )
    return tasks, left_out
