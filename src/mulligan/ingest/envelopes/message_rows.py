"""One message a row: JSON Lines, the items of an array, or a table with role and content."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from mulligan.core.jsontext import as_number
from mulligan.ingest.dialects import events_and_problems, is_message
from mulligan.ingest.envelopes.rows import (
    Envelope,
    about,
    conversation_id,
    conversation_of,
    time_in,
    with_metadata,
)
from mulligan.ingest.envelopes.sessions import adk_messages, is_adk_event
from mulligan.ingest.envelopes.shelf import Gatherer
from mulligan.ingest.fields import Json, cell, fields_of, first
from mulligan.ingest.messages.bodies import model_of
from mulligan.ingest.messages.events import ROLES, Said, role_name
from mulligan.ingest.reader import Item
from mulligan.records.record import Record

_ORDER_KEYS = (
    "messageindex",
    "sequence",
    "seq",
    "position",
    "turnidx",
    "turnindex",
    "turn",
    "index",
)
_ARGUMENT_KEYS = ("toolarguments", "toolargs", "toolinput", "arguments")


class MessageRows(Gatherer):
    name = "one message a row"

    def __init__(self) -> None:
        super().__init__(_read_rows)

    def accepts(self, value: Any) -> bool:
        row = fields_of(value)
        if first(row, "messages", "traj", "response") is not None:
            return False
        return is_adk_event(value) or is_message(_message(value, row))

    def read(self, record: Record) -> Iterator[Item]:
        row = fields_of(record.value)
        conversation = conversation_id(with_metadata(row))
        opens = not conversation and _is_prompt(_message(record.value, row))
        return self.gather(record, conversation, opens=opens)


def _message(value: Any, row: Json) -> Any:
    """The row itself, or the message that it wraps."""
    if is_message(value):
        return value
    return next(filter(is_message, (cell(row.get(key)) for key in ("message", "item"))), value)


def _is_prompt(message: Any) -> bool:
    # pydantic-ai repeats its instructions on every request.
    if not isinstance(message, dict) or message.get("instructions"):
        return False
    events, _ = events_and_problems([message])
    return any(isinstance(event, Said) and event.role == "system" for event in events)


def _read_rows(conversation: str, records: list[Record]) -> Iterator[Item]:
    rows = [(record, with_metadata(fields_of(record.value))) for record in records]
    if conversation:
        rows = _in_order(rows)
    facts = Envelope(id=conversation)
    messages: list[Any] = []
    places: list[Record] = []
    for record, row in rows:
        if facts.tools:
            row = row | {"tools": None}
        own = about(row | {"instructions": None})  # As a message's, they are among its events.
        facts = facts.filled_from(own)
        facts.outcome = own.outcome.over(facts.outcome) if own.outcome else facts.outcome
        found = _messages(record.value, row, messages)
        messages += found
        places += [record] * len(found)
    events, problems = events_and_problems(messages)
    for number, problem in problems.items():
        yield places[number - 1].rejected(problem)
        facts.gaps = ["truncated"]
    facts.model = facts.model or model_of(messages)
    if events or not problems:
        yield from conversation_of(events, facts, records[0].file)


def _in_order(rows: list[tuple[Record, Json]]) -> list[tuple[Record, Json]]:
    """A database's dump may be in any order, so a row's number or time counts if all have one."""
    numbers = [as_number(first(row, *_ORDER_KEYS)) for _, row in rows]
    if None not in numbers and len(set(numbers)) == len(rows):
        return [row for _, row in sorted(zip(numbers, rows, strict=True), key=lambda n: n[0] or 0)]
    times: list[datetime] = [time for _, row in rows if (time := time_in(row))]
    if len(times) < len(rows):
        return rows
    timed = list(zip(times, rows, strict=True))
    newest_first = times[0] > times[-1] and times == sorted(times, reverse=True)
    return [row for _, row in sorted(timed[::-1] if newest_first else timed, key=lambda t: t[0])]


def _messages(value: Any, row: Json, earlier: list[Any]) -> list[Any]:
    """A row's message, and the call that a table spells out in columns of its own."""
    if is_adk_event(value):
        return adk_messages([value])
    message = _message(value, row)
    tool, arguments = first(row, "toolname", "tool"), first(row, *_ARGUMENT_KEYS)
    if not isinstance(tool, str) or row.get("toolcalls"):
        return [message]
    call_id = first(row, "toolcallid", "callid")
    asking = {"role": "assistant", "tool_calls": [{"name": tool, "args": arguments, "id": call_id}]}
    role = ROLES.get(role_name(first(row, "role", "speaker", "sender")))
    result = first(row, "toolresult", "tooloutput", "result")
    answer = {"role": "tool", "name": tool, "tool_call_id": call_id, "content": result}
    if role == "agent":
        return [message, asking] if result is None else [message, asking, answer]
    if role != "tool":
        return [message]
    unasked = arguments is not None and asking not in earlier[-20:]
    return [asking] * unasked + [message if result is None else answer]
