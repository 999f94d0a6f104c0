"""Stored tasks, and what is known of their past."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, select

from mulligan.core.data import Data
from mulligan.core.errors import ChangedMeanwhile, MulliganError, suggest
from mulligan.core.jsontext import dumps, load_own
from mulligan.core.task import MODE_IS_FINE, Recorded, Task, Version
from mulligan.core.task.borrowing import LookupStretch, common_lookups, joined, parted
from mulligan.store.bookmarks import Bookmarks, read_bookmark, write_bookmark
from mulligan.store.database import Queries
from mulligan.store.modes.rows import ModeNames
from mulligan.store.packing import pack, unpack
from mulligan.store.tables import bookmarks, lookups, tasks

_BATCH = 2000
_HISTORY = "task "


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
    anonymised: dict[str, str] = {}
    """By the identity of each anonymised form that went out, the identity that it had here."""


class StoredTasks(Queries):
    def __iter__(self) -> Iterator[Task]:
        return self._select()

    def stamps(self) -> dict[str, bytes]:
        """For each slug, a value that changes when its task does. No task is unpacked."""
        query = select(tasks.c.slug, tasks.c.body, tasks.c.borrows).order_by(tasks.c.number)
        with self._database.reading() as connection:
            modes = ModeNames(connection)
            names = dumps([sorted(modes.present.items()), sorted(modes.fine)]).encode()
            return {
                slug: sha256(body + dumps(borrows).encode() + names).digest()
                for slug, body, borrows in connection.execute(query)
            }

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
        """`task`, by its failure mode's present name and decision."""
        with self._database.reading() as connection:
            return _renamed(task, ModeNames(connection))

    def history(self, slug: str) -> TaskHistory:
        with self._database.reading() as connection:
            return _history(connection, slug)

    def anonymised_forms(self) -> dict[str, dict[str, str]]:
        """By slug, each history's `anonymised`, where it has any."""
        kept = Bookmarks(self._database).under(_HISTORY)
        return {slug: forms for slug, each in kept.items() if (forms := each.get("anonymised"))}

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
                task = next(_read(connection, names, tasks.c.slug == slug), None)
                return task.version() if task else None

            for old, new in changes:
                if old and stored(old.slug) != old.version():
                    raise ChangedMeanwhile(
                        f'someone else changed the task "{old.slug}" meanwhile. Nothing was stored.'
                    )
                if (old is None or old.slug != new.slug) and stored(new.slug):
                    raise MulliganError(f'another task is named "{new.slug}".', code="slug_taken")
                write = tasks.update().where(tasks.c.slug == old.slug) if old else tasks.insert()
                connection.execute(write, _row(connection, new.succeeding(old) if old else new))
                history = _history(connection, old.slug) if old else TaskHistory(whole=True)
                if made:
                    history = history.model_copy(update={"made": new.version()})
                _remember(connection, new.slug, history, *filter(None, [old, new]))
            if any(
                old and common_lookups(old).keys() - common_lookups(new) for old, new in changes
            ):
                _drop_unused_lookups(connection)

    def exchanged(self, file: str, both: Mapping[str, tuple[Task, Task]]) -> None:
        """Remember, by slug, that a stored task and its form in `file` now say the same."""
        with self._database.writing() as connection:
            for slug, (stored, filed) in both.items():
                history = _history(connection, slug)
                files = history.files | {file: stored.version()}
                history = history.model_copy(update={"files": files})
                if filed.anonymised and filed is not stored:
                    forms = history.anonymised | {filed.identity(): stored.identity()}
                    history = history.model_copy(update={"anonymised": forms})
                _remember(connection, slug, history, stored, filed)

    def _select(self, *conditions: ColumnElement[bool]) -> Iterator[Task]:
        with self._database.snapshot() as connection:
            return _read(connection, ModeNames(connection), *conditions)


def rewrite_tasks(
    connection: Connection, change: Callable[[Task], Task], *, always: bool = False
) -> list[str]:
    """Store what `change` makes of each task, as nobody's edit. Gives those that it changed.

    With `always`, the others are stored again too, under their failure modes' present names.
    """
    changed = []
    for old in _read(connection, ModeNames(connection)):
        if (new := change(old)) is not old:
            changed.append(old.slug)
        elif not always:
            continue
        connection.execute(tasks.update().where(tasks.c.slug == old.slug), _row(connection, new))
        history = _history(connection, old.slug)
        if history.made == old.version():
            history = history.model_copy(update={"made": new.version()})
        _remember(connection, old.slug, history, old, new)
    _drop_unused_lookups(connection)
    return changed


