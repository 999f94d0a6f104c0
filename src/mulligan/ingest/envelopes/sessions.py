"""Sessions in one program's own format: Mulligan's, ADK's, ATIF and Claude Code's."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mulligan.core.conversation import Conversation, Misreading
from mulligan.core.conversation.times import parse_time
from mulligan.core.jsontext import unwrap
from mulligan.core.wording import shorten
from mulligan.ingest.dialects import events_of, is_message
from mulligan.ingest.envelopes.branches import branches, lost_writes
from mulligan.ingest.envelopes.rows import Envelope, conversation_of, time_in
from mulligan.ingest.envelopes.shelf import Gatherer
from mulligan.ingest.fields import Json, cell, fields_of, first, is_set, mapping, name_of, objects
from mulligan.ingest.messages.bodies import model_in, model_of, request_of
from mulligan.ingest.messages.definitions import definitions_of
from mulligan.ingest.messages.events import Event, Requested, Said, returned, role_name
from mulligan.ingest.reader import Item
from mulligan.records.record import Notice, Record, Unreadable

_NESTED = ("steps", "outcome", "tools", "tags", "links", "gaps", "misread")
_NOT_SPEECH = ("isCompactSummary", "isMeta", "isApiErrorMessage")
_FROM_PEOPLE = ("", "human", "channel", "unclassified")
_SPEAKERS = ("user", "assistant")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_INSERTED = re.compile(
    r"<(system-reminder|local-command-\w+|command-message|ide_\w+|bash-std\w+|task-notification)>"
    r".*?</\1>|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)


class ExportedConversation:
    name = "Mulligan export"
    selective = True  # It holds steps, and what was left out of them.

    def accepts(self, value: Any) -> bool:
        if not (isinstance(value, dict) and isinstance(steps := unwrap(value.get("steps")), list)):
            return False
        if not steps:
            return "id" in value and value.keys() <= Conversation.model_fields.keys()
        return any(
            isinstance(step, dict) and "kind" in step and "parts" not in step for step in steps
        )

    def read(self, record: Record) -> Iterator[Conversation]:
        given = {
            key: unwrap(value) if key in _NESTED else value
            for key, value in record.value.items()
            if value is not None  # An empty cell of a table.
        }
        yield Conversation.model_validate({"id": "", "source": record.file} | given)


class AdkSession:
    """Sessions of Google's Agent Development Kit."""

    name = "ADK session"
    selective = True  # Partial and rewound events are no steps.

    def accepts(self, value: Any) -> bool:
        events = cell(fields_of(value).get("events"))
        return isinstance(events, list) and any(map(is_adk_event, events))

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
        kept, annulled = branches(rows, _invocation, _rewound_to)
        facts.misread = lost_writes(adk_messages(annulled)) + unattributed_words(kept)
        return conversation_of(events_of(adk_messages(kept)), facts, record.file)


def is_adk_event(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("author"), str)):
        return False
    content = cell(value.get("content"))
    has_parts = isinstance(content, dict) and "parts" in content
    return has_parts or "invocation_id" in value or "invocationId" in value


def _invocation(event: Json) -> str:
    return name_of(event.get("invocationid"))


def _rewound_to(event: Json) -> str:
    return name_of(fields_of(event.get("actions")).get("rewindbeforeinvocationid"))


def adk_messages(events: list[Any]) -> list[Any]:
    messages = []
    for event in map(fields_of, events):
        content = fields_of(event.get("content"))
        # A later event has the whole of what the partial ones streamed.
        if is_set(event.get("partial")) or fields_of(event.get("options")).get("partial"):
            continue
        parts = content.get("parts") or []
        by_person = role_name(event.get("author")) == "user"
        if not by_person and content.get("role") == "user":  # Results, or a note to another agent.
            parts = [part for part in parts if not fields_of(part).get("text")]
        messages.append({"role": "user" if by_person else "model", "content": parts})
    return messages


def unattributed_words(events: list[Any]) -> list[Misreading]:
    """Words in the person's role are an agent's note only if that agent is seen to speak."""
    sent = [(row.get("author"), fields_of(row.get("content"))) for row in map(fields_of, events)]
    known = {"user", *(role_name(who) for who, content in sent if content.get("role") != "user")}
    return [
        Misreading(kind="message", where=f'an event whose author is "{shorten(str(who), 40)}"')
        for who, content in sent
        if role_name(who) not in known
        and any(fields_of(part).get("text") for part in content.get("parts") or [])
    ][:1]


