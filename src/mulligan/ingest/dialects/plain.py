"""Home-made messages and table rows: other names for role and content, in any letter case."""

from mulligan.core.jsontext import unwrap
from mulligan.ingest.dialects.common import ROLES, Json, first, role_name
from mulligan.ingest.messages.fields import by_plain_name

_CONTENT = ("content", "parts", "text", "message", "value", "body", "utterance")
_CALLS = ("toolcalls", "functioncall")


def message(value: Json) -> Json | None:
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
