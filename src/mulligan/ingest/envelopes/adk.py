"""Sessions of Google's Agent Development Kit."""

from collections.abc import Iterator
from typing import Any

from mulligan.ingest.dialects import events_of
from mulligan.ingest.dialects.common import first, is_set
from mulligan.ingest.envelopes.rows import (
    Envelope,
    cell,
    conversation_of,
    fields_of,
    name_of,
    time_in,
)
from mulligan.ingest.messages.bodies import request_of
from mulligan.ingest.reader import Item
from mulligan.records.record import Record


class AdkSession:
    name = "ADK session"

    def accepts(self, value: Any) -> bool:
        events = cell(fields_of(value).get("events"))
        return isinstance(events, list) and any(map(is_event, events))

    def read(self, record: Record) -> Iterator[Item]:
        session = fields_of(record.value)
        events = cell(session["events"])
        rows = [fields_of(event) for event in events]
        # Only early versions logged their model calls, and with them the prompt and the tools.
        logs = session.get("eventlogs") or [None]
        request = request_of(fields_of(logs[0]).get("modelrequest"))
        facts = Envelope(
            id=name_of(first(session, "id", "sessionid")),
            instructions=request.instructions,
            tools=request.tools,
            model=next(filter(None, (row.get("modelversion") for row in rows)), request.model),
            started=time_in(rows[0]),
        )
        return conversation_of(events_of(messages_of(events)), facts, record.file)


def is_event(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("author"), str)):
        return False
    content = cell(value.get("content"))
    has_parts = isinstance(content, dict) and "parts" in content
    return has_parts or "invocation_id" in value or "invocationId" in value


def messages_of(events: list[Any]) -> list[Any]:
    messages = []
    for event in map(fields_of, events):
        content = fields_of(event.get("content"))
        # A later event has the whole of what the partial ones streamed.
        if is_set(event.get("partial")) or fields_of(event.get("options")).get("partial"):
            continue
        parts = content.get("parts") or []
        by_person = str(event.get("author")).lower() == "user"
        if not by_person and content.get("role") == "user":  # Results, or a note to another agent.
            parts = [part for part in parts if not fields_of(part).get("text")]
        messages.append({"role": "user" if by_person else "model", "content": parts})
    return messages
