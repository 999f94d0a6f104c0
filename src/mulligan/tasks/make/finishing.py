"""Making several tasks: draft each with a model if there is one, anonymise it, and store it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace

from mulligan.core.task import Task
from mulligan.core.usage import Usage
from mulligan.evals.soundness.check import Soundness, check_task, check_with_judge
from mulligan.models.errors import BudgetSpent
from mulligan.models.hub import Models
from mulligan.models.model import Meter
from mulligan.privacy.anonymiser import anonymise
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.draft.drafter import draft
from mulligan.tasks.make.workshop import Made, Order, Workshop


@dataclass(frozen=True)
class Finish:
    borrow_days: float = 1
    drafter: str | None = None
    anonymised: bool = False
    budget: float | None = None


def anonymised(store: Store, task: Task) -> Task:
    """One workspace gives a person the same stand-in in every task."""
    key = store.bookmarks.setdefault("anonymising key", secrets.token_hex(32))
    return anonymise(task, bytes.fromhex(key))


async def make_tasks(
    store: Store,
    settings: Settings,
    orders: list[Order],
    finish: Finish,
    on_task: Callable[[Made, Soundness], None],
    on_stage: Callable[[str], None] = lambda stage: None,
) -> Usage:
    """Each task is stored as it is done, so a spent budget or a kill loses none."""
    on_stage("Gathering the recorded calls")
    workshop = Workshop(store, settings, orders, finish.borrow_days)
    async with Models(settings, budget=finish.budget) as models:
        drafter = await models.open(finish.drafter, cache=True) if finish.drafter else None
        judge = None
        if drafter and settings.models.judge:
            judge = await models.open(settings.models.judge, cache=True)
        for order in orders:
            made = workshop.make(order)
            task, finding = made.task, made.material.finding
            try:
                if drafter:
                    mode = store.modes.find(finding.mode) if finding else None
                    about = {
                        "reason": finding.reason if finding else "",
                        "note": mode.note if mode else "",
                    }
                    on_stage(f"{finish.drafter} is drafting it and playing a corrected run")
                    task = await draft(task, drafter, judge=judge, **about)
                task = anonymised(store, task) if finish.anonymised else task
                on_stage("Checking it")
                soundness = (
                    await check_with_judge(task, judge, Meter()) if judge else check_task(task)
                )
            except BudgetSpent:
                break
            if order.keeps_earlier:
                store.tasks.replace([(order.instead_of, task)])
            else:
                store.tasks.save(task)
            notes = [note for note in made.notes if not (drafter and note.startswith("--expected"))]
            on_task(replace(made, task=task, notes=notes), soundness)
    return models.usage
