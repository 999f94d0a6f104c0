"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from typing import Any

from mulligan.ingest.dialects import events_of
from mulligan.ingest.dialects.common import Json, first, returned
from mulligan.ingest.envelopes.rows import Envelope, conversation_of, fields_of, name_of
from mulligan.ingest.messages.bodies import model_in, model_of
from mulligan.ingest.messages.definitions import definitions_of
from mulligan.ingest.messages.events import Event
from mulligan.ingest.reader import Item
from mulligan.records.record import Notice, Record, Unreadable
from mulligan.records.times import parse_time


class AtifTrajectory:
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
                events += _events(step, number)
        times = (parse_time(step.get("timestamp")) for step in steps)
        facts = Envelope(
            id=name_of(first(trajectory, "session_id", "trajectory_id")),
            tools=definitions_of(agent.get("tooldefinitions")),
            model=model_in(agent) or model_of(steps),
            started=next(filter(None, times), None),
            version=name_of(agent.get("version")) or None,
        )
        if any(_results(step) and not step.get("tool_calls") for step in steps):
            yield Notice(
                f"{record.file}: some observations answer no tool call, and were left out."
            )
        if following := trajectory.get("continued_trajectory_ref"):
            facts.gaps = ["truncated"]
            yield Notice(
                f"{record.file}: the trajectory goes on in {following}, which is not joined."
            )
        yield from conversation_of(events, facts, record.file)


def _results(step: Json) -> list[Json]:
    results = (step.get("observation") or {}).get("results") or []
    return [result for result in results if result.get("content") is not None]


def _events(step: Json, number: int) -> list[Event]:
    calls = step.get("tool_calls")
    message = {"role": step.get("source"), "content": step.get("message"), "tool_calls": calls}
    try:
        events = events_of([message])
    except Unreadable as error:
        raise Unreadable(str(error).replace("message 1", f"step {number}", 1)) from None
    results = _results(step) if calls else []
    return events + [returned(each["content"], each.get("source_call_id")) for each in results]
