"""Filling a span with what went in and what came out."""

import re
from collections.abc import Iterable
from typing import Any

from mulligan.core.conversation import Gap
from mulligan.core.jsontext import as_text, unwrap
from mulligan.ingest.fields import has, mapping
from mulligan.ingest.messages.bodies import JSON_START, Body, answering, request_of, response_of
from mulligan.ingest.messages.events import Event, Requested, Said, instructions_of
from mulligan.ingest.traces import react
from mulligan.ingest.traces.spans import Span
from mulligan.ingest.traces.wrappers import call_result

_BODY_FIELDS = (
    *("role", "content", "choices", "candidates", "generations", "messages", "output"),
    *("error", "error_code", "finish_reason", "usage", "usage_metadata", "llm_output"),
)
# What frameworks raise to wait for a person or to hand over. Some tracers keep only its text.
_PAUSE = re.compile(
    r"[(\[\s]*(\w+\.)*(GraphInterrupt|NodeInterrupt|GraphBubbleUp|ParentCommand|ApprovalRequired"
    r"|CallDeferred|InterruptException|Interrupt\(value=|Command\(graph=)"
)


def add_gap(span: Span, gap: Gap) -> None:
    if gap not in span.gaps:
        span.gaps.append(gap)


def _note_cut(span: Span, value: Any) -> None:
    """JSON that a limit on length has cut short is a gap, and nobody's words."""
    if isinstance(value, str) and JSON_START.match(value) and isinstance(unwrap(value), str):
        add_gap(span, "truncated")


def has_content(events: Iterable[Event]) -> bool:
    """With content capture off, some exporters still write the roles and the tools' names."""
    return any(_content(event) not in (None, "") for event in events)


def _content(event: Event) -> Any:
    if isinstance(event, Said):
        return event.text
    return event.arguments if isinstance(event, Requested) else event.result


def request_in(span: Span, value: Any) -> Body:
    _note_cut(span, value)
    return request_of(value)


def response_in(span: Span, value: Any) -> Body:
    _note_cut(span, value)
    body = response_of(value)
    answer = unwrap(value)
    if body == Body() and isinstance(answer, dict) and answer and not has(answer, *_BODY_FIELDS):
        body.events = [Said("agent", as_text(value))]  # Structured output, logged bare.
    return body


def fill_model(span: Span, request: Body, response: Body) -> None:
    span.kind = "model"
    response = answering(request, response)
    span.input, span.output = request.events, response.events
    span.instructions = request.instructions or response.instructions or span.instructions
    if react.is_taught(span.instructions or instructions_of(span.input)):
        span.input = react.events_in(span.input, is_history=True)
        span.output = react.events_in(span.output, is_history=False)
    span.tools = request.tools or span.tools or response.tools
    span.model = span.model or response.model
    span.continues = span.continues or bool(response.previous)
    if response.problems:
        add_gap(span, "truncated")
    if not has_content([*span.input, *span.output]):
        span.input, span.output = [], []
        span.gaps = span.gaps or ["no_content"]


def fill_agent(span: Span, given: Any, returned: Any) -> None:
    """The messages of a root or an agent's span, for a trace whose model calls have none."""
    request, state = request_of(given), mapping(returned)
    # A graph returns its state: the messages it was given, and more.
    output = (request_of(state) if "messages" in state else response_of(returned)).events
    if output[: len(request.events)] == request.events:
        output = output[len(request.events) :]
    if has_content([*request.events, *output]):
        span.input, span.output = request.events, output
    span.instructions = span.instructions or request.instructions


def fill_tool(span: Span, name: str, arguments: Any, result: Any, failure: str | None) -> None:
    """`None` is a value that was not recorded. A `failure` is the error's text, maybe empty."""
    span.kind, span.tool = "tool", name
    span.arguments = arguments
    if failure and is_pause(failure):
        return
    span.has_result = result is not None
    span.result, flagged = call_result(result, name)
    span.error = flagged or failure is not None
    if failure and span.result in (None, "", {}):
        span.result, span.has_result = failure, True
    if arguments is None and result is None:
        add_gap(span, "no_content")


def is_pause(exception: str) -> bool:
    """Whether an exception, by its type or its text, only stops a call that will be resumed."""
    return _PAUSE.match(exception) is not None
