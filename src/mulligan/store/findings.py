"""Stored findings."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, select

from mulligan.core.errors import MulliganError
from mulligan.core.findings import ABSENT, NO_STEP, PERSON, FailureMode, Finding, Mark, Review
from mulligan.store.conversations.batches import changed_since
from mulligan.store.database import Database
from mulligan.store.modes.rows import ensure_mode, find_id, mode_id
from mulligan.store.tables import conversations, findings, modes, reviews

_LARGEST_ID = 2**31 - 1
_IDENTITY = ("conversation", "step", "mode", "by")


class Found(NamedTuple):
    by: str
    mode: FailureMode
    marks: Mapping[str, Sequence[Mark]]
    """By conversation."""


class Replaced(NamedTuple):
    new: int
    withdrawn: int
    changed: set[str]
    """The conversations that were left alone."""


class StoredFindings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(
        self, *, conversation: str | None = None, mode: str | None = None, dismissed: bool = False
    ) -> list[Finding]:
        """Findings in the order of conversations and steps; with `dismissed`, those too."""
        conditions: list[ColumnElement[bool]] = [] if dismissed else [~findings.c.dismissed]
        if conversation is not None:
            conditions.append(findings.c.conversation == conversation)
        if mode is not None:
            with self._database.reading() as connection:
                conditions.append(findings.c.mode == mode_id(connection, mode))
        return self._select(*conditions)

    def mode_names(self) -> list[str]:
        """The modes to file a finding under. Nothing is counted, so it is quick in any store."""
        with self._database.reading() as connection:
            names = connection.scalars(select(modes.c.name).where(~modes.c.retired))
            return sorted(names, key=str.casefold)

    def labelling(self) -> list[Finding]:
        """Those that bear on a reference label: a detector's does only once it is dismissed."""
        return self._select(findings.c.dismissed | ~findings.c.by.startswith("detector:"))

    def suspects(self) -> set[str]:
        """The conversations with a finding that stands, and that no model made."""
        theirs = ~findings.c.dismissed & ~findings.c.by.startswith("model:")
        with self._database.reading() as connection:
            return set(connection.scalars(select(findings.c.conversation).where(theirs)))

    def get(self, id: int) -> Finding:
        if 0 < id <= _LARGEST_ID and (found := self._select(findings.c.id == id)):
            return found[0]
        raise MulliganError(
            f"there is no finding {id}.", advice="See the findings with: mulligan findings list"
        )

    def add(
        self, conversation: str, mark: Mark, mode: FailureMode, by: str, *, join: bool = False
    ) -> Finding:
        """Store one finding. The same step, mode and author again rewrites the earlier one.

        With `join`, an earlier one that still stands keeps what it says and gains the new reason
        and evidence: all people are one author.
        """
        with self._database.writing() as connection:
            row = _row(conversation, mark, mode, ensure_mode(connection, mode), by)
            same = [findings.c[key] == row[key] for key in _IDENTITY]
            earlier = connection.execute(select(findings).where(*same)).first()
            if earlier and join and not earlier.dismissed:
                is_said = f"\n{mark.reason}\n" in f"\n{earlier.reason}\n"
                row = {
                    "reason": earlier.reason if is_said else f"{earlier.reason}\n{mark.reason}",
                    "evidence": list(dict.fromkeys([*earlier.evidence, *mark.evidence])),
                }
            connection.execute(
                findings.update().where(*same) if earlier else findings.insert(), row
            )
        return self._select(*same)[0]

    def confirm(self, id: int) -> Finding:
        """A person's finding on the same step and mode: a copy, unless they already made one."""
        self.get(id)
        with self._database.writing() as connection:
            found = connection.execute(select(findings).where(findings.c.id == id)).first()
            if found is None or found.dismissed:
                raise MulliganError(
                    f"finding {id} has been dismissed.", advice="To confirm it, undo that first."
                )
            row = dict(found._mapping) | {"by": PERSON, "label": ""}
            del row["id"]
            same = [findings.c[key] == row[key] for key in _IDENTITY]
            own = connection.execute(select(findings).where(*same)).first()
            if own is None:
                connection.execute(findings.insert(), row)
            else:
                change = row if own.label == ABSENT else {"dismissed": False}
                connection.execute(findings.update().where(*same), change)
        return self._select(*same)[0]

    def unconfirm(self, id: int) -> Finding:
        """Remove the copy that `confirm` made. Dismissing it would call the step right."""
        found = self.get(id)
        with self._database.writing() as connection:
            copy = findings.delete().where(
                findings.c.conversation == found.conversation,
                findings.c.step == found.step,
                findings.c.mode == mode_id(connection, found.mode),
                findings.c.by == PERSON,
                findings.c.reason == found.reason,
                findings.c.id != id,
                ~findings.c.dismissed,
            )
            if not connection.execute(copy).rowcount:
                raise MulliganError(
                    f"finding {id} has no confirmation to take back.",
                    advice="Where a person gave a reason of their own, dismiss their finding.",
                )
        return found

    def dismiss(self, id: int, *, dismissed: bool = True) -> Finding:
        if self.get(id).label == ABSENT and not dismissed:
            raise MulliganError(
                f"finding {id} records that a mode is absent, and marks no step.",
                advice="Mark the wrong step with: mulligan findings add",
            )
        with self._database.writing() as connection:
            connection.execute(
                findings.update().where(findings.c.id == id), {"dismissed": dismissed}
            )
        return self.get(id)

    def replace(self, found: Sequence[Found], stamps: Mapping[str, int]) -> Replaced:
        """Make these marks all that their authors find in the conversations of `stamps`.

        A finding that is found again keeps its id, and a dismissed one stays dismissed. A
        conversation that is no longer as it was read is left alone, since its steps may have moved.
        """
        authors = {each.by for each in found}
        with self._database.writing() as connection:
            changed = changed_since(connection, stamps)
            there = select(findings).where(findings.c.conversation.in_(stamps.keys() - changed))
            stored = {
                (row.by, row.conversation, row.step): row
                for row in connection.execute(there)
                if row.by in authors
            }
            new, reworded = [], []
            for by, mode, marks in found:
                wanted = {(id, m.step): m for id in marks if id not in changed for m in marks[id]}
                filed_under = 0
                for (id, step), mark in wanted.items():
                    if (row := stored.pop((by, id, step), None)) is None:
                        filed_under = filed_under or ensure_mode(connection, mode)
                        new.append(_row(id, mark, mode, filed_under, by))
                    elif (mark.reason, mark.evidence) != (row.reason, row.evidence):
                        reworded.append(
                            {"old": row.id, "reason": mark.reason, "evidence": mark.evidence}
                        )
            gone = [{"old": row.id} for row in stored.values() if not row.dismissed]
            old = findings.c.id == bindparam("old")
            if new:
                connection.execute(findings.insert(), new)
            if reworded:
                connection.execute(findings.update().where(old), reworded)
            if gone:
                connection.execute(findings.delete().where(old), gone)
        return Replaced(len(new), len(gone), changed)

    def file_review(self, review: Review, marks: Sequence[tuple[Mark, FailureMode]]) -> int:
        """Store a review with its findings, in place of its author's earlier ones; count them.

        A mode that is new is added. What a person dismissed stays dismissed.
        """
        theirs = [findings.c.conversation == review.conversation, findings.c.by == review.by]
        earlier = [reviews.c.conversation == review.conversation, reviews.c.by == review.by]
        with self._database.writing() as connection:
            connection.execute(reviews.delete().where(*earlier))
            newest = review.newest_mode or connection.scalar(select(func.max(modes.c.id))) or 0
            connection.execute(reviews.insert(), review.model_dump() | {"newest_mode": newest})
            if review.failure:
                return 0
            stored = connection.execute(select(findings).where(*theirs)).all()
            dismissed = {_spot(row.step, row.mode) for row in stored if row.dismissed}
            ids = {(row.step, row.mode): row.id for row in stored}
            connection.execute(findings.delete().where(*theirs, ~findings.c.dismissed))
            rows = {
                (mark.step, id): _row(review.conversation, mark, mode, id, review.by)
                for mark, mode in reversed(marks)
                if _spot(mark.step, find_id(connection, mode.name)) not in dismissed
                for id in [ensure_mode(connection, mode)]
            }
            for key, row in reversed(rows.items()):
                connection.execute(
                    findings.insert(), row | ({"id": ids[key]} if key in ids else {})
                )
        return len(rows)

    def reviews(self, by: str | None = None) -> list[Review]:
        query = select(reviews) if by is None else select(reviews).where(reviews.c.by == by)
        with self._database.reading() as connection:
            return [
                Review.model_validate(dict(row)) for row in connection.execute(query).mappings()
            ]

    def complete_reviews(self) -> list[Review]:
        """Those that did not fail, of conversations that have not grown since."""
        whole = (reviews.c.steps == conversations.c.steps) & (reviews.c.failure == "")
        with self._database.reading() as connection:
            rows = connection.execute(select(reviews).join(conversations).where(whole)).mappings()
            return [Review.model_validate(dict(row)) for row in rows]

    def _select(self, *conditions: ColumnElement[bool]) -> list[Finding]:
        columns = [column for column in findings.c if column.name != "mode"]
        query = (
            select(*columns, modes.c.name.label("mode"))
            .select_from(findings.join(modes).join(conversations))
            .where(*conditions)
            .order_by(conversations.c.number, findings.c.step, findings.c.id)
        )
        with self._database.reading() as connection:
            rows = connection.execute(query)
            return [Finding.model_validate(row, from_attributes=True) for row in rows]


def _spot(step: int, mode: int | None) -> tuple[int, int | None]:
    """What a dismissal speaks of: a step under any mode, or one mode of the whole conversation."""
    return step, mode if step == NO_STEP else None


def _row(conversation: str, mark: Mark, mode: FailureMode, id: int, by: str) -> dict[str, Any]:
    fields = {"conversation": conversation, "mode": id, "wrong": mode.wrong, "by": by}
    return {name: getattr(mark, name) for name in Mark.model_fields} | fields | {"dismissed": False}
