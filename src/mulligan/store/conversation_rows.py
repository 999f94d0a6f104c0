"""A conversation as rows: its own, and those that it shares with others."""

from datetime import UTC
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row, bindparam, select

from mulligan.core.conversation import Conversation
from mulligan.core.jsontext import dumps, load_own
from mulligan.core.tools import ToolDefinition
from mulligan.core.wording import shorten
from mulligan.store.packing import pack, unpack
from mulligan.store.tables import conversations, shared

AnyRow = Row[*tuple[Any, ...]]

_instructions, _tools = shared.alias(), shared.alias()
WHOLE = (
    select(conversations.c.number, conversations.c.body, _instructions.c.body, _tools.c.body)
    .join(_instructions, _instructions.c.hash == conversations.c.instructions)
    .join(_tools, _tools.c.hash == conversations.c.tools)
)
BY_ID = WHOLE.where(conversations.c.id == bindparam("id"))
_TOOLS = TypeAdapter(list[ToolDefinition])


def shared_key(value: Any) -> str:
    return blake2b(dumps(value).encode(), digest_size=16).hexdigest()


def own_columns(conversation: Conversation) -> dict[str, Any]:
    outcome = conversation.outcome
    return {
        "id": conversation.id,
        "started": conversation.started and conversation.started.astimezone(UTC),
        "model": conversation.model,
        "version": conversation.version,
        "task": outcome and outcome.task,
        "trial": outcome and outcome.trial,
        "reward": outcome and outcome.reward,
        "steps": len(conversation.steps),
        "opening": shorten(conversation.opening, 200),
        "body": pack(conversation.model_copy(update={"instructions": "", "tools": []})),
    }


def from_row(row: AnyRow) -> Conversation:
    """The conversation in a row of `WHOLE`."""
    _, body, instructions, tools = row
    parts = {"instructions": _unpack_text(instructions), "tools": _unpack_tools(tools)}
    return Conversation.model_validate(load_own(unpack(body))).model_copy(update=parts)


@lru_cache(maxsize=64)
def _unpack_text(body: bytes) -> str:
    return str(load_own(unpack(body)))


@lru_cache(maxsize=64)
def _unpack_tools(body: bytes) -> list[ToolDefinition]:
    return _TOOLS.validate_python(load_own(unpack(body)))
