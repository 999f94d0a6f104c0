"""Stored failure modes."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import FailureMode
from mulligan.store.database import Database
from mulligan.store.tables import findings, modes

_FIELDS = [modes.c[name] for name in FailureMode.model_fields]


@dataclass(frozen=True)
class CountedMode:
    mode: FailureMode
    findings: int
    conversations: int


class Modes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def counted(self) -> list[CountedMode]:
        """Every mode with its findings that still stand, the commonest first."""
        found = func.count(findings.c.id).label("found")
        affected = func.count(findings.c.conversation.distinct()).label("affected")
        query = (
            select(*_FIELDS, found, affected)
            .select_from(modes)
            .outerjoin(findings, (findings.c.mode == modes.c.id) & ~findings.c.dismissed)
            .group_by(modes.c.id)
            .order_by(affected.desc(), modes.c.name)
        )
        with self._database.reading() as connection:
            rows = connection.execute(query)
            return [CountedMode(_mode(row), row.found, row.affected) for row in rows]

    def find(self, name: str) -> FailureMode | None:
        with self._database.reading() as connection:
            id = _id_of(connection, name)
            row = connection.execute(select(*_FIELDS).where(modes.c.id == id)).first()
        return _mode(row) if row else None

    def decide(self, name: str, decision: Literal["fix", "fine"], note: str | None) -> None:
        """Record the company's decision. With no `note`, the earlier one stays."""
        values = {"decision": decision} | ({} if note is None else {"note": note})
        with self._database.writing() as connection:
            connection.execute(
                modes.update().where(modes.c.id == mode_id(connection, name)), values
            )


def mode_id(connection: Connection, name: str) -> int:
    if (id := _id_of(connection, name)) is None:
        advice = suggest(name, connection.scalars(select(modes.c.name)))
        raise MulliganError(f'no failure mode is named "{name}".', advice=advice)
    return id


def ensure_mode(connection: Connection, mode: FailureMode) -> int:
    """The id of the mode of this name, which is added if it is new."""
    return _id_of(connection, mode.name) or int(
        connection.execute(modes.insert().returning(modes.c.id), mode.model_dump()).scalar_one()
    )


def _mode(row: Row[*tuple[Any, ...]]) -> FailureMode:
    return FailureMode.model_validate(row, from_attributes=True)


def _id_of(connection: Connection, name: str) -> int | None:
    # Compared here because SQLite knows the letter case of ASCII alone.
    ids = {
        known.casefold(): id for id, known in connection.execute(select(modes.c.id, modes.c.name))
    }
    return ids.get(name.strip().casefold())
