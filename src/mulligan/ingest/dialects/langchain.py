"""LangChain's messages: flat, serialised as `{lc, id, kwargs}`, or stored as `{type, data}`."""

from typing import Any

from mulligan.ingest.dialects.common import Json

_TYPES = ("system", "human", "ai", "tool", "function", "chat", "remove")


def message(value: Json) -> Json | None:
    kind, fields = value.get("type"), value
    if isinstance(value.get("kwargs"), dict) and isinstance(value.get("id"), list) and value["id"]:
        kind, fields = value["id"][-1], value["kwargs"]
    elif isinstance(value.get("data"), dict):
        fields = value["data"]
    kind = str(kind).lower().removesuffix("chunk").removesuffix("message")
    if kind not in _TYPES and not ("role" in value and "additional_kwargs" in value):
        return None
    if fields.keys().isdisjoint(("content", "tool_calls")):
        return None
    if kind == "remove":
        return {"role": "assistant"}
    extra = fields.get("additional_kwargs")
    extra = extra if isinstance(extra, dict) else {}
    calls = _list(fields.get("tool_calls")) + _list(fields.get("invalid_tool_calls"))
    return fields | {
        "role": fields.get("role") or kind,
        # `additional_kwargs` repeats the calls, as the provider sent them.
        "tool_calls": calls or fields.get("tool_calls") or extra.get("tool_calls"),
        "function_call": fields.get("function_call") or extra.get("function_call"),
        "id": None,  # The message's own, which no call has.
    }


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
