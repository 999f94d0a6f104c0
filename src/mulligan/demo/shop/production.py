"""The shop in production: its agent answers emails with the real tools, release after release."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from mulligan.core.jsontext import dumps
from mulligan.demo.agents import escalates_every_fee, hasty, over_corrected
from mulligan.demo.instructed import Instructing
from mulligan.demo.instructed import agent as instructed
from mulligan.demo.shop.customers import Thread, add_thread, open_shop
from mulligan.demo.shop.inbox import THREADS
from mulligan.demo.shop.records import INSTRUCTIONS, TOOLS, Record, Shop
from mulligan.files import write_text

Agent = Callable[[list[Record], Instructing], str]


@dataclass
class _LoggingToolbox:
    shop: Shop
    ticket_id: str
    messages: list[Record]
    instructions: str

    def call(self, name: str, arguments: Record) -> Any:
        result = self.shop.call(self.ticket_id, name, arguments)
        call_id = f"call_{len(self.messages)}"
        function = {"name": name, "arguments": dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        self.messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": dumps(result)})
        return result


def serve(agent: Agent, shop: Shop, thread: Thread, instructions: str = INSTRUCTIONS) -> Record:
    """Let `agent` answer one thread, and return the log of it in OpenAI chat form."""
    messages: list[Record] = []
    toolbox = _LoggingToolbox(shop, thread.ticket_id, messages, instructions)
    for email in thread.emails:
        messages.append({"role": "user", "content": email})
        reply = agent(list(messages), toolbox)
        messages.append({"role": "assistant", "content": reply})
    return {
        "id": thread.ticket_id,
        "created": thread.received.isoformat(),
        "model": f"rules/{agent.__name__}",
        "messages": [{"role": "system", "content": instructions}, *messages],
        "tools": TOOLS,
    }


def write_log(path: Path) -> None:
    """Let the first agent serve every thread, and log one a line in `path`."""
    shop, threads = open_shop()
    logs = [serve(escalates_every_fee, shop, thread) for thread in threads]
    write_text(path, "\n".join(map(dumps, logs)))


RELEASES: dict[str, Agent] = {"1.0": escalates_every_fee, "1.1": over_corrected, "1.2": hasty}
ROLLBACK = "1.3"
"""It has 1.1's agent again, and went out without a run."""
FIXED_VERSION = "2.0"
# For each week: its release, and the chance that billing's queue is down for a thread.
_WEEKS = (
    *(("1.0", 0.0), ("1.0", 0.1), ("1.0", 0.1), ("1.1", 0.0), ("1.1", 0.0)),
    *(("1.2", 0.35), ("1.2", 0.5), (ROLLBACK, 0.0)),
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
            log = serve(RELEASES["1.1" if version == ROLLBACK else version], shop, thread)
            served.append(Served(thread, log | {"version": version}))
    return served


def week_of_the_fix(instructions: str) -> list[Served]:
    """The first week's kinds of email again, from new customers, to the agent so instructed."""
    shop, served = Shop(), list[Served]()
    for position, templates in enumerate(THREADS):
        received = _FIRST_MONDAY + timedelta(minutes=173 * position)
        thread = add_thread(shop, _FIRST_NUMBER + position, templates, received)
        log = serve(instructed, shop, thread, instructions)
        served.append(Served(thread, log | {"version": FIXED_VERSION}))
    return served


def write_weeks_log(path: Path, served: list[Served]) -> None:
    write_text(path, "\n".join(dumps(each.log) for each in served))