def remove_task(connection: Connection, slug: str) -> list[Version]:
    """With its past and the lookups that only it borrowed. Gives the versions that it had."""
    stored = _read(connection, ModeNames(connection), tasks.c.slug == slug)
    versions = [*_history(connection, slug).versions, *(task.version() for task in stored)]
    connection.execute(tasks.delete().where(tasks.c.slug == slug))
    connection.execute(bookmarks.delete().where(bookmarks.c.name == _HISTORY + slug))
    _drop_unused_lookups(connection)
    return versions


def _read(
    connection: Connection, names: ModeNames, *conditions: ColumnElement[bool]
) -> Iterator[Task]:
    """The rows are read at once, and each task is unpacked when it is asked for."""
    query = select(tasks.c.body, tasks.c.borrows).where(*conditions).order_by(tasks.c.number)
    rows = [
        (body, list(map(LookupStretch._make, lent))) for body, lent in connection.execute(query)
    ]
    bodies: dict[int, bytes] = {}
    for first, last in _merged(stretch for _, stretches in rows for stretch in stretches):
        wanted = select(lookups.c.number, lookups.c.body).where(
            lookups.c.number.between(first, last)
        )
        bodies |= dict(connection.execute(wanted).all())

    def task(body: bytes, stretches: list[LookupStretch]) -> Task:
        lent = [(each.at, [_lookup(bodies[n]) for n in each.numbers]) for each in stretches]
        return _renamed(joined(Task.model_validate(load_own(unpack(body))), lent), names)

    return (task(*row) for row in rows)


@lru_cache(maxsize=20_000)
def _lookup(body: bytes) -> Recorded:
    """The tasks that borrow a lookup hold one entry, so that it is hashed and indexed once."""
    return Recorded.model_validate(load_own(unpack(body)))


def _merged(stretches: Iterable[LookupStretch]) -> list[list[int]]:
    """The first and last number of each unbroken range that they cover, in order."""
    ranges: list[list[int]] = []
    for _, first, last in sorted(stretches, key=lambda each: each.first):
        if ranges and first <= ranges[-1][1] + 1:
            ranges[-1][1] = max(ranges[-1][1], last)
        else:
            ranges.append([first, last])
    return ranges


def _numbers(connection: Connection, keys: Sequence[str]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for start in range(0, len(keys), _BATCH):
        among = lookups.c.key.in_(keys[start : start + _BATCH])
        found = connection.execute(select(lookups.c.key, lookups.c.number).where(among))
        numbers |= dict(found.all())
    return numbers


def _drop_unused_lookups(connection: Connection) -> None:
    """What was taken out of the last task that held it, say by anonymising, must not linger."""
    borrows = connection.scalars(select(tasks.c.borrows)).all()
    kept = 0
    for first, last in _merged(LookupStretch._make(each) for lent in borrows for each in lent):
        connection.execute(lookups.delete().where(lookups.c.number.between(kept + 1, first - 1)))
        kept = last
    connection.execute(lookups.delete().where(lookups.c.number > kept))


def _renamed(task: Task, names: ModeNames) -> Task:
    """Under its mode's present name, and retired while that is fine. Neither is in its hash."""
    if not task.failure_mode or (id := names.id(task.failure_mode)) is None:
        return task
    mode, retired = names.present[id], task.retired
    if retired in ("", MODE_IS_FINE):
        retired = MODE_IS_FINE if id in names.fine else ""
    if (mode, retired) == (task.failure_mode, task.retired):
        return task
    return task.model_copy(update={"failure_mode": mode, "retired": retired})


def _row(connection: Connection, task: Task) -> dict[str, object]:
    """Its lookups that the store lacks are stored on the way."""
    common = common_lookups(task)
    numbers = _numbers(connection, list(common))
    if new := [key for key in common if key not in numbers]:
        rows = [{"key": key, "body": pack(common[key])} for key in new]
        connection.execute(lookups.insert(), rows)
        numbers |= _numbers(connection, new)
    rest, borrows = parted(task, numbers)
    return {
        "slug": task.slug,
        "conversation": task.made_from,
        "body": pack(rest),
        "borrows": borrows,
    }


def _history(connection: Connection, slug: str) -> TaskHistory:
    kept = read_bookmark(connection, _HISTORY + slug)
    history, names = TaskHistory.model_validate(kept or {}), ModeNames(connection)

    def now(version: Version) -> Version:
        return version[0], version[1] and names.current(version[1])

    return TaskHistory(
        made=history.made and now(history.made),
        versions=list(map(now, history.versions)),
        whole=history.whole,
        files={file: now(version) for file, version in history.files.items()},
        anonymised=history.anonymised,
    )


def _remember(connection: Connection, slug: str, history: TaskHistory, *seen: Task) -> None:
    versions = list(dict.fromkeys([*history.versions, *(task.version() for task in seen)]))
    write_bookmark(connection, _HISTORY + slug, dict(history) | {"versions": versions})
