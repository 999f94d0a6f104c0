"""Many records for a few statements: all are looked up at once, and inserted at once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Column, Connection, Executable, bindparam, select

from mulligan.store.conversations.rows import Packed
from mulligan.store.tables import conversations, records

_MOST_VALUES = 5000
_SEEKS = 50
_path = conversations.c.path


class Arrivals:
    """What the store holds that concerns some records, which are given by their fingerprints."""

    def __init__(self, connection: Connection, expected: Mapping[bytes, Packed]) -> None:
        self._connection = connection
        known = connection.execute(select(records).where(records.c.fingerprint.in_(expected)))
        self._homes: dict[bytes, str] = {row.fingerprint: row.conversation for row in known}
        new = [each for fingerprint, each in expected.items() if fingerprint not in self._homes]
        self._ids = self._present(conversations.c.id, (each.id for each in new))
        named = (each.id for each in new if each.thread == each.id)
        self._threads = self._present(conversations.c.thread, named)
        # Those that the log gives no id share a thread, so only their paths tell them apart.
        unnamed = [each.paths for each in new if each.thread != each.id]
        self._ends = self._present(_path, (key for keys in unnamed for key in keys))
        self._passed = set(self._extended([keys[-1] for keys in unnamed]))
        self._new_records: list[dict[str, Any]] = []

    def home(self, fingerprint: bytes) -> str | None:
        """The conversation that a record went into, if it was imported before."""
        return self._homes.get(fingerprint)

    def remember(self, fingerprint: bytes, id: str) -> None:
        self._homes[fingerprint] = id
        self._new_records.append({"fingerprint": fingerprint, "conversation": id})

    def stands_alone(self, new: Packed) -> bool:
        """Whether it is sure to have no `Writer.candidates`."""
        if new.id in self._ids or (new.thread == new.id and new.thread in self._threads):
            return False
        return new.paths[-1] not in self._passed and self._ends.isdisjoint(new.paths)

    def note(self, written: Packed) -> None:
        """Later records of the batch may overlap what has just been written."""
        self._ids.add(written.id)
        self._threads.add(written.thread)
        self._ends.add(written.paths[-1])
        self._passed.update(written.paths)

    def save(self) -> None:
        if self._new_records:
            self._connection.execute(records.insert(), self._new_records)

    def _present(self, column: Column[Any], values: Iterable[Any]) -> set[Any]:
        wanted = list(set(values))
        found: set[Any] = set()
        for start in range(0, len(wanted), _MOST_VALUES):
            some = wanted[start : start + _MOST_VALUES]
            found.update(
                self._connection.scalars(select(column).where(column.in_(some)).distinct())
            )
        return found

    def _extended(self, paths: Sequence[bytes]) -> Iterator[bytes]:
        """Those of `paths` that a stored conversation goes on from."""
        for start in range(0, len(paths), _SEEKS):
            some = paths[start : start + _SEEKS]
            # Filled up with repeats, since one size of statement is compiled only once.
            values = {f"path{n}": some[n % len(some)] for n in range(_SEEKS)}
            following = self._connection.execute(_following_paths(), values).one()
            pairs = zip(some, following, strict=False)
            yield from (path for path, after in pairs if after and after.startswith(path))


@cache
def _following_paths() -> Executable:
    """For each of some paths, the stored one that sorts next."""
    first = select(_path).order_by(_path).limit(1)
    seeks = (first.where(_path > bindparam(f"path{n}")) for n in range(_SEEKS))
    return select(*(seek.scalar_subquery() for seek in seeks))