class AtifTrajectory:
    """The Agent Trajectory Interchange Format."""

    name = "ATIF trajectory"

    def accepts(self, value: Any) -> bool:
        return isinstance(value, dict) and str(value.get("schema_version")).startswith("ATIF")

    def read(self, record: Record) -> Iterator[Item]:
        trajectory, agent = record.value, fields_of(record.value.get("agent"))
        steps = trajectory.get("steps")
        if not (isinstance(steps, list) and all(isinstance(step, dict) for step in steps)):
            raise Unreadable('its "steps" are not a list of objects')
        events: list[Event] = []
        for number, step in enumerate(steps, start=1):
            if number == 1 or step.get("source") != "system":  # A later one is no prompt.
                events += _step_events(step, number)
        times = (parse_time(step.get("timestamp")) for step in steps)
        facts = Envelope(
            id=name_of(first(trajectory, "session_id", "trajectory_id")),
            tools=definitions_of(agent.get("tooldefinitions")),
            model=model_in(agent) or model_of(steps),
            started=next(filter(None, times), None),
            version=name_of(agent.get("version")) or None,
        )
        if any(_observations(step) and not step.get("tool_calls") for step in steps):
            yield Notice(
                f"{record.file}: some observations answer no tool call, and were left out."
            )
        if following := trajectory.get("continued_trajectory_ref"):
            facts.gaps = ["truncated"]
            yield Notice(
                f"{record.file}: the trajectory goes on in {following}, which is not joined."
            )
        yield from conversation_of(events, facts, record.file)


def _observations(step: Json) -> list[Json]:
    results = (step.get("observation") or {}).get("results") or []
    return [result for result in results if result.get("content") is not None]


def _step_events(step: Json, number: int) -> list[Event]:
    calls = step.get("tool_calls")
    message = {"role": step.get("source"), "content": step.get("message"), "tool_calls": calls}
    try:
        events = events_of([message])
    except Unreadable as error:
        raise Unreadable(str(error).replace("message 1", f"step {number}", 1)) from None
    results = _observations(step) if calls else []
    return events + [returned(each["content"], each.get("source_call_id")) for each in results]


class ClaudeCodeLog(Gatherer):
    name = "Claude Code log"
    selective = True  # Its own notes, and branches that were abandoned, are no steps.

    def __init__(self) -> None:
        super().__init__(_read_session)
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
        elif _has_message(row := _as_turn(record.value)):
            yield from self.gather(replace(record, value=row), name_of(row.get("sessionId")))


def _as_turn(row: Json) -> Json:
    """What the person types while the agent works is logged as an attachment."""
    if (role := mapping(row.get("message")).get("role")) in _SPEAKERS and row[
        "type"
    ] not in _SPEAKERS:
        return row | {"type": role}  # A message is no bookkeeping, whatever its row is called.
    queued = mapping(row.get("attachment"))
    if queued.get("type") != "queued_command" or queued.get("commandMode", "prompt") != "prompt":
        return row
    marks = {key: queued[key] for key in ("origin", "isMeta") if key in queued}
    return row | marks | {"type": "user", "message": {"content": queued.get("prompt")}}


def _is_relayed(row: Json) -> bool:
    """Notifications and other agents' messages have the person's role too."""
    return name_of(mapping(row.get("origin")).get("kind")) not in _FROM_PEOPLE


def _fork(record: Record) -> str:
    """After a rewind or an edit, two of the person's turns have the same parent, or none."""
    row = record.value
    if row["type"] != "user" or is_set(row.get("isSidechain")) or "attachment" in row:
        return ""
    content = cell(row["message"])["content"]
    if any(block.get("type") == "tool_result" for block in objects(content)):
        return ""
    return name_of(row["parentUuid"] or "start") if "parentUuid" in row else ""


def _message(row: Json) -> Json:
    return {"role": row["type"], **cell(row["message"])}


def _has_message(row: Any) -> bool:
    return (
        isinstance(row, dict)
        and row.get("type") in _SPEAKERS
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
    once = {name_of(r.value.get("uuid")) or n: r for n, r in enumerate(records)}.values()
    spoken = (
        r
        for r in once
        if not _is_relayed(r.value) and not any(is_set(r.value.get(flag)) for flag in _NOT_SPEECH)
    )
    is_chained = any(r.value.get("parentUuid") for r in once)
    kept, annulled = branches(spoken, _fork, _fork) if is_chained else (list(spoken), [])
    facts.misread = lost_writes([_message(r.value) for r in annulled])
    for record in kept:
        row = record.value
        message = _message(row)
        try:
            found = events_of([message])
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
