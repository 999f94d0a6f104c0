"""Stored tasks, and what is known of their past."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, select

from mulligan.core.data import Data
from mulligan.core.errors import ChangedMeanwhile, MulliganError, suggest
from mulligan.core.jsontext import dumps
from mulligan.core.task import Task, Version
from mulligan.store.bookmarks import read_bookmark, write_bookmark
from mulligan.store.database import Queries
from mulligan.store.modes.rows import ModeNames
from mulligan.store.packing import pack, unpack
from mulligan.store.tables import tasks


class TaskHistory(Data):
    """Tells people's work on a task from Mulligan's. An earlier release kept none."""

    made: Version | None = None
    """As Mulligan last made it."""
    versions: list[Version] = []
    """Those that were stored or exported."""
    whole: bool = False
    """`versions` goes back to its first."""
    files: dict[str, Version] = {}
    """By path: its stored version when it was last exported there, or imported from there."""


class StoredTasks(Queries):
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
        advice = suggest(slug, self._database.values(select(tasks.c.slug).order_by(tasks.c.slug)))
        raise MulliganError(
            f'no task is named "{slug}".', advice=advice, code="no_such_task", slug=slug
        )

    def in_current_names(self, task: Task) -> Task:
        """`task`, with the name that its failure mode has now."""
        with self._database.reading() as connection:
            return _renamed(task, ModeNames(connection))

    def history(self, slug: str) -> TaskHistory:
        with self._database.reading() as connection:
            return _history(connection, slug)

    def is_as_made(self, task: Task) -> bool:
        """Whether it is known that nobody has changed or retired the stored `task`."""
        return self.history(task.slug).made == task.version()

    def replace(self, changes: Sequence[tuple[Task | None, Task]], *, made: bool = False) -> None:
        """Store each new task in place of the old one as it was read: all of them, or none.

        Unless Mulligan `made` them, they are people's work from then on.
        """
        with self._database.writing() as connection:
            names = ModeNames(connection)

            def stored(slug: str) -> Version | None:
                body = connection.scalar(select(tasks.c.body).where(tasks.c.slug == slug))
                return _task(body, names).version() if body else None

            for old, new in changes:
                if old and stored(old.slug) != old.version():
                    raise ChangedMeanwhile(
                        f'someone else changed the task "{old.slug}" meanwhile. Nothing was stored.'
                    )
                if (old is None or old.slug != new.slug) and stored(new.slug):
                    raise MulliganError(f'another task is named "{new.slug}".', code="slug_taken")
                write = tasks.update().where(tasks.c.slug == old.slug) if old else tasks.insert()
                connection.execute(write, _row(new.succeeding(old) if old else new))
                history = _history(connection, old.slug) if old else TaskHistory(whole=True)
                if made:
                    history = history.model_copy(update={"made": new.version()})
                _remember(connection, new.slug, history, *filter(None, [old, new]))

    def exchanged(self, file: str, both: Mapping[str, tuple[Task, Task]]) -> None:
        """Remember, by slug, that a stored task and its form in `file` now say the same."""
        with self._database.writing() as connection:
            for slug, (stored, filed) in both.items():
                history = _history(connection, slug)
                files = history.files | {file: stored.version()}
                history = history.model_copy(update={"files": files})
                _remember(connection, slug, history, stored, filed)

    def _select(self, *conditions: ColumnElement[bool]) -> Iterator[Task]:
        query = select(tasks.c.body).where(*conditions).order_by(tasks.c.number)
        with self._database.reading() as connection:
            bodies, names = connection.scalars(query).all(), ModeNames(connection)
        return (_task(body, names) for body in bodies)


def _task(body: bytes, names: ModeNames) -> Task:
    return _renamed(Task.model_validate_json(unpack(body)), names)


def _renamed(task: Task, names: ModeNames) -> Task:
    """Under its failure mode's present name, which is no part of its hash."""
    mode = task.failure_mode and names.current(task.failure_mode)
    return task if mode == task.failure_mode else task.model_copy(update={"failure_mode": mode})


def _row(task: Task) -> dict[str, object]:
    return {"slug": task.slug, "conversation": task.made_from, "body": pack(task)}


def _history(connection: Connection, slug: str) -> TaskHistory:
    kept = read_bookmark(connection, f"task {slug}")
    history, names = TaskHistory.model_validate(kept or {}), ModeNames(connection)

    def now(version: Version) -> Version:
        return version[0], version[1] and names.current(version[1])

    return TaskHistory(
        made=history.made and now(history.made),
        versions=list(map(now, history.versions)),
        whole=history.whole,
        files={file: now(version) for file, version in history.files.items()},
    )


def _remember(connection: Connection, slug: str, history: TaskHistory, *seen: Task) -> None:
    versions = list(dict.fromkeys([*history.versions, *(task.version() for task in seen)]))
    write_bookmark(connection, f"task {slug}", dict(history) | {"versions": versions})
