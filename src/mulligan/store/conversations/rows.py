"""A conversation as rows: its own, and those that it shares with others."""

from dataclasses import dataclass, field
from datetime import UTC
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import bindparam, select

from mulligan.core.conversation import Conversation, Outcome, agent_calls
from mulligan.core.conversation.overlap import paths
from mulligan.core.jsontext import dumps, load_own
from mulligan.core.tools import ToolDefinition
from mulligan.core.tools.catalogue import CallOutline, outline
from mulligan.core.wording import shorten
from mulligan.store.database import AnyRow
from mulligan.store.packing import compress, unpack
from mulligan.store.search.words import words_of
from mulligan.store.tables import conversations, shared

_instructions, _tools = shared.alias(), shared.alias()
WHOLE = (
    select(conversations.c.number, conversations.c.body, _instructions.c.body, _tools.c.body)
    .join(_instructions, _instructions.c.hash == conversations.c.instructions)
    .join(_tools, _tools.c.hash == conversations.c.tools)
)
OUTLINED = WHOLE.with_only_columns(
    *(conversations.c[name] for name in ("number", "id", "model", "task", "trial", "reward")),
    _instructions.c.body.label("instructions"),
    _tools.c.body.label("tools"),
).select_from(conversations)
BY_ID = WHOLE.where(conversations.c.id == bindparam("id"))
_TOOLS = TypeAdapter(list[ToolDefinition])


class Shared(NamedTuple):
    """A row of the table `shared`."""

    hash: str
    body: bytes


@dataclass(frozen=True)
class Packed:
    """All that storing a conversation takes. Making it needs no store, so any process can."""

    id: str
    thread: str
    paths: list[bytes]
    row: dict[str, Any]
    instructions: Shared
    tools: Shared
    words: str
    calls: list[CallOutline]

    @property
    def definitions(self) -> list[ToolDefinition]:
        return unpack_tools(self.tools.body)

    def unpacked(self) -> Conversation:
        return _whole(self.row["body"], self.instructions.body, self.tools.body)


@dataclass(frozen=True)
class _SameTools:
    """Equal for the very same definitions, which readers give to all records that repeat them."""

    ids: tuple[int, ...]
    tools: tuple[ToolDefinition, ...] = field(compare=False)
    """While they are held, no other object can have their ids."""


def json_of(conversation: Conversation, steps: bytes, without: set[str]) -> bytes:
    """Its JSON, given that of its steps, which is needed twice. What records repeat is kept."""
    ready = {"steps": steps}
    if conversation.instructions and "instructions" not in without:
        ready["instructions"] = _text_json(conversation.instructions)
    if conversation.tools and "tools" not in without:
        ready["tools"] = _tools_json(conversation.tools)
    rest = conversation.model_copy(update=dict.fromkeys(ready, ()))
    json = rest.model_dump_json(exclude=without, warnings=False).encode()
    for name in reversed(ready):  # From the end, so that no part is taken for a place to fill.
        key = f'"{name}":'.encode()
        json = json.replace(key + b"[]", key + ready[name], 1)
    return json


def packed(conversation: Conversation, thread: str, steps: bytes | None = None) -> Packed:
    """`steps` is the JSON of its steps, if that is at hand."""
    outcome, keys = conversation.outcome, paths(thread, conversation.steps)
    instructions = _shared(_text_json(conversation.instructions))
    tools = _shared(_tools_json(conversation.tools))
    steps = steps or dumps(conversation.steps).encode()
    body = compress(json_of(conversation, steps, without={"instructions", "tools"}))
    row = {
        "id": conversation.id,
        "started": conversation.started and conversation.started.astimezone(UTC),
        "model": conversation.model,
        "version": conversation.version,
        "task": outcome and outcome.task,
        "trial": outcome and outcome.trial,
        "reward": outcome and outcome.reward,
        "steps": len(conversation.steps),
        "opening": shorten(conversation.opening, 200),
        "thread": thread,
        "path": keys[-1],
        "instructions": instructions.hash,
        "tools": tools.hash,
        "body": body,
    }
    calls = [outline(call) for _, call in agent_calls(conversation.steps)]
    return Packed(
        conversation.id, thread, keys, row, instructions, tools, words_of(conversation), calls
    )


def shared_key(instructions: str) -> str:
    return _shared(_text_json(instructions)).hash


def from_row(row: AnyRow) -> Conversation:
    """The conversation in a row of `WHOLE`."""
    _, body, instructions, tools = row
    return _whole(body, instructions, tools)


def outline_in(row: AnyRow) -> Conversation:
    """The conversation in a row of `OUTLINED`."""
    outcome = Outcome(task=row.task, trial=row.trial, reward=row.reward)
    bare = Conversation(id=row.id, steps=[], model=row.model, outcome=outcome)
    return _with_shared(bare, row.instructions, row.tools)


def _whole(body: bytes, instructions: bytes, tools: bytes) -> Conversation:
    return _with_shared(Conversation.model_validate(load_own(unpack(body))), instructions, tools)


def _with_shared(conversation: Conversation, instructions: bytes, tools: bytes) -> Conversation:
    parts = {"instructions": _unpack_text(instructions), "tools": unpack_tools(tools)}
    return conversation.model_copy(update=parts)


@lru_cache(maxsize=64)
def _text_json(text: str) -> bytes:
    return dumps(text).encode()


@lru_cache(maxsize=64)
def _shared(json: bytes) -> Shared:
    return Shared(blake2b(json, digest_size=16).hexdigest(), compress(json))


def _tools_json(tools: list[ToolDefinition]) -> bytes:
    return _json_of_same(_SameTools(tuple(map(id, tools)), tuple(tools)))


@lru_cache(maxsize=64)
def _json_of_same(same: _SameTools) -> bytes:
    return dumps(same.tools).encode()


@lru_cache(maxsize=64)
def _unpack_text(body: bytes) -> str:
    return str(load_own(unpack(body)))


@lru_cache(maxsize=64)
def unpack_tools(body: bytes) -> list[ToolDefinition]:
    return _TOOLS.validate_python(load_own(unpack(body)))
