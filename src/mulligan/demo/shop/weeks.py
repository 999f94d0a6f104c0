"""The weeks after the tour's first day, in which one release of the agent follows another."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from mulligan.core.jsontext import dumps
from mulligan.demo.agents import escalates_every_fee, hasty, over_corrected
from mulligan.demo.shop.customers import Thread, add_thread
from mulligan.demo.shop.inbox import THREADS
from mulligan.demo.shop.production import Agent, serve
from mulligan.demo.shop.records import Record, Shop
from mulligan.files import write_text

RELEASES: dict[str, Agent] = {"1.0": escalates_every_fee, "1.1": over_corrected, "1.2": hasty}
# For each week: its release, and the chance that billing's queue is down for a thread.
_WEEKS = (
    *(("1.0", 0.0), ("1.0", 0.1), ("1.0", 0.1), ("1.1", 0.0), ("1.1", 0.0)),
    *(("1.2", 0.2), ("1.2", 0.35), ("1.2", 0.5)),
)
_FIRST_MONDAY = datetime(2026, 3, 23, 9, 30, tzinfo=UTC)
_THREADS_A_WEEK = 30
_FIRST_NUMBER = 300
"""Its ticket comes after the guest's."""


@dataclass(frozen=True)
class Served:
    thread: Thread
    log: Record


def later_weeks() -> list[Served]:
    """Let each week's release answer that week's emails. The same every time."""
    shop, chance, served = Shop(), Random(0), list[Served]()
    for week, (version, outages) in enumerate(_WEEKS):
        for position, templates in enumerate(chance.sample(THREADS, _THREADS_A_WEEK)):
            received = _FIRST_MONDAY + timedelta(weeks=week, minutes=211 * position)
            thread = add_thread(shop, _FIRST_NUMBER + len(served), templates, received)
            shop.queue_is_down = chance.random() < outages
            log = serve(RELEASES[version], shop, thread)
            served.append(Served(thread, log | {"version": version}))
    return served


def write_weeks_log(path: Path, served: list[Served]) -> None:
    write_text(path, "\n".join(dumps(each.log) for each in served))
