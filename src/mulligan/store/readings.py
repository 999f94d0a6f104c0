"""What each detector has read, under which edition and with which tools, and what came of it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, bindparam, cast, func, literal, select

from mulligan.core.jsontext import digest
from mulligan.core.tools import ToolDefinition
from mulligan.store.conversations.rows import unpack_tools
from mulligan.store.database import Queries
from mulligan.store.tables import (
    conversations,
    readings,
    receipts,
    reviews,
    scores,
    shared,
    toolsets,
)

DETECTORS = "detectors"
"""All the detectors as one reviewer, or as an annotator."""

OUTDATED = ""
"""The edition of a reading that must be done again."""

WHOLE_REVIEW = (reviews.c.steps == conversations.c.steps) & (reviews.c.failure == "")
"""It did not fail, and the conversation has not grown since."""

_NO_TOOLSET = 0
_ROWS_AT_ONCE = 10_000
_number = conversations.c.number


class Entry(NamedTuple):
    """One detector's reading of one conversation."""

    edition: str
    marked: bool
    doubts: tuple[str, ...]


Receipt = Mapping[str, Entry]
"""By author."""


class Toolset(NamedTuple):
    """A conversation's tools, as the detectors were given them."""

    undeclared: tuple[str, ...]
    """Those that it calls and does not define."""
    digest: str


class Read(NamedTuple):
    toolset: Toolset
    receipt: Receipt


class Covered(NamedTuple):
    """A conversation that a reviewer has read, as it now stands."""

    id: str
    started: datetime | None
    version: str | None
    """The agent's."""
    edition: str
    """The detector's. Other reviewers have none."""


ToolsetNow = Callable[[Sequence[ToolDefinition], Iterable[str]], Toolset]
"""From the tools that a conversation declares, and the names of those that it calls."""


class Holding(NamedTuple):
    """The stored readings that still hold, in the terms that conversations share."""

    toolsets: set[int]
    receipts: dict[int, Receipt]

    def of(self, toolset: int | None, receipt: int | None) -> Receipt:
        return self.receipts.get(receipt or 0, {}) if toolset in self.toolsets else {}


class StoredReadings(Queries):
    def covered(self, by: str) -> list[Covered]:
        """What an author of findings, or any of the `DETECTORS`, has read, in import order."""
        query = select(conversations.c.id, conversations.c.started, conversations.c.version)
        if by == DETECTORS:
            some = readings.c.receipt.in_(select(receipts.c.key))
            query = query.add_columns(literal("")).join(readings).where(some)
        elif by.startswith("detector:"):
            theirs = (receipts.c.key == readings.c.receipt) & (receipts.c.by == by)
            query = query.add_columns(receipts.c.edition).select_from(
                conversations.join(readings).join(receipts, theirs)
            )
        else:
            query = (
                query.add_columns(literal("")).join(reviews).where(reviews.c.by == by, WHOLE_REVIEW)
            )
        return [
            Covered(id, started and started.replace(tzinfo=UTC), version, edition)
            for id, started, version, edition in self._database.rows(query.order_by(_number))
        ]

    def count_unreviewed(self) -> int:
        query = select(func.count()).select_from(conversations).where(~was_reviewed())
        return int(self._database.value(query))

    def holding(self, editions: Mapping[str, str], toolset_now: ToolsetNow) -> Holding:
        """Tells which readings hold under these editions and tools, and reads no conversation."""
        same, latest, declared = set(), None, list[ToolDefinition]()
        with self._database.reading() as connection:
            for row in connection.execute(select(toolsets).order_by(toolsets.c.declared)).all():
                if row.declared != latest:
                    body = connection.scalar(select(shared.c.body).filter_by(hash=row.declared))
                    latest, declared = row.declared, unpack_tools(body) if body else []
                if toolset_now(declared, row.undeclared).digest == row.digest:
                    same.add(row.key)
            held: dict[int, Receipt] = {
                key: {by: each for by, each in receipt.items() if each.edition == editions.get(by)}
                for key, receipt in receipts_by_key(connection).items()
            }
        return Holding(same, held)

    def owed(self, holding: Holding, authors: Collection[str]) -> dict[int, Receipt]:
        """By number, the conversations that one of them has to read, with what still holds."""
        whole = [key for key, held in holding.receipts.items() if held.keys() >= set(authors)]
        done = _among(readings.c.toolset, holding.toolsets) & _among(readings.c.receipt, whole)
        query = (
            select(_number, readings.c.toolset, readings.c.receipt)
            .outerjoin(readings)
            .where(readings.c.receipt.is_(None) | ~done)
        )
        held = cache(holding.of)  # So that a conversation costs one entry, and no receipt.
        pages = self._database.pages(query, _number, _ROWS_AT_ONCE)
        return {number: held(*keys) for rows in pages for number, *keys in rows}

    def held(self, holding: Holding, numbers: Sequence[int]) -> dict[int, tuple[str, int, Receipt]]:
        """For a few conversations, by number: the id, the steps, and the readings that hold."""
        query = (
            select(_number, conversations.c.id, conversations.c.steps)
            .add_columns(readings.c.toolset, readings.c.receipt)
            .join(readings)
            .where(_number.in_(numbers))
        )
        rows = self._database.rows(query)
        return {number: (id, steps, holding.of(*keys)) for number, id, steps, *keys in rows}

    def counted(self) -> list[tuple[Receipt, int]]:
        """Each receipt, with the number of conversations that have it."""
        query = select(readings.c.receipt, func.count()).group_by(readings.c.receipt)
        with self._database.snapshot() as connection:
            known = receipts_by_key(connection)
            return [(known.get(key, {}), count) for key, count in connection.execute(query)]

    def tidy(self) -> None:
        """Remove the toolsets and receipts that no conversation has any more."""
        with self._database.writing() as connection:
            tidy_readings(connection)


