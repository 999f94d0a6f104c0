"""OpenAI Chat Completions, with the calls of tau2-bench and Inspect, which differ little."""

from typing import Any

from mulligan.core.jsontext import as_text, unwrap
from mulligan.ingest.dialects.common import Json, Piece, called, first, is_set, returned
from mulligan.ingest.messages.content import placeholder
from mulligan.ingest.messages.events import Requested, Returned
from mulligan.records.record import Unreadable

_REASONING = ("reasoning", "thinking", "redacted_thinking", "reasoning_content", "reasoning_text")


def part(block: Json) -> list[Piece] | None:
    """Text, reasoning and media, which most dialects spell alike."""
    kind = block.get("type")
    if kind in ("text", "input_text", "output_text"):
        text = first(block, "text", "content")
        if isinstance(text, dict):  # The Assistants API.
            text = text.get("value", text)
        return [] if text is None else [as_text(text)]
    if kind == "refusal":
        return [as_text(block.get("refusal") or "")]
    if kind in _REASONING:
        return []
    if kind == "function" and isinstance(block.get("function"), dict):
        return [_call(block)]
    if media := placeholder(block):
        transcript = block.get("transcript")
        return [f"{media} {transcript}" if transcript else media]
    return None


def calls(message: Json) -> list[Requested]:
    found = message.get("tool_calls") or message.get("function_call")
    if not found:
        return []
    found = unwrap(found)
    if isinstance(found, str) and not is_set(found):
        return []
    return [_call(call) for call in (found if isinstance(found, list) else [found])]


def _call(call: Any) -> Requested:
    if not isinstance(call := unwrap(call), dict):
        raise Unreadable("a tool call is not an object")
    call_id = first(call, "id", "tool_call_id", "call_id", "toolCallId")
    inner = unwrap(call.get("function") or call.get("custom"))
    if isinstance(inner, dict):
        call = inner
    name = first(call, "name", "function", "function_name", "tool_name", "toolName", "tool")
    return called(name, first(call, "arguments", "args", "input", "parameters"), call_id)


def result(message: Json) -> Returned:
    """What a message with the role `tool` returns."""
    content, error = message.get("content"), message.get("error")
    if not content and isinstance(error, dict):  # Inspect.
        content = error.get("message", content)
    return returned(
        content,
        first(message, "tool_call_id", "toolCallId", "call_id", "tool_use_id", "id"),
        first(message, "name", "tool_name", "function"),
        is_set(error) or is_set(message.get("is_error")) or message.get("status") == "error",
    )


def is_definition(message: Json) -> bool:
    """Langfuse appends a request's tool definitions to its messages, with the role `tool`."""
    content = message.get("content")
    return (
        message.get("role") == "tool"
        and isinstance(content, dict)
        and not message.get("tool_call_id")
        and (content.get("type") == "function" or {"name", "input_schema"} <= content.keys())
    )
