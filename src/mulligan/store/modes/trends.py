"""When the conversations that have each failure mode took place."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime

from sqlalchemy import Date, func, select

from mulligan.store.database import Database
from mulligan.store.tables import conversations, findings, reviews, scores, tasks, taxonomies


@dataclass(frozen=True)
class Days:
    """Conversations by the day on which they started, in UTC. `None` holds those with no time."""

    all: dict[date | None, int]
    marked: dict[int, dict[date | None, int]]
    """By the failure mode's id."""
    last_marked: dict[int, datetime]


@dataclass(frozen=True)
class Sizes:
    """Quick to read, and changed by nearly every write."""

    conversations: int
    newest_conversation: int
    newest_finding: int
    reviews: int
    scores: int
    taxonomies: int
    tasks: int
    task_bytes: int


class Trends:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sizes(self) -> Sizes:
        parts = [
            select(func.count()).select_from(conversations),
            select(func.max(conversations.c.number)),
            select(func.max(findings.c.id)),
            *(select(func.count()).select_from(t) for t in (reviews, scores, taxonomies, tasks)),
            select(func.sum(func.length(tasks.c.body))),
        ]
        with self._database.reading() as connection:
            row = connection.execute(select(*(part.scalar_subquery() for part in parts))).one()
        return Sizes(*(value or 0 for value in row))

    def days(self) -> Days:
        started = conversations.c.started
        day = func.date(started, type_=Date)
        pairs = select(findings.c.mode, findings.c.conversation).where(~findings.c.dismissed)
        marks = pairs.distinct().subquery()
        by_mode = (
            select(marks.c.mode, day, func.count(), func.max(started))
            .join_from(marks, conversations, marks.c.conversation == conversations.c.id)
            .group_by(marks.c.mode, day)
            .order_by(day.nulls_first())
        )
        marked: dict[int, dict[date | None, int]] = defaultdict(dict)
        last = {}
        with self._database.reading() as connection:
            for mode, when, count, latest in connection.execute(by_mode):
                marked[mode][when] = count
                if latest:
                    last[mode] = latest.replace(tzinfo=UTC)
            # Read second, so that an import meanwhile cannot leave a share above 100%.
            totals = connection.execute(
                select(day, func.count()).group_by(day).order_by(day.nulls_first())
            )
            return Days({row[0]: row[1] for row in totals}, dict(marked), last)