def tidy_readings(connection: Connection) -> None:
    for table, used in ((toolsets, readings.c.toolset), (receipts, readings.c.receipt)):
        connection.execute(table.delete().where(table.c.key.not_in(select(used).distinct())))


def is_fair() -> ColumnElement[bool]:
    """`Review.is_fair`, of a row of `reviews`."""
    whole_corpus = reviews.c.by.startswith("model:") & (reviews.c.sample == "all")
    return (reviews.c.sample == "random") | whole_corpus


def was_reviewed() -> ColumnElement[bool]:
    """Of a row of `conversations`: somebody read all of it for any mistake, and did not pick it."""
    theirs = (
        reviews.c.conversation == conversations.c.id,
        WHOLE_REVIEW,
        is_fair(),
        cast(reviews.c.asked, Text) == "[]",  # Or it speaks of some modes only.
    )
    detected = select(readings.c.receipt).where(readings.c.conversation == _number)
    return detected.exists() | select(reviews.c.by).where(*theirs).exists()


def file_readings(connection: Connection, done: Mapping[str, Read]) -> None:
    """By conversation. Other detectors' readings stay, and are outdated if the tools differ."""
    query = select(_number, conversations.c.id, conversations.c.tools).outerjoin(readings)
    keyed = query.add_columns(readings.c.toolset, readings.c.receipt)
    stored = connection.execute(keyed.where(conversations.c.id.in_(done))).all()
    earlier = receipts_by_key(connection, receipts.c.key.in_({row.receipt or 0 for row in stored}))
    rows, retooled = [], []
    new_toolsets: dict[int, list[dict[str, Any]]] = {}
    new_receipts: dict[int, list[dict[str, Any]]] = {}
    keys: dict[tuple[tuple[str, Entry], ...], int] = {}
    for number, id, declared, old_toolset, old_receipt in stored:
        toolset, receipt = done[id]
        tools_key, others = _key(declared, *toolset), earlier.get(old_receipt, {})
        new_toolsets[tools_key] = [{"declared": declared, **toolset._asdict()}]
        if old_toolset not in (None, tools_key):
            others = {by: each._replace(edition=OUTDATED) for by, each in others.items()}
            retooled.append(id)
        entries = tuple(sorted({**others, **receipt}.items()))
        if entries not in keys:
            keys[entries] = _key(*([by, *each] for by, each in entries))
            new_receipts[keys[entries]] = [{"by": by, **each._asdict()} for by, each in entries]
        rows.append({"conversation": number, "toolset": tools_key, "receipt": keys[entries]})
    for table, wanted in ((toolsets, new_toolsets), (receipts, new_receipts)):
        known = set(connection.scalars(select(table.c.key).where(table.c.key.in_(wanted))))
        if new := [row | {"key": key} for key in wanted.keys() - known for row in wanted[key]]:
            connection.execute(table.insert(), new)
    if rows:
        numbers = [row["conversation"] for row in rows]
        connection.execute(readings.delete().where(readings.c.conversation.in_(numbers)))
        connection.execute(readings.insert(), rows)
    if retooled:  # An annotator's edition cannot tell what was learnt of one conversation's tools.
        theirs = scores.c.conversation.in_(retooled), scores.c.annotator == DETECTORS
        connection.execute(scores.update().where(*theirs), {"retry": True})


def forget_reading(connection: Connection, id: str) -> None:
    """The conversation is no longer the one that was read."""
    connection.execute(readings.delete().where(_of(id)))


def reopen_reading(connection: Connection, id: str) -> None:
    """It has been read, but one of its findings may now have to be withdrawn."""
    connection.execute(readings.update().where(_of(id)), {"toolset": _NO_TOOLSET})


def _of(id: str) -> ColumnElement[bool]:
    return readings.c.conversation == select(_number).filter_by(id=id).scalar_subquery()


def receipts_by_key(
    connection: Connection, *where: ColumnElement[bool]
) -> dict[int, dict[str, Entry]]:
    found: dict[int, dict[str, Entry]] = defaultdict(dict)
    for key, by, edition, marked, doubts in connection.execute(select(receipts).where(*where)):
        found[key][by] = Entry(edition, marked, tuple(doubts))
    return found


def _key(*content: Any) -> int:
    return int(digest(*content), 16) >> 1


def _among(column: ColumnElement[int], keys: Iterable[int]) -> ColumnElement[bool]:
    """Written into the statement, since there may be more than a database takes as parameters."""
    return column.in_(bindparam(None, [*keys, -1], expanding=True, literal_execute=True))
