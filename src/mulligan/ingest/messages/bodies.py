"""Request and response bodies of any provider or framework."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from mulligan.core.conversation.times import parse_time
from mulligan.core.jsontext import loads, unwrap
from mulligan.core.tools import ToolDefinition
from mulligan.ingest.dialects import events_and_problems, is_message, with_tagged_calls
from mulligan.ingest.dialects.openai import is_definition
from mulligan.ingest.dialects.parts import known_pieces, text_of
from mulligan.ingest.fields import by_plain_name, first
from mulligan.ingest.messages import streams
from mulligan.ingest.messages.definitions import definitions_of
from mulligan.ingest.messages.events import ROLES, Event, Returned
from mulligan.ingest.reader import BROKEN
from mulligan.records.record import Unreadable

# Fields by their plain names: first those that hold messages, then the wrappers.
_REQUEST_KEYS = (
    *("messages", "contents", "input", "prompt", "prompts", "inputs", "message"),
    *("body", "request", "params", "kwargs", "responsescreateparams", "completeinputdict"),
    "inputbodyjson",
)
_RESPONSE_KEYS = (
    *("choices", "candidates", "generations", "message", "messages", "output", "outputs"),
    *("response", "body", "result", "chunks", "outputbodyjson"),
)
_PROMPT_KEYS = ("system", "instructions", "systeminstruction", "systeminstructions", "systemprompt")
_TOOL_KEYS = ("tools", "functions", "toolconfig", "tooldefinitions")
_TIME_KEYS = ("created", "createdat", "createtime", "timestamp")
_MODEL_SIGNS = frozenset({"model", "model_name", "response_metadata", "kwargs", "data"})
JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')
_SERVER_SENT = re.compile(r"\s*(event: ?\S+\s+)?data: ?\{")


@dataclass
class Body:
    """What one side of a model call holds."""

    events: list[Event] = field(default_factory=list)
    instructions: str = ""
    """The system prompt, if it is not among the events."""
    tools: list[ToolDefinition] = field(default_factory=list)
    model: str | None = None
    time: datetime | None = None
    id: str | None = None
    """A response's own id."""
    previous: str | None = None
    """The response or server-side conversation whose history this request leaves out."""
    problems: list[str] = field(default_factory=list)
    """What is wrong with each message that had to be left out."""


def request_of(value: Any) -> Body:
    """What a model was sent. Anything that is not recognised gives an empty body."""
    return _safely(value, "user")


def response_of(value: Any) -> Body:
    """What a model answered. Anything that is not recognised gives an empty body."""
    return _safely(value, "assistant")


def answering(request: Body, response: Body) -> Body:
    """The response, with what only its request tells: above all, whether its tags are calls."""
    return replace(
        response,
        events=with_tagged_calls(response.events, request.events),
        model=response.model or request.model,
        previous=request.previous or response.previous,
        problems=request.problems + response.problems,
    )


def _safely(value: Any, role: str) -> Body:
    try:
        return _body(value, role)
    except BROKEN as error:
        return Body(problems=[str(error) if isinstance(error, Unreadable) else "it is malformed"])


def _body(value: Any, role: str) -> Body:
    """`role` is the speaker of words that come without one."""
    value = unwrap(value)
    if isinstance(value, dict):
        return _of_object(value, role)
    if isinstance(value, list):
        return _of_list(value, role)
    if not isinstance(value, str) or JSON_START.match(value):
        return Body()
    if _SERVER_SENT.match(value):
        return _of_list(streams.chunks_of(value), role)
    with suppress(ValueError):
        value = loads(value) if value.startswith('"') else value
    return _of_messages([{"role": role, "content": value}])


def _of_list(values: list[Any], role: str) -> Body:
    items = [unwrap(item) for item in values]
    if items and all(isinstance(item, list) for item in items):
        if all(len(item) == 2 and str(item[0]).lower() in ROLES for item in items):
            return _of_messages([{"role": who, "content": words} for who, words in items])
        return _of_list(items[0], role)  # LangChain's batch of one.
    if role == "assistant" and (whole := streams.joined(items)):
        return _of_object(whole, role)
    if any(map(is_message, items)):
        return _of_messages([_with_role(item, role) for item in items])
    if items and isinstance(items[0], dict) and items[0].get("message"):
        return _body(items[0]["message"], role)  # Choices or generations: the first is used.
    if known_pieces(items) is not None or all(isinstance(item, str) for item in items):
        return _of_messages([{"role": role, "content": items}])
    if role == "assistant" and all(map(_is_call, items)):
        return _of_messages([{"role": role, "tool_calls": items}])
    return _body(items[0], role) if len(items) == 1 else Body()


def _is_call(value: Any) -> bool:
    return isinstance(value, dict) and (
        isinstance(value.get("function"), dict)
        or ("name" in value and ("arguments" in value or "args" in value))
    )


