"""One message a row: JSON Lines, the items of an array, or a table with role and content."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from mulligan.ingest.dialects import events_and_problems, is_message
from mulligan.ingest.envelopes.rows import (
    ID_KEYS,
    Envelope,
    about,
    conversation_of,
    with_metadata,
    written_time,
)
from mulligan.ingest.envelopes.sessions import adk_messages, is_adk_event, unattributed_words
from mulligan.ingest.envelopes.sheets import TWO_ORDERS, Sheet, is_time
from mulligan.ingest.envelopes.shelf import Gatherer
from mulligan.ingest.fields import Json, cell, fields_of, first, name_of
from mulligan.ingest.messages.bodies import model_of
from mulligan.ingest.messages.events import ROLES, Said, role_name
from mulligan.ingest.reader import Item
from mulligan.records.record import Record, Unreadable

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
_ID_KEYS = (
    *ID_KEYS,
    *("ticketid", "caseid", "interactionid", "conversation", "session", "thread", "chat", "ticket"),
)
_MOST_UNREAD = 1 / 3
"""With more of its rows rejected, it is in another format, and a part would hinder the whole."""
_ROLE_KEYS = ("role", "speaker", "sender")
_TOOL_KEYS = ("toolname", "tool", "toolused", "functionname")
_ARGUMENT_KEYS = (
    *("toolarguments", "toolargs", "toolinput", "toolparameters", "functionarguments"),
    *("functionargs", "arguments", "args", "parameters"),
)
_RESULT_KEYS = ("toolresult", "tooloutput", "toolresponse", "functionresult", "result")
_NO_IDS = frozenset((*_ORDER_KEYS, *_TOOL_KEYS, *_ARGUMENT_KEYS, *_RESULT_KEYS))
_PER_TURN = ("turn", "round", "step", "tool", "model", "invocation", "request", "call", "system")


class MessageRows(Gatherer):
    name = "one message a row"

    def __init__(self) -> None:
        super().__init__(lambda id, records: _read_rows(id, records, self._sheet))
        self._sheet = Sheet()

    def accepts(self, value: Any) -> bool:
        row = fields_of(value)
        if first(row, "messages", "traj", "response") is not None:
            return False
        return is_adk_event(value) or is_message(_message(value, row))

    def read(self, record: Record) -> Iterator[Item]:
        row = fields_of(record.value)
        whole = with_metadata(row)
        id = next(filter(None, (name_of(whole.get(key)) for key in _ID_KEYS)), "")
        in_table = not id and all(isinstance(value, str | None) for value in row.values())
        conversation = self._sheet.conversation_of(
            id, written_time(whole), has_id_cell=in_table and not row.keys().isdisjoint(_ID_KEYS)
        )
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


def _read_rows(conversation: str, records: list[Record], sheet: Sheet) -> Iterator[Item]:
    rows = [(record, with_metadata(fields_of(record.value))) for record in records]
    if not conversation and (column := _unnamed_id([row for _, row in rows])):
        problem = f'its rows seem to be several conversations, told apart by "{column}"'
        yield replace(records[0].rejected(problem), code="unknown_format")
        return
    times = [written_time(row) for _, row in rows]
    order = sheet.order([first(row, *_ORDER_KEYS) for _, row in rows], times)
    if conversation and order is None:
        raise Unreadable(TWO_ORDERS)
    # With no id, rows that are out of order may be of several conversations.
    if order and (conversation or order == sorted(order, reverse=True)):
        rows = [rows[index] for index in order]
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
        message = messages[number - 1]
        role = first(fields_of(message), *_ROLE_KEYS)
        code = "unknown_format" if role and role_name(role) not in ROLES else "unreadable"
        yield replace(places[number - 1].rejected(problem), code=code)
        facts.gaps = ["truncated"]
    facts.model = facts.model or model_of(messages)
    facts.misread = unattributed_words([r.value for r, _ in rows if is_adk_event(r.value)])
    if len(problems) <= _MOST_UNREAD * len(messages):
        yield from conversation_of(events, facts, records[0].file)


def _unnamed_id(rows: list[Json]) -> str | None:
    """A column that parts the rows into runs, most of which have both sides speaking."""
    roles = [ROLES.get(role_name(first(row, *_ROLE_KEYS))) for row in rows]
    for key in (key for key in rows[0] if key not in _NO_IDS and not key.startswith(_PER_TURN)):
        values = [name_of(row.get(key)) for row in rows]
        starts = [
            n for n, value in enumerate(values) if value and (not n or value != values[n - 1])
        ]
        runs = [set(roles[start:end]) for start, end in pairwise([*starts, len(rows)])]
        whole = sum({"user", "agent"} <= run for run in runs)
        if whole > max(1, len(runs) / 2) and not is_time(values[starts[0]]):
            return key
    return None


def _messages(value: Any, row: Json, earlier: list[Any]) -> list[Any]:
    """A row's message, and the call that a table spells out in columns of its own."""
    if is_adk_event(value):
        return adk_messages([value])
    message = _message(value, row)
    tool, arguments = first(row, *_TOOL_KEYS), first(row, *_ARGUMENT_KEYS)
    if not isinstance(tool, str) or row.get("toolcalls"):
        return [message]
    call_id = first(row, "toolcallid", "callid")
    asking = {"role": "assistant", "tool_calls": [{"name": tool, "args": arguments, "id": call_id}]}
    role = ROLES.get(role_name(first(row, *_ROLE_KEYS)))
    result = first(row, *_RESULT_KEYS)
    answer = {"role": "tool", "name": tool, "tool_call_id": call_id, "content": result}
    if role == "agent":  # Words beside a result were written after it.
        return [message, asking] if result is None else [asking, answer, message]
    if role == "user" and result is not None:
        return [message, asking, answer]
    if role != "tool":
        return [message]
    unasked = arguments is not None and asking not in earlier[-20:]
    return [asking] * unasked + [message if result is None else answer]
