"""Stored tasks."""

from collections.abc import Iterator

from sqlalchemy import select

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.task import Task
from mulligan.store.database import Database
from mulligan.store.packing import pack, unpack
from mulligan.store.tables import tasks


class Tasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def __iter__(self) -> Iterator[Task]:
        with self._database.reading() as connection:
            bodies = connection.scalars(select(tasks.c.body).order_by(tasks.c.number)).all()
        return (Task.model_validate_json(unpack(body)) for body in bodies)

    def find(self, slug: str) -> Task | None:
        with self._database.reading() as connection:
            body = connection.scalar(select(tasks.c.body).where(tasks.c.slug == slug))
        return Task.model_validate_json(unpack(body)) if body else None

    def get(self, slug: str) -> Task:
        if task := self.find(slug):
            return task
        with self._database.reading() as connection:
            advice = suggest(slug, connection.scalars(select(tasks.c.slug)))
        raise MulliganError(f'no task is named "{slug}".', advice=advice)

    def save(self, task: Task) -> None:
        """Store `task`, in place of any with its slug."""
        row = {"slug": task.slug, "body": pack(task)}
        with self._database.writing() as connection:
            if not connection.execute(
                tasks.update().where(tasks.c.slug == task.slug), row
            ).rowcount:
                connection.execute(tasks.insert(), row)
