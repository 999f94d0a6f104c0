"""Messages → events. The dialect is detected for each message and each part, since they mix.

A dialect has one or both of two functions, and each returns `None` for what is not its own:
`…_message` respells a message as OpenAI Chat would, and `…_part` reads one block of its content.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from mulligan.core.jsontext import unwrap
from mulligan.core.wording import shorten
from mulligan.ingest.dialects import (
    frameworks,
    openai,
    parallel,
    providers,
    smolagents,
    tags,
    transcripts,
)
from mulligan.ingest.dialects.parts import known_pieces, pieces_of
from mulligan.ingest.fields import Json, by_plain_name, first, objects, structured
from mulligan.ingest.messages.content import without_media
from mulligan.ingest.messages.events import (
    ROLES,
    Event,
    Piece,
    Requested,
    Returned,
    Said,
    role_name,
)
from mulligan.records.record import Unreadable

_DIALECTS = (
    transcripts.autogen_message,
    transcripts.sharegpt_message,
    transcripts.vapi_message,
    frameworks.langchain_message,
    frameworks.pydantic_ai_message,
    openai.responses_message,
    openai.harmony_message,
    frameworks.vercel_message,
    frameworks.any_agent_message,
    providers.gemini_message,
)
_NOT_CHAT = frozenset(
    {"parts", "recipient", "channel", "toolInvocations", "toolCalls", "additional_kwargs"}
    | {"invalid_tool_calls"}
)
_NESTED = (
    *("parts", "data", "id", "kwargs", "additional_kwargs", "tool_calls", "invalid_tool_calls"),
    *("toolInvocations", "author"),
)
_THINKING = re.compile(r"\s*<(think|thinking)>.*?</\1>\s*", re.DOTALL)
_CONTENT = ("content", "parts", "text", "message", "value", "body", "utterance")
_CALLS = ("toolcalls", "functioncall")
_ROLES = ROLES | {name: ROLES[usual] for name, usual in smolagents.ROLES.items()}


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
    people: list[Any] = []
    previous: Json = {}
    for number, value in enumerate(messages, start=1):
        try:
            if (message := _as_chat(value) or _as_chat(unwrap(value))) is None:
                raise Unreadable('it is not an object with a "role" and "content"')
            if "speaker" in message:
                message = transcripts.in_its_place(message, people, previous)
            events += _events(previous := message, events, messages[number : number + 1])
        except Unreadable as error:
            problems[number] = str(error)
    if any(isinstance(event, Said) and event.text.startswith(smolagents.SIGNS) for event in events):
        events = smolagents.without_prompts(events)
    if any(map(parallel.is_nameless, events)):
        events = parallel.shared_out(events)
    return events, problems


def _as_chat(value: Any) -> Json | None:
    if not isinstance(value, dict):
        return None
    if "content" in value and value.get("role") and _NOT_CHAT.isdisjoint(value):
        return value
    # In a table's row these are JSON in a string.
    if texts := [key for key in _NESTED if isinstance(value.get(key), str)]:
        value = value | {key: unwrap(value[key]) for key in texts}
    for dialect in _DIALECTS:
        if (message := dialect(value)) is not None:
            return message
    return _plain_message(value)


def _events(message: Json, earlier: list[Event], following: list[Any]) -> list[Event]:
    role = _ROLES.get(name := role_name(message["role"]))
    if role == "tool":
        return _results(message)
    if role is None:
        return _calls_by_role(message, name) or _result_by_name(message, earlier)
    if (
        role == "user"
        and tags.awaits_result(earlier)
        and (found := tags.results(message.get("content")))
    ):
        return [*found]
    pieces = pieces_of(message.get("content") or message.get("refusal") or _spoken(message))
    if calls := openai.calls(message):
        if role == "user":
            # What a simulated person says while using a tool goes to the tool, not to the agent.
            return [replace(call, by="user") for call in calls]
        if pieces:  # LangChain has the calls among the parts too.
            ids = {call.id for call in calls}
            pieces = [p for p in pieces if not (isinstance(p, Requested) and p.id in ids)]
        pieces += calls
    events = _joined(pieces, role)
    if role == "agent":
        events = with_tagged_calls(events, earlier, following)
    if not earlier and isinstance(prompt := message.get("instructions"), str) and prompt:
        events.insert(0, Said("system", prompt))
    return events


def with_tagged_calls(
    reply: list[Event], earlier: list[Event], following: Sequence[Any] = ()
) -> list[Event]:
    """A tag is a call if the instructions ask for tags, or the next message answers it.

    Otherwise nothing ran it: the person was shown the tag, which is a mistake to find.
    """
    if len(reply) != 1 or not isinstance(said := reply[0], Said) or tags.CALL not in said.text:
        return reply
    if tags.are_agreed(earlier) or any(map(_holds_results, following)):
        return _joined([*tags.with_calls(said.text, earlier)], "agent")
    return reply


def _holds_results(value: Any) -> bool:
    if (message := _as_chat(value) or _as_chat(unwrap(value))) is None:
        return False
    is_tools = ROLES.get(role_name(message["role"])) == "tool"
    return is_tools or bool(tags.results(message.get("content")))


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
    if several := message.get("tool_responses"):  # AutoGen.
        return [openai.result(each) for each in objects(several)]
    if tagged := tags.results(message.get("content")):
        return (
            [openai.result(message | {"content": tagged[0].result})]
            if message.get("tool_call_id") and len(tagged) == 1
            else [*tagged]
        )
    if not message.get("tool_call_id"):
        if openai.is_definition(message):
            return []
        with suppress(Unreadable):  # A tool's own data may look like a broken part.
            blocks = unwrap(message.get("content"))
            pieces = known_pieces(blocks)
            results: list[Event] = [piece for piece in pieces or [] if isinstance(piece, Returned)]
            if results or (pieces == [] and blocks[0].get("type") == "tool_call_response"):
                return results
            # Koog gives its calls the role `tool` too. A tool's definition would have no id.
            calls: list[Event] = [p for p in pieces or [] if isinstance(p, Requested) and p.id]
            if calls == pieces and all(block.get("type") == "function" for block in blocks):
                return calls
    return [openai.result(message)]


def _calls_by_role(message: Json, role: str) -> list[Event]:
    if role not in transcripts.CALL_ROLES:
        return []
    given = message.get("tool_calls") or structured(message.get("content"))
    return [*openai.calls({"tool_calls": given})]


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


def _plain_message(value: Json) -> Json | None:
    """Home-made messages and table rows: other names for role and content, in any letter case."""
    fields = by_plain_name(value)
    role = first(fields, "role", "speaker", "sender", "from", "author", "type")
    has_content = not fields.keys().isdisjoint((*_CONTENT, *_CALLS))
    if not isinstance(role, str):
        return None
    if role_name(role) in ROLES:
        if not (has_content or fields.keys() <= {"role", "refusal", "audio", "name"}):
            return None
    elif not (fields.get("role") and has_content):
        return None
    content = first(fields, *_CONTENT)
    if "role" not in fields and isinstance(inner := unwrap(content), dict) and "role" in inner:
        return None  # A row that wraps a message.
    return {
        "role": role,
        "content": "" if content is None and fields.get("content") == "" else content,
        "tool_calls": first(fields, *_CALLS),
        "tool_call_id": first(fields, "toolcallid", "callid", "tooluseid"),
        "name": first(fields, "toolname", "name"),
        "error": first(fields, "iserror", "error"),
        "status": fields.get("status"),
    }
