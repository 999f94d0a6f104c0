"""A failure mode as a row, and finding it by any name that it has or had."""

from typing import Any

from sqlalchemy import Connection, Row, select

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import FailureMode
from mulligan.store.tables import former_names, modes

FIELDS = [modes.c[name] for name in FailureMode.model_fields]


def mode_at(connection: Connection, id: int) -> FailureMode:
    return mode_from(connection.execute(select(*FIELDS).where(modes.c.id == id)).one())


def mode_id(connection: Connection, name: str) -> int:
    if (id := find_id(connection, name)) is None:
        advice = suggest(name, connection.scalars(select(modes.c.name).order_by(modes.c.name)))
        raise MulliganError(f'no failure mode is named "{name}".', advice=advice)
    return id


def ensure_mode(connection: Connection, mode: FailureMode) -> int:
    """The id of the mode of this name, which is added if it is new."""
    return find_id(connection, mode.name) or int(
        connection.execute(modes.insert().returning(modes.c.id), mode.model_dump()).scalar_one()
    )


def mode_from(row: Row[*tuple[Any, ...]]) -> FailureMode:
    return FailureMode(**{name: getattr(row, name) for name in FailureMode.model_fields})


def find_id(connection: Connection, name: str) -> int | None:
    return ids_by_name(connection).get(name.strip().casefold())


def ids_by_name(connection: Connection) -> dict[str, int]:
    # Compared here because SQLite knows the letter case of ASCII alone.
    names = [*connection.execute(select(former_names.c.mode, former_names.c.name))]
    names += connection.execute(select(modes.c.id, modes.c.name))
    return {known.casefold(): id for id, known in names}
