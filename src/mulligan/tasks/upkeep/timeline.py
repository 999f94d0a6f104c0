"""Which conversations are newer than a task, and which of them are its agent's."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from mulligan.core.conversation import Conversation, agent_calls
from mulligan.core.jsontext import dumps
from mulligan.core.task import Task
from mulligan.core.tools import ToolDefinition
from mulligan.core.tools.identifiers import name_words
from mulligan.tasks.upkeep.templates import text_likeness

RECENT = 20
"""What none of an agent's latest this many conversations has is gone."""


@dataclass(frozen=True, eq=False)
class Seen:
    """A conversation without its steps."""

    id: str
    position: int
    started: datetime | None
    instructions: str
    declared: dict[str, ToolDefinition]
    tried: frozenset[str]
    called: frozenset[str]
    """The tools that answered without an error."""


class Timeline:
    def __init__(self, conversations: Iterable[Conversation]) -> None:
        self._by_id: dict[str, Seen] = {}
        toolsets: dict[str, dict[str, ToolDefinition]] = {}
        order, latest = {}, datetime.min.replace(tzinfo=UTC)
        for position, each in enumerate(conversations):
            declared = toolsets.setdefault(dumps(each.tools), {t.name: t for t in each.tools})
            called = frozenset(call.tool for _, call in agent_calls(each.steps) if not call.error)
            started = each.started and _aware(each.started)
            tried = frozenset(call.tool for _, call in agent_calls(each.steps))
            instructions = sys.intern(each.instructions)
            seen = Seen(each.id, position, started, instructions, declared, tried, called)
            self._by_id[each.id] = seen
            latest = max(latest, started or latest)
            order[seen] = started or latest, position
        self._ordered = sorted(order, key=order.__getitem__)

    def places(self, task: Task) -> bool:
        """Whether anything tells when the task took place."""
        return bool(self._source(task) or _time_of(task))

    def newer(self, task: Task) -> list[Seen]:
        """The later conversations of the task's agent, oldest first."""
        source = self._source(task)
        time = source.started if source else _time_of(task)

        def is_later(seen: Seen) -> bool:
            if time and seen.started and time != seen.started:
                return seen.started > time
            return source is not None and seen.position > source.position

        agent = _Agent(task)
        return [seen for seen in self._ordered if is_later(seen) and agent.had(seen)]

    def _source(self, task: Task) -> Seen | None:
        return self._by_id.get(task.source.conversation) if task.source else None


def superseded(still_there: Sequence[bool]) -> bool:
    """Whether something gave way, oldest first. What comes and goes is in use side by side."""
    if not still_there or still_there[-1]:
        return False
    since = still_there[still_there.index(False) :]
    return not any(since[-RECENT:])


def bare_name(name: str) -> frozenset[str]:
    """A tool's name whatever its spelling, word order, server prefix and version."""
    words = name_words(name.replace("__", ".").rpartition(".")[2])
    return frozenset(word for word in words if word != "v" and not word.isdigit())


class _Agent:
    """Logs do not name the agent, so it is known by its instructions and tools."""

    def __init__(self, task: Task) -> None:
        self._instructions = task.instructions
        self._count = len(task.tools)
        self._names = {bare_name(tool.name) for tool in task.tools}
        self._descriptions = {tool.description for tool in task.tools} - {""}
        used = {entry.tool for entry in task.recording}
        self._writes = {tool.name for tool in task.tools if tool.changes_records} & used
        self._known: dict[tuple[str, int, frozenset[str]], bool] = {}

    def had(self, seen: Seen) -> bool:
        key = seen.instructions, id(seen.declared), frozenset() if seen.declared else seen.called
        if key not in self._known:
            self._known[key] = self._decide(seen)
        return self._known[key]

    def _decide(self, seen: Seen) -> bool:
        alike = text_likeness(self._instructions, seen.instructions)
        # Many agents share a one-line prompt; few share a page.
        if alike >= 0.8 and len(self._instructions) > 200:
            return True
        if seen.declared:
            shared = sum(
                bare_name(name) in self._names or tool.description in self._descriptions
                for name, tool in seen.declared.items()
            )
            overlap = shared / max(self._count, len(seen.declared))
            return overlap >= (0.25 if alike >= 0.8 else 0.5 if alike >= 0.4 else 0.8)
        if alike == 1 and self._instructions:
            return True
        if not seen.called:
            return False
        overlap = sum(bare_name(name) in self._names for name in seen.called) / len(seen.called)
        return overlap >= 0.5 if alike >= 0.5 else overlap == 1 and bool(self._writes & seen.called)


def _time_of(task: Task) -> datetime | None:
    try:
        return _aware(datetime.fromisoformat(task.now or ""))
    except ValueError:
        return None


def _aware(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)
