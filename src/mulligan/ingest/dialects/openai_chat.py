"""OpenAI Chat Completions messages, and the flat calls of tau2-bench."""

from collections.abc import Iterator
from typing import Any, Literal

from mulligan.core.jsontext import as_text
from mulligan.ingest.events import Called, Event, Returned, Said
from mulligan.ingest.records import Unreadable

_SPEAKERS: dict[str, Literal["system", "user", "agent"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "agent",
}


def events(message: dict[str, Any]) -> Iterator[Event]:
    role = str(message["role"]).strip().lower()
    content = message.get("content")
    if role in ("tool", "function"):
        call_id = message.get("tool_call_id") or message.get("id")
        yield Returned(content, call_id, message.get("name"), bool(message.get("error")))
        return
    if role not in _SPEAKERS:
        raise Unreadable(f'the role "{role}" is not system, user, assistant or tool')
    calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
    # What a simulated person says while using a tool goes to the tool, not to the agent.
    if not (role == "user" and message.get("tool_calls")):
        yield Said(_SPEAKERS[role], _text(content or message.get("refusal") or ""))
    for call in calls:
        function = call.get("function", call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not function.get("name"):
            raise Unreadable("a tool call has no name")
        by: Literal["user", "agent"] = "user" if role == "user" else "agent"
        yield Called(function["name"], function.get("arguments"), call.get("id"), by)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(_text(part) for part in content)
    if isinstance(content, dict) and "type" in content:
        return as_text(content.get("text", f"[{content['type']}]"))
    return as_text(content)
