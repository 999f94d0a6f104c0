"""Stored tasks."""

from collections.abc import Iterator, Sequence
from hashlib import sha256

from sqlalchemy import ColumnElement, select

from mulligan.core.errors import ChangedMeanwhile, MulliganError, suggest
from mulligan.core.jsontext import dumps
from mulligan.core.task import Task
from mulligan.store.database import Database
from mulligan.store.modes.rows import ModeNames
from mulligan.store.packing import pack, unpack
from mulligan.store.tables import tasks


class StoredTasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def __iter__(self) -> Iterator[Task]:
        return self._select()

    def stamps(self) -> dict[str, bytes]:
        """For each slug, a value that changes when its task does. No task is unpacked."""
        query = select(tasks.c.slug, tasks.c.body).order_by(tasks.c.number)
        with self._database.reading() as connection:
            names = dumps(sorted(ModeNames(connection).present.items())).encode()
            return {slug: sha256(body + names).digest() for slug, body in connection.execute(query)}

    def of_conversation(self, id: str) -> list[Task]:
        return list(self._select(tasks.c.conversation == id))

    def find(self, slug: str) -> Task | None:
        return next(self._select(tasks.c.slug == slug), None)

    def get(self, slug: str) -> Task:
        if task := self.find(slug):
            return task
        with self._database.reading() as connection:
            advice = suggest(slug, connection.scalars(select(tasks.c.slug).order_by(tasks.c.slug)))
        raise MulliganError(f'no task is named "{slug}".', advice=advice)

    def save(self, task: Task) -> None:
        """Store `task`, in place of any with its slug."""
        row = _row(task)
        with self._database.writing() as connection:
            if not connection.execute(
                tasks.update().where(tasks.c.slug == task.slug), row
            ).rowcount:
                connection.execute(tasks.insert(), row)

    def replace(self, changes: Sequence[tuple[Task | None, Task]]) -> None:
        """Store each new task in place of the old one as it was read: all of them, or none."""
        with self._database.writing() as connection:
            names = ModeNames(connection)

            def stored(slug: str) -> str | None:
                body = connection.scalar(select(tasks.c.body).where(tasks.c.slug == slug))
                return dumps(_task(body, names)) if body else None

            for old, new in changes:
                if old and stored(old.slug) != dumps(old):
                    raise ChangedMeanwhile(
                        f'someone else changed the task "{old.slug}" meanwhile. Nothing was stored.'
                    )
                if (old is None or old.slug != new.slug) and stored(new.slug):
                    raise MulliganError(f'another task is named "{new.slug}".')
                write = tasks.update().where(tasks.c.slug == old.slug) if old else tasks.insert()
                connection.execute(write, _row(new.succeeding(old) if old else new))

    def _select(self, *conditions: ColumnElement[bool]) -> Iterator[Task]:
        query = select(tasks.c.body).where(*conditions).order_by(tasks.c.number)
        with self._database.reading() as connection:
            bodies, names = connection.scalars(query).all(), ModeNames(connection)
        return (_task(body, names) for body in bodies)


def _task(body: bytes, names: ModeNames) -> Task:
    """Under its failure mode's present name, which is no part of its hash."""
    task = Task.model_validate_json(unpack(body))
    mode = task.failure_mode and names.current(task.failure_mode)
    return task if mode == task.failure_mode else task.model_copy(update={"failure_mode": mode})


def _row(task: Task) -> dict[str, object]:
    made_from = task.source.conversation if task.source else None
    return {"slug": task.slug, "conversation": made_from, "body": pack(task)}
