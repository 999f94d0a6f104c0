"""Messages → events. The dialect is detected for each message and each part, since they mix."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from mulligan.core.jsontext import unwrap
from mulligan.core.wording import shorten
from mulligan.ingest.dialects import (
    any_agent,
    gemini,
    harmony,
    langchain,
    openai_chat,
    openai_responses,
    plain,
    pydantic_ai,
    smolagents,
    vercel,
)
from mulligan.ingest.dialects.common import ROLES, Json, Piece, role_name
from mulligan.ingest.dialects.parts import known_pieces, pieces_of
from mulligan.ingest.messages.content import without_media
from mulligan.ingest.messages.events import Event, Requested, Returned, Said
from mulligan.records.record import Unreadable

_DIALECTS = (langchain, pydantic_ai, openai_responses, harmony, vercel, any_agent, gemini, plain)
_NOT_CHAT = frozenset(
    {"parts", "recipient", "channel", "toolInvocations", "toolCalls", "additional_kwargs"}
    | {"invalid_tool_calls"}
)
_NESTED = (
    *("parts", "data", "id", "kwargs", "additional_kwargs", "tool_calls", "invalid_tool_calls"),
    *("toolInvocations", "author"),
)
_THINKING = re.compile(r"\s*<(think|thinking)>.*?</\1>\s*", re.DOTALL)


def is_message(value: Any) -> bool:
    return _as_chat(value) is not None


def events_of(messages: Any) -> list[Event]:
    """The events in a list of messages. One that cannot be read raises `Unreadable`."""
    if not isinstance(messages := unwrap(messages), list):
        raise Unreadable("its messages are not a list")
    events, problems = events_and_problems(messages)
    for number, problem in problems.items():
        raise Unreadable(f"message {number}: {problem}")
    return events


def events_and_problems(messages: list[Any]) -> tuple[list[Event], dict[int, str]]:
    """The events of the messages that can be read, and what is wrong with the others, by number."""
    events: list[Event] = []
    problems = {}
    for number, value in enumerate(messages, start=1):
        try:
            if (message := _as_chat(value) or _as_chat(unwrap(value))) is None:
                raise Unreadable('it is not an object with a "role" and "content"')
            events += _events(message, events)
        except Unreadable as error:
            problems[number] = str(error)
    if any(isinstance(event, Said) and event.text.startswith(smolagents.SIGNS) for event in events):
        events = smolagents.without_prompts(events)
    return events, problems


def _as_chat(value: Any) -> Json | None:
    if not isinstance(value, dict):
        return None
    if "content" in value and value.get("role") and _NOT_CHAT.isdisjoint(value):
        return value
    # In a table's row these are JSON in a string.
    value = value | {key: unwrap(value[key]) for key in _NESTED if key in value}
    for dialect in _DIALECTS:
        message: Json | None = dialect.message(value)
        if message is not None:
            return message
    return None


def _events(message: Json, earlier: list[Event]) -> list[Event]:
    name = role_name(message["role"])
    role = ROLES.get(smolagents.ROLES.get(name, name))
    if role == "tool":
        return _results(message)
    if role is None:
        return _result_by_name(message, earlier)
    pieces = pieces_of(message.get("content") or message.get("refusal") or _spoken(message))
    if calls := openai_chat.calls(message):
        if role == "user":
            # What a simulated person says while using a tool goes to the tool, not to the agent.
            return [replace(call, by="user") for call in calls]
        ids = {call.id for call in calls}  # LangChain has them among the parts too.
        pieces = [
            piece for piece in pieces if not (isinstance(piece, Requested) and piece.id in ids)
        ]
        pieces += calls
    events = _joined(pieces, role)
    if not earlier and isinstance(prompt := message.get("instructions"), str) and prompt:
        events.insert(0, Said("system", prompt))
    return events


def _spoken(message: Json) -> Any:
    """A reply in audio has its words beside the content."""
    audio = message.get("audio")
    return audio | {"type": "audio"} if isinstance(audio, dict) else None


def _joined(pieces: list[Piece], role: Literal["system", "user", "agent"]) -> list[Event]:
    """Words that follow one another are one turn."""
    events: list[Event] = []
    words: list[str] = []
    for piece in [*pieces, None]:
        if isinstance(piece, str):
            if role == "agent" and "<think" in piece and (thought := _THINKING.match(piece)):
                piece = piece[thought.end() :]
            if piece:
                words.append(piece)
            continue
        if words:
            events.append(Said(role, without_media("\n".join(words))))
            words = []
        if piece is not None:
            events.append(piece)
    return events


def _results(message: Json) -> list[Event]:
    if not message.get("tool_call_id"):
        if openai_chat.is_definition(message):
            return []
        with suppress(Unreadable):  # A tool's own data may look like a broken part.
            blocks = unwrap(message.get("content"))
            pieces = known_pieces(blocks)
            results: list[Event] = [piece for piece in pieces or [] if isinstance(piece, Returned)]
            if results or (pieces == [] and blocks[0].get("type") == "tool_call_response"):
                return results
    return [openai_chat.result(message)]


def _result_by_name(message: Json, earlier: list[Event]) -> list[Event]:
    """Langfuse's LangChain integration and Harmony give a result its tool's name as the role."""
    tool = str(message["role"])
    if (
        message.get("tool_call_id")
        or "additional_kwargs" in message
        or any(isinstance(event, Requested) and event.tool == tool for event in reversed(earlier))
    ):
        return _results(message | {"name": tool})
    raise Unreadable(f'the role "{shorten(tool, 40)}" is not system, user, assistant or tool')
