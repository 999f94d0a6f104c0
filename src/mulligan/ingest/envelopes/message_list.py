"""A conversation as a list of messages, which tau-bench's results are too."""

from collections.abc import Iterator
from typing import Any

from mulligan.core.conversation import Conversation, Outcome
from mulligan.core.jsontext import digest
from mulligan.ingest.definitions import definitions_of
from mulligan.ingest.dialects import events_of, is_message
from mulligan.ingest.events import instructions_of, steps_of
from mulligan.ingest.records import Record, Unreadable
from mulligan.ingest.times import parse_time


class MessageList:
    name = "message list"

    def accepts(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(map(is_message, value))
        return isinstance(value, dict) and ("messages" in value or "traj" in value)

    def read(self, record: Record) -> Iterator[Conversation]:
        row = {"messages": record.value} if isinstance(record.value, list) else record.value
        yield conversation_of(row, record.file)


def conversation_of(row: dict[str, Any], file: str) -> Conversation:
    events = events_of(row.get("messages", row.get("traj")))
    if not (steps := steps_of(events)):
        raise Unreadable("it holds no words and no calls")
    task = None if row.get("task_id") is None else str(row["task_id"])
    outcome = Outcome(task=task, trial=row.get("trial"), reward=row.get("reward"))
    return Conversation(
        id=str(row.get("conversation_id") or row.get("id") or digest(row, size=6)),
        steps=steps,
        outcome=outcome if outcome != Outcome() else None,
        instructions=instructions_of(events) or row.get("instructions") or "",
        tools=definitions_of(row.get("tools") or row.get("functions")),
        model=row.get("model"),
        started=parse_time(row.get("created")),
        source=file,
    )
