"""Claude Code's session logs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mulligan.ingest.dialects import events_of, is_message
from mulligan.ingest.dialects.common import is_set
from mulligan.ingest.envelopes.rows import (
    Envelope,
    cell,
    conversation_of,
    fields_of,
    name_of,
    time_in,
)
from mulligan.ingest.envelopes.shelf import Gatherer
from mulligan.ingest.messages.events import Event, Requested, Said
from mulligan.ingest.reader import Item
from mulligan.records.record import Notice, Record, Unreadable

_NOT_SPEECH = ("isCompactSummary", "isMeta", "isApiErrorMessage")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_INSERTED = re.compile(
    r"<(system-reminder|local-command-\w+|command-message|ide_\w+|bash-std\w+|task-notification)>"
    r".*?</\1>|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)


class ClaudeCodeLog:
    name = "Claude Code log"

    def __init__(self) -> None:
        self._gatherer = Gatherer(_read_session)
        self._is_log = False

    def accepts(self, value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        if isinstance(value.get("loglines"), list):
            return True
        if not isinstance(value.get("type"), str) or "role" in value:
            return False
        if _has_message(value):
            return "uuid" in value or "sessionId" in value
        # Summaries, snapshots and the like, of which each release adds some.
        if "parentUuid" in value or "leafUuid" in value or value["type"] in _BOOKKEEPING:
            return True
        return "sessionId" in value and (self._is_log or len(value) <= 3) and not is_message(value)

    def read(self, record: Record) -> Iterator[Item]:
        self._is_log = True
        if "loglines" in record.value:
            rows = list(filter(_has_message, record.value["loglines"]))
            session = next((name_of(row["sessionId"]) for row in rows if row.get("sessionId")), "")
            if not rows:
                raise Unreadable("it holds no messages")
            yield from _read_session(session, [replace(record, value=row) for row in rows])
        elif _has_message(record.value):
            yield from self._gatherer.add(record, name_of(record.value.get("sessionId")))

    def finish(self) -> Iterator[Item]:
        return self._gatherer.finish()


def _has_message(row: Any) -> bool:
    return (
        isinstance(row, dict)
        and row.get("type") in ("user", "assistant")
        and isinstance(message := cell(row.get("message")), dict)
        and "content" in message
    )


def _read_session(session: str, records: list[Record]) -> Iterator[Item]:
    file = records[0].file
    if all(is_set(record.value.get("isSidechain")) for record in records):
        yield Notice(f"{file}: it is a sub-agent's log, not a conversation, so it was passed over.")
        return
    facts = Envelope(id=session, started=time_in(fields_of(records[0].value)))
    events: list[Event] = []
    # A resumed session writes its earlier rows again.
    for record in {name_of(r.value.get("uuid")) or n: r for n, r in enumerate(records)}.values():
        row = record.value
        if any(is_set(row.get(flag)) for flag in _NOT_SPEECH):
            continue
        message = cell(row["message"])
        try:
            found = events_of([{"role": row["type"]} | message])
        except Unreadable as error:
            yield record.rejected(str(error).removeprefix("message 1: "))
            facts.gaps = ["truncated"]
            continue
        if is_set(row.get("isSidechain")):
            events += _inner_workings(found)
            continue
        events += map(_without_insertions, found)
        facts.version = facts.version or name_of(row.get("version")) or None
        if (model := name_of(message.get("model"))) and model != "<synthetic>":
            facts.model = facts.model or model
    yield from conversation_of(events, facts, file)


def _inner_workings(events: list[Event]) -> list[Event]:
    return [
        replace(event, by="sub-agent") if isinstance(event, Requested) else event
        for event in events
        if not isinstance(event, Said)
    ]


def _without_insertions(event: Event) -> Event:
    if isinstance(event, Said) and event.role == "user" and _INSERTED.search(event.text):
        return Said("user", _INSERTED.sub("", event.text).strip())
    return event
