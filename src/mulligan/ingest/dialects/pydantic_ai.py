"""pydantic-ai's message history."""

from typing import Any

from mulligan.core.jsontext import as_text
from mulligan.ingest.dialects.common import Json, Piece, called, returned
from mulligan.ingest.messages.content import placeholder
from mulligan.ingest.messages.events import Said


def message(value: Json) -> Json | None:
    if value.get("kind") not in ("request", "response") or not isinstance(value.get("parts"), list):
        return None
    return {
        "role": "user" if value["kind"] == "request" else "assistant",
        "content": value["parts"],
        "instructions": value.get("instructions"),
    }


def part(block: Json) -> list[Piece] | None:
    if not isinstance(kind := block.get("part_kind"), str):
        return None
    content, tool, call_id = block.get("content"), block.get("tool_name"), block.get("tool_call_id")
    if kind == "system-prompt":
        return [Said("system", as_text(content))]
    if kind in ("user-prompt", "text", "file"):
        return [_words(item) for item in (content if isinstance(content, list) else [content])]
    if kind.endswith("tool-call"):
        return [called(tool, block.get("args"), call_id)]
    if kind.endswith("tool-return"):
        return [returned(content, call_id, tool, block.get("outcome") in ("failed", "denied"))]
    if kind == "retry-prompt" and tool:
        return [returned(content, call_id, tool, error=True)]
    return []  # Thinking, or the framework asking the model to try again.


def _words(item: Any) -> str:
    if isinstance(item, dict):
        return placeholder(item) or as_text(item.get("content") or "")
    return "" if item is None else as_text(item)
