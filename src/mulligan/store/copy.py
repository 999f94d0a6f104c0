"""Copying a whole store, within one kind of database or from one to the other."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, func, select
from sqlalchemy.exc import DBAPIError

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.store.backends.places import Place
from mulligan.store.database import Database
from mulligan.store.search.word_index import WordIndex
from mulligan.store.tables import metadata

_BATCH = 200


class Copied(Data):
    source: str
    target: str
    rows: dict[str, int]
    folder: Path | None
    """The new workspace's, unless the copy is in a database server."""


def copy_store(source: Database, place: Place) -> Copied:
    """Copy all of `source` as it is now, or nothing.

    The target must be empty. Ids stay as they are, and none that was used is given out again.
    """
    with source.snapshot() as reader:
        counts = _counts(reader)
        if not any(counts.values()):
            raise MulliganError(
                "this workspace's store is empty, so there is nothing to copy.",
                code="nothing_to_copy",
            )
        last_ids = {
            column: max(
                source.backend.last_id(reader, column), reader.scalar(select(func.max(column))) or 0
            )
            for table in metadata.sorted_tables
            if (column := table.autoincrement_column) is not None
        }
        with closing(Database(place)) as target:
            target.upgrade()
            name = target.backend.name
            with target.writing() as writer:
                if any(_counts(writer).values()):
                    raise MulliganError(
                        "this store already holds data. Nothing was copied.",
                        where=name,
                        advice="Name an empty database, or a new folder.",
                    )
                for table in metadata.sorted_tables:
                    for rows in _batches(source, reader, table):
                        writer.execute(table.insert(), rows)
                for column, id in last_ids.items():
                    if id:
                        target.backend.set_last_id(writer, column, id)
                WordIndex(writer).fill()
                if (arrived := _counts(writer)) != counts:
                    short = ", ".join(table for table in counts if arrived[table] != counts[table])
                    raise MulliganError(
                        f"the copy's rows do not add up, in: {short}. Nothing was kept.",
                        where=name,
                        advice="Look for triggers or rules on those tables.",
                    )
    folder = place.parent if isinstance(place, Path) else None
    return Copied(source=source.backend.name, target=name, rows=counts, folder=folder)


def _batches(source: Database, reader: Connection, table: Table) -> Iterator[list[dict[str, Any]]]:
    try:
        with reader.execute(select(table).execution_options(yield_per=_BATCH)) as rows:
            yield from ([row._asdict() for row in batch] for batch in rows.partitions())
    except DBAPIError as error:  # Or it would be blamed on the target, whose block is the inner.
        raise source.unavailable(error) from error


def _counts(connection: Connection) -> dict[str, int]:
    return {
        table.name: connection.scalar(select(func.count()).select_from(table)) or 0
        for table in metadata.sorted_tables
    }
