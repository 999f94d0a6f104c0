"""Stored tasks."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, select

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.task import Task
from mulligan.store.database import Database
from mulligan.store.packing import pack, unpack
from mulligan.store.tables import tasks


class Tasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def __iter__(self) -> Iterator[Task]:
        return self._select()

    def of_conversation(self, id: str) -> list[Task]:
        return list(self._select(tasks.c.conversation == id))

    def find(self, slug: str) -> Task | None:
        return next(self._select(tasks.c.slug == slug), None)

    def get(self, slug: str) -> Task:
        if task := self.find(slug):
            return task
        with self._database.reading() as connection:
            advice = suggest(slug, connection.scalars(select(tasks.c.slug)))
        raise MulliganError(f'no task is named "{slug}".', advice=advice)

    def save(self, task: Task) -> None:
        """Store `task`, in place of any with its slug."""
        made_from = task.source.conversation if task.source else None
        row = {"slug": task.slug, "conversation": made_from, "body": pack(task)}
        with self._database.writing() as connection:
            if not connection.execute(
                tasks.update().where(tasks.c.slug == task.slug), row
            ).rowcount:
                connection.execute(tasks.insert(), row)

    def _select(self, *conditions: ColumnElement[bool]) -> Iterator[Task]:
        query = select(tasks.c.body).where(*conditions).order_by(tasks.c.number)
        with self._database.reading() as connection:
            bodies = connection.scalars(query).all()
        return (Task.model_validate_json(unpack(body)) for body in bodies)
