"""One model call a row. Each row becomes a conversation, and merging joins repeated histories."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mulligan.core.conversation.overlap import step_key
from mulligan.ingest.accounting.leftovers import Audit
from mulligan.ingest.accounting.records import accounted
from mulligan.ingest.envelopes.rows import Envelope, about, conversation_of, with_metadata
from mulligan.ingest.envelopes.shelf import Shelf
from mulligan.ingest.fields import Json, cell, fields_of, first
from mulligan.ingest.messages.bodies import Body, answering, request_of, response_of
from mulligan.ingest.messages.events import Event, Said, steps_of
from mulligan.ingest.reader import Item, alone
from mulligan.records.record import Notice, Record, Unreadable

_WRAPPERS = ("request", "requestbody", "responsescreateparams", "modelinput", "modelrequest")
_BATCH_WRAPPERS = ("body", "params")
_INPUTS = (
    *("messages", "contents", "input", "inputs", "prompt"),
    *("message", "usermessage", "userinput", "question", "query", "kwargs"),
)
_RESPONSES = (
    *("response", "responsebody", "modeloutput", "modelresponse", "output", "outputs", "choices"),
    *("completion", "answer", "reply", "assistantmessage", "agentmessage", "assistantresponse"),
    *("agentresponse", "botresponse", "chunks"),
)
_NEVER_CONTINUED = ("chatcmpl", "msg_")


@dataclass
class _Exchange:
    record: Record
    events: list[Event]
    facts: Envelope
    previous: str | None


class RequestLog:
    name = "request/response log"

    def __init__(self) -> None:
        self._by_response: Shelf[_Exchange] = Shelf()
        self._chained: dict[str, str] = {}
        """The response that each one continues, where the provider kept the history."""
        self._turns: Shelf[_Exchange] = Shelf()

    def accepts(self, value: Any) -> bool:
        row = fields_of(value)
        if any(isinstance(cell(row.get(key)), dict | list) for key in _WRAPPERS):
            return True
        if "customid" in row:
            return not row.keys().isdisjoint((*_BATCH_WRAPPERS, "response", "result"))
        if row.keys().isdisjoint(_RESPONSES):
            return "input" in row and ("previousresponseid" in row or _is_bare_request(row))
        if "messages" in row and first(row, *_RESPONSES) is None:
            return False
        return not row.keys().isdisjoint((*_WRAPPERS, *_BATCH_WRAPPERS, *_INPUTS))

    def read(self, record: Record) -> Iterator[Item]:
        row = fields_of(record.value)
        sent = cell(first(row, *_WRAPPERS, *_BATCH_WRAPPERS, *_INPUTS))
        answered = cell(first(row, *_RESPONSES, *([] if "messages" in row else ["result"])))
        request, response = _request(row, sent), response_of(answered)
        reply = answering(request, response)
        if reply.problems:
            raise Unreadable(reply.problems[0])
        facts = _facts(row, sent, request, reply)
        if answered and response == Body() and not _is_failure(answered):
            facts.gaps = ["truncated"]
            yield Notice(
                f"{record.file}: some responses are in no known format, and were left out."
            )
        place = Record(None, record.file, record.where)
        previous = reply.previous
        exchange = _Exchange(place, _both(request.events, reply.events), facts, previous)
        if previous or (facts.id and isinstance(sent, str)):  # The record is not kept.
            audit = Audit(steps_of(exchange.events), facts.tools).look(record.value, record.where)
            facts.misread = [each for each in audit.leftovers() if each.kind == "call"][:1]
        if previous and previous.startswith("conv"):  # The provider's own conversation.
            facts.id = facts.id or previous
            self._turns.add(facts.id, exchange)
        elif previous:
            key = response.id or f"row {len(self._chained)}"
            self._by_response.add(key, exchange)
            self._chained[key] = previous
        elif facts.id and isinstance(sent, str):  # One turn a row, with no history.
            self._turns.add(facts.id, exchange)
        else:
            if response.id and not response.id.startswith(_NEVER_CONTINUED):
                self._by_response.add(response.id, exchange)
            yield from accounted(conversation_of(exchange.events, facts, record.file), record)

    def finish(self) -> Iterator[Item]:
        for key in self._turns:
            turns = self._turns[key]
            if all(turn.facts.started for turn in turns):
                turns.sort(key=lambda turn: turn.facts.started or 0)
            yield from alone(turns[0].record, "", _joined, turns)
        continued = set(self._chained.values())
        done: set[str] = set()
        # The ends of chains come first. Anything left after them has ids that go round in a ring.
        for key in sorted(self._chained, key=continued.__contains__):
            if key not in done:
                chain = self._chain(key)
                done.update(chain)
                yield from alone(chain[key].record, "", _joined, [*reversed(chain.values())])
        self._turns.clear()
        self._by_response.clear()

    def _chain(self, last: str) -> dict[str, _Exchange]:
        """The exchanges that lead to a response, the latest first."""
        chain: dict[str, _Exchange] = {}
        key: str | None = last
        while key is not None and key in self._by_response and key not in chain:
            chain[key] = self._by_response[key][-1]
            key = chain[key].previous
        if key is not None:
            chain[last].facts.gaps = ["truncated"]
        return chain


def _is_bare_request(row: Json) -> bool:
    return "model" in row and isinstance(cell(row["input"]), str)


def _is_failure(answered: Any) -> bool:
    fields = fields_of(answered)
    return bool(fields.get("error") or fields_of(fields.get("body")).get("error"))


def _request(row: Json, sent: Any) -> Body:
    if sent is None:
        raise Unreadable("it holds a response, but not the request that it answers")
    request = request_of(sent)
    if not (request.events or request.problems):
        raise Unreadable("its request holds no messages")
    beside = request_of({key: row.get(key) for key in ("previousresponseid", "conversation")})
    request.previous = request.previous or beside.previous
    return request


def _facts(row: Json, sent: Any, request: Body, response: Body) -> Envelope:
    inner = fields_of(sent)
    labels = fields_of((fields_of(inner.get("body")) or inner).get("metadata"))
    own = about(with_metadata(labels | row))
    return Envelope(
        instructions=request.instructions or own.instructions or response.instructions,
        tools=request.tools or own.tools or response.tools,
        model=response.model,
        started=own.started or request.time or response.time,
    ).filled_from(own)


def _both(sent: list[Event], answered: list[Event]) -> list[Event]:
    """The request, then what is new in the response, which may repeat some or all of it."""
    said = [event for event in answered if not (isinstance(event, Said) and event.role == "system")]
    if not said:
        return sent
    repeats = isinstance(said[0], Said) and said[0].role == "user"
    ends_with_reply = bool(sent) and isinstance(sent[-1], Said) and sent[-1].role == "agent"
    if repeats or ends_with_reply:
        keys = [step_key(step) for step in steps_of(said)]
        for start in range(len(sent)):
            tail = [step_key(step) for step in steps_of(sent[start:])]
            is_prompt = isinstance(event := sent[start], Said) and event.role == "system"
            if tail and tail == keys[: len(tail)] and not is_prompt:
                return sent[:start] + (said if start else answered)
    return sent + answered


def _joined(exchanges: list[_Exchange]) -> Iterator[Item]:
    facts = exchanges[0].facts
    for later in exchanges[1:]:
        facts = facts.filled_from(later.facts)
        if later.facts.outcome:
            facts.outcome = later.facts.outcome.over(facts.outcome)
        facts.tools = list({tool.name: tool for tool in facts.tools + later.facts.tools}.values())
    events = [event for exchange in exchanges for event in exchange.events]
    return conversation_of(events, facts, exchanges[0].record.file)