def _with_role(message: Any, role: str) -> Any:
    if isinstance(message, str):
        return {"role": role, "content": message}
    if isinstance(message, dict) and "parts" in message and not first(message, "role", "kind"):
        return message | {"role": role}
    return message


def _of_messages(messages: list[Any]) -> Body:
    events, problems = events_and_problems(messages)
    objects = [message for message in messages if isinstance(message, dict)]
    tools = definitions_of([message["content"] for message in objects if is_definition(message)])
    reasons = [f"message {number}: {problem}" for number, problem in problems.items()]
    return Body(events, tools=tools, model=model_of(objects), problems=reasons)


def _of_object(value: dict[str, Any], role: str) -> Body:
    fields = by_plain_name(value)
    if is_message(value) and not fields.get("messages"):
        body = _of_messages([_with_role(value, role)])
    elif role == "user":
        body = _first_body(fields, _REQUEST_KEYS, role)
    else:
        body = _reply(fields)
    config = fields.get("config") or fields.get("generationconfig")
    settings = by_plain_name(config) | fields if isinstance(config, dict) else fields
    body.instructions = body.instructions or instructions_in(settings)
    body.tools = body.tools or tools_in(settings)
    body.model = body.model or model_in(fields)
    body.time = body.time or parse_time(first(fields, *_TIME_KEYS))
    if role == "assistant":
        body.id = body.id or _name(first(fields, "responseid", "id"))
    body.previous = body.previous or _name(first(fields, "previousresponseid", "conversation"))
    if isinstance(thread := fields.get("thread"), dict):  # Anthropic's.
        body.previous = body.previous or _name(thread.get("previous_message_id"))
    return body


def _reply(fields: dict[str, Any]) -> Body:
    body = _first_body(fields, _RESPONSE_KEYS, "assistant")
    if body.events or body.problems:
        return body
    if isinstance(steps := fields.get("steps"), list):  # Vercel's, each one a model call.
        steps = [by_plain_name(step) for step in steps if isinstance(step, dict)]
        body.events = [event for step in steps for event in _loose_reply(step).events]
    if not body.events:
        loose = _loose_reply(fields)
        body.events, body.problems = loose.events, loose.problems
    return body


def _loose_reply(fields: dict[str, Any]) -> Body:
    """A message without its role."""
    content = first(fields, "content", "text", "outputtext", "completion", "generation")
    if is_message(content):  # A Gemini candidate.
        return _of_messages([_with_role(content, "assistant")])
    calls = first(fields, "toolcalls", "functioncall")
    body = _of_messages([{"role": "assistant", "content": content, "tool_calls": calls}])
    if fields.get("toolresults") and not any(isinstance(e, Returned) for e in body.events):
        results = [{"type": "tool-result"} | result for result in fields["toolresults"]]
        body.events += _of_messages([{"role": "tool", "content": results}]).events
    return body


def _first_body(fields: dict[str, Any], keys: tuple[str, ...], role: str) -> Body:
    """The first field that holds messages; else one that holds anything of a body."""
    found = Body()
    for key in keys:
        if not (inner := fields.get(key)) or inner == "<omitted>":
            continue
        body = _body(inner[:1] if key == "candidates" and isinstance(inner, list) else inner, role)
        if not body.events and key in ("prompt", "input") and isinstance(inner, str):
            # A person may paste JSON. Beside a model's name it is the prompt, not a wrapper.
            body = _of_messages([{"role": role, "content": inner}]) if "model" in fields else body
        if body.events or body.problems:
            return body
        found = body if found == Body() else found
    return found


def instructions_in(fields: dict[str, Any]) -> str:
    """The system prompt among an object's fields, which are keyed by their plain names."""
    prompt = first(fields, *_PROMPT_KEYS)
    if isinstance(prompt, dict) and "content" in prompt:
        prompt = prompt["content"]
    return text_of(prompt)


def tools_in(fields: dict[str, Any]) -> list[ToolDefinition]:
    return next((found for key in _TOOL_KEYS if (found := definitions_of(fields.get(key)))), [])


def model_in(fields: dict[str, Any]) -> str | None:
    model = first(fields, "model", "modelid", "modelversion", "modelname")
    if isinstance(model, dict):
        model = first(model, "modelId", "id", "name")
    return model if isinstance(model, str) else None


def model_of(messages: list[Any]) -> str | None:
    """The model that the latest message names, as frameworks' messages do."""
    for message in reversed(messages):
        if isinstance(message, dict) and not _MODEL_SIGNS.isdisjoint(message):
            inner = message.get("kwargs") or message.get("data") or message
            about = (inner.get("response_metadata") or inner) if isinstance(inner, dict) else None
            if isinstance(about, dict) and (model := model_in(by_plain_name(about))):
                return model
    return None


def _name(value: Any) -> str | None:
    value = value.get("id") if isinstance(value, dict) else value
    return value if isinstance(value, str) else None
