"""Stored conversations."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, select

from mulligan.core.conversation import Conversation, agent_calls
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, loads
from mulligan.core.tools import ToolDefinition
from mulligan.core.wording import shorten
from mulligan.store import tables
from mulligan.store.database import Database
from mulligan.store.packing import pack, unpack
from mulligan.store.tools import load_catalogue, save_catalogue

_table = tables.conversations
_instructions, _tools = tables.shared.alias(), tables.shared.alias()
_WHOLE = (
    select(_table.c.number, _table.c.body, _instructions.c.body, _tools.c.body)
    .join(_instructions, _instructions.c.hash == _table.c.instructions)
    .join(_tools, _tools.c.hash == _table.c.tools)
)
_BY_ID = _WHOLE.where(_table.c.id == bindparam("id"))
_BATCH = 200
_Row = Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class Listed:
    """A conversation's row in a list."""

    id: str
    started: datetime | None
    model: str | None
    task: str | None
    trial: int | None
    reward: float | None
    steps: int
    opening: str


class Conversations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(_table)) or 0

    def listed(self, *, limit: int | None = None, offset: int = 0) -> list[Listed]:
        query = select(*(_table.c[name] for name in Listed.__annotations__))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(_table.c.number).limit(limit).offset(offset))
            return [
                Listed(id, started and started.replace(tzinfo=UTC), *rest)
                for id, started, *rest in rows
            ]

    def get(self, id: str) -> Conversation:
        """The conversation with this id, or the only one whose id starts so."""
        starts_so = func.substr(_table.c.id, 1, len(id)) == id
        with self._database.reading() as connection:
            rows = connection.execute(_BY_ID, {"id": id}).all()
            rows = rows or connection.execute(_WHOLE.where(starts_so).limit(2)).all()
        if len(rows) != 1 or not id:
            problem = "several conversations' ids start with" if rows else "no conversation is"
            raise MulliganError(
                f'{problem} "{id}".', advice="See the ids with: mulligan conversations list"
            )
        return _conversation(rows[0])

    def batches(self) -> Iterator[list[Conversation]]:
        """Every conversation in import order, a few at a time."""
        after = 0
        while rows := self._rows(_table.c.number > after, _table.c.number):
            yield [_conversation(row) for row in rows]
            after = rows[-1].number

    def __iter__(self) -> Iterator[Conversation]:
        for batch in self.batches():
            yield from batch

    def of_same_agent(self, conversation: Conversation) -> list[Conversation]:
        """Recent conversations with the same instructions or, if those are unique, with any."""
        others, newest = _table.c.id != conversation.id, _table.c.number.desc()
        same = _table.c.instructions == _hash(conversation.instructions)
        rows = self._rows(others & same, newest) or self._rows(others, newest)
        return [_conversation(row) for row in rows]

    @contextmanager
    def writer(self) -> Iterator["Writer"]:
        """One transaction: all that is written in it is stored, or none."""
        with self._database.writing() as connection:
            writer = Writer(connection)
            yield writer
            save_catalogue(connection, writer.catalogue)

    def _rows(self, where: ColumnElement[bool], order: ColumnElement[Any]) -> list[_Row]:
        with self._database.reading() as connection:
            return list(connection.execute(_WHOLE.where(where).order_by(order).limit(_BATCH)))


class Writer:
    """Adds conversations, and keeps the tool catalogue in step with them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._shared: set[str] = set()
        self.catalogue = load_catalogue(connection)

    def get(self, id: str) -> Conversation | None:
        row = self._connection.execute(_BY_ID, {"id": id}).first()
        return _conversation(row) if row else None

    def add(self, conversation: Conversation) -> None:
        self._connection.execute(_table.insert(), self._row(conversation))
        for _, call in agent_calls(conversation.steps):
            self.catalogue.observe(call)

    def _row(self, conversation: Conversation) -> dict[str, Any]:
        self.catalogue.definitions |= {tool.name: tool for tool in conversation.tools}
        outcome = conversation.outcome
        return {
            "id": conversation.id,
            "started": conversation.started and conversation.started.astimezone(UTC),
            "model": conversation.model,
            "task": outcome and outcome.task,
            "trial": outcome and outcome.trial,
            "reward": outcome and outcome.reward,
            "steps": len(conversation.steps),
            "opening": shorten(conversation.opening, 200),
            "instructions": self._share(conversation.instructions),
            "tools": self._share(conversation.tools),
            "body": pack(conversation.model_copy(update={"instructions": "", "tools": []})),
        }

    def _share(self, value: Any) -> str:
        key = _hash(value)
        if key not in self._shared:
            known = select(tables.shared.c.hash).where(tables.shared.c.hash == key)
            if not self._connection.scalar(known):
                self._connection.execute(tables.shared.insert(), {"hash": key, "body": pack(value)})
            self._shared.add(key)
        return key


def _hash(value: Any) -> str:
    return blake2b(dumps(value).encode(), digest_size=16).hexdigest()


def _conversation(row: _Row) -> Conversation:
    _, body, instructions, tools = row
    shared = {"instructions": _unpack_text(instructions), "tools": _unpack_tools(tools)}
    return Conversation.model_validate(loads(unpack(body))).model_copy(update=shared)


@lru_cache(maxsize=64)
def _unpack_text(body: bytes) -> str:
    return str(loads(unpack(body)))


@lru_cache(maxsize=64)
def _unpack_tools(body: bytes) -> list[ToolDefinition]:
    return TypeAdapter(list[ToolDefinition]).validate_json(unpack(body))
