"""What the dialects share.

A dialect has one or both of two functions, and each returns `None` for what is not its own:
`message(value)` respells a message as OpenAI Chat would, and `part(block)` reads one block of a
message's content.
"""

from typing import Any, Literal

from mulligan.ingest.messages.content import result_of
from mulligan.ingest.messages.events import Event, Requested, Returned
from mulligan.records.record import Unreadable

Json = dict[str, Any]
Piece = str | Event
"""An event, or words of whoever sent the message."""
Role = Literal["system", "user", "agent", "tool"]

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer", "client", "visitor", "end_user"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot", "agent", "gpt"), "agent"),
    **dict.fromkeys(("tool", "function", "ipython", "tool_result", "toolresult"), "tool"),
    **dict.fromkeys(("observation", "function_response", "tool_response"), "tool"),
}


def role_name(value: Any) -> str:
    """A role in lower case, without the `MessageRole.` of a printed enum."""
    return str(value).strip().lower().removeprefix("messagerole.")


def first(value: Json, *keys: str) -> Any:
    """The value of the first key that is neither null nor an empty string."""
    for key in keys:
        if (found := value.get(key)) is not None and found != "":
            return found
    return None


def is_set(flag: Any) -> bool:
    """Whether a flag is on; a table spells it as text."""
    if isinstance(flag, str):
        return flag.strip().lower() not in ("", "false", "0", "no", "null", "none", "nan")
    return bool(flag)


def called(tool: Any, arguments: Any, call_id: Any = None) -> Requested:
    if not (isinstance(tool, str) and tool):
        raise Unreadable("a tool call has no name")
    return Requested(tool, arguments, _text(call_id))


def returned(content: Any, call_id: Any = None, tool: Any = None, error: Any = False) -> Returned:
    # A string is left for `steps_of`, so that a repeated history is parsed only once.
    result = content if isinstance(content, str) else result_of(content)
    return Returned(result, _text(call_id), _text(tool), is_set(error))


def _text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)
