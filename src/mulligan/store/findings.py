"""Stored findings."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, case, func, select

from mulligan.core.conversation import Step
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.findings import (
    ABSENT,
    PERSON,
    FailureMode,
    Finding,
    Mark,
    Mistake,
    Review,
    Sample,
    Statement,
    Wrong,
    choices,
    joined,
    mistakes,
)
from mulligan.core.wording import listed
from mulligan.store.conversations.batches import changed_since
from mulligan.store.corrections import (
    add_correction,
    carry_corrections,
    in_force,
)
from mulligan.store.database import Queries
from mulligan.store.filing import (
    MISTAKE,
    Filing,
    file_finding,
    finding_row,
    replace_reviews,
    update_finding,
    with_corrected,
)
from mulligan.store.modes.rows import ensure_mode, find_id, mode_id
from mulligan.store.readings import WHOLE_REVIEW, Read, file_readings, reopen_reading
from mulligan.store.tables import conversations, corrections, findings, modes, reviews
from mulligan.store.tasks import StoredTasks

_LARGEST_ID = 2**31 - 1
_FILED_AT_ONCE = 500


class Found(NamedTuple):
    by: str
    mode: FailureMode
    marks: dict[str, list[Mark]]
    """By conversation."""
    unfinished: frozenset[str] = frozenset()
    """Conversations that it did not read, or not to the end, where its earlier findings stand."""


class Replaced(NamedTuple):
    new: int
    withdrawn: int
    changed: set[str]
    """The conversations that were left alone."""


class StoredFindings(Queries):
    def listed(
        self,
        *,
        conversation: str | None = None,
        mode: str | None = None,
        dismissed: bool = False,
        since: datetime | None = None,
        version: str | None = None,
        limit: int | None = None,
    ) -> list[Finding]:
        """Findings in the order of conversations and steps; with `dismissed`, those too.

        `since` is in UTC. A `limit` keeps the findings of the conversations that started last.
        """
        conditions: list[ColumnElement[bool]] = [] if dismissed else [~findings.c.dismissed]
        if conversation is not None:
            conditions.append(findings.c.conversation == conversation)
        if mode is not None:
            with self._database.reading() as connection:
                conditions.append(findings.c.mode == mode_id(connection, mode))
        if since is not None:
            conditions.append(conversations.c.started >= since.replace(tzinfo=None))
        if version is not None:
            conditions.append(conversations.c.version == version)
        if limit is None:
            return self._select(*conditions)
        newest = conversations.c.started.desc().nulls_last(), conversations.c.number.desc()
        decisive = findings.c.rank.nulls_last(), findings.c.step, findings.c.id
        kept = select(findings.c.id).join(conversations).where(*conditions)
        kept = kept.order_by(*newest, *decisive).limit(min(limit, _LARGEST_ID))
        return self._select(findings.c.id.in_(kept.correlate(None)))

    def by(self, author: str) -> list[Finding]:
        """All of an author's, dismissed or not, in the order of `listed`."""
        return self._select(findings.c.by == author)

    def mode_names(self) -> list[str]:
        """The modes to file a finding under. Nothing is counted, so it is quick in any store."""
        names = self._database.values(select(modes.c.name).where(~modes.c.retired))
        return sorted(names, key=str.casefold)

    def labelling(self) -> list[Finding]:
        """Those that bear on a reference label: a detector's does only once it is dismissed."""
        return self._select(findings.c.dismissed | ~findings.c.by.startswith("detector:"))

    def ruled_on(self) -> list[Finding]:
        """Those that people made, confirmed or dismissed."""
        return self._select(findings.c.dismissed | (findings.c.by == PERSON))

    def suspects(self) -> set[str]:
        """The conversations with a finding that stands, and that no model made."""
        theirs = ~findings.c.dismissed & ~findings.c.by.startswith("model:")
        return set(self._database.values(select(findings.c.conversation).where(theirs)))

    def examples(self, mode: str, most: int) -> list[Finding]:
        """The latest findings of a mode that still stand, one from each conversation."""
        with self._database.reading() as connection:
            theirs = findings.c.mode == find_id(connection, mode), ~findings.c.dismissed
        latest = (
            select(findings.c.id).where(*theirs).order_by(findings.c.id.desc()).limit(most * 10)
        )
        found = self._select(findings.c.id.in_(latest.correlate(None)))
        one_each = {each.conversation: each for each in sorted(found, key=lambda each: each.id)}
        return sorted(one_each.values(), key=lambda each: -each.id)[:most]

    def get(self, id: int) -> Finding:
        if 0 < id <= _LARGEST_ID and (found := self._select(findings.c.id == id)):
            return found[0]
        raise MulliganError(f"there is no finding {id}.", code="no_such_finding", id=id)

    def mistake(self, id: int) -> Mistake:
        """A finding with all the others of its step and mode."""
        one = self.get(id)
        step = findings.c.conversation == one.conversation, findings.c.step == one.step
        return Mistake(findings=self._select(*step, modes.c.name == one.mode))

    def count_mistakes(self) -> int:
        marked = select(*MISTAKE).where(~findings.c.dismissed).distinct().subquery()
        return int(self._database.value(select(func.count()).select_from(marked)))

    def count_marked(
        self, authors: Collection[str], without: Collection[str]
    ) -> tuple[int, dict[str, int]]:
        """The standing mistakes that these authors mark: their conversations, and all by mode."""
        other = findings.alias()
        same = (other.c[column.name] == column for column in MISTAKE)
        stands = (
            ~findings.c.dismissed | select(other.c.id).where(*same, ~other.c.dismissed).exists()
        )
        theirs = findings.c.by.in_(authors), stands, findings.c.conversation.not_in(without)
        marked = select(*MISTAKE).where(*theirs).distinct().subquery()
        by_mode = select(modes.c.name, func.count()).join(marked, marked.c.mode == modes.c.id)
        flagged = select(func.count(findings.c.conversation.distinct())).where(*theirs)
        counts = self._database.rows(by_mode.group_by(modes.c.name))
        return self._database.value(flagged), {row[0]: row[1] for row in counts}

    def add(
        self,
        conversation: str,
        mark: Mark,
        mode: FailureMode,
        by: str,
        *,
        chosen: Wrong | None = None,
        settle: bool = False,
    ) -> Finding:
        """Store a finding, joined to any of the same step, mode and author.

        `chosen` is what a person says was wrong. With `settle`, it overrules earlier choices.
        """
        mode = mode.model_copy(update={"wrong": chosen or mode.wrong})
        said = [Statement(reason=mark.reason, wrong=chosen).model_dump()] if by == PERSON else []
        with self._database.writing() as connection:
            row = finding_row(conversation, mark, mode, ensure_mode(connection, mode), by)
            id = file_finding(connection, row | {"statements": said}, settle=settle)
        return self.get(id)

    def revise(
        self,
        id: int,
        number: int,
        mark: Mark,
        chosen: Wrong | None,
        mode: FailureMode,
        version: str | None = None,
    ) -> Finding:
        """Put `mark` in place of one statement of people's finding.

        The other statements follow it to another mode, and not to another step.
        """
        with self._database.writing() as connection:
            self._refuse_stale(id, version)
            found = self.get(id)
            if found.by != PERSON or found.dismissed or number not in range(len(found.said)):
                raise MulliganError("only a person's mark that stands can be edited.")
            said = Statement(reason=mark.reason, wrong=chosen)
            before, after = found.said[:number], found.said[number + 1 :]
            old = connection.execute(select(findings).where(findings.c.id == id)).mappings().one()
            target = ensure_mode(connection, mode)
            if mark.step == found.step:
                carry_corrections(connection, old, target)
                row = {**old, "mode": target, "evidence": mark.evidence}
                row |= _stating([*before, said, *after], mode.wrong)
            else:
                row = finding_row(found.conversation, mark, mode, target, PERSON)
                row |= _stating([said], mode.wrong)
                if before or after:
                    usual = connection.scalar(
                        select(modes.c.wrong).where(modes.c.id == old["mode"])
                    )
                    connection.execute(update_finding(id), _stating([*before, *after], usual))
                else:
                    self._refuse_to_strand(found)
                    row |= {"id": id, "severity": found.severity, "at_fault": found.at_fault}
            id = file_finding(connection, row)
        return self.get(id)

    def _refuse_to_strand(self, found: Finding) -> None:
        """A correction begins at its step and a task tests it, so neither can follow a move."""
        is_shared = len(self.mistake(found.id).findings) > 1
        if found.correction and (found.correction_by == PERSON or not is_shared):
            raise MulliganError(
                f"this mark has a correction, which begins at {found.place} and cannot move.",
                advice="Take the correction back first, or keep it and mark the other step too.",
                code="mark_is_corrected",
            )
        made = [
            f'"{task.title or task.slug}"'
            for task in StoredTasks(self._database).of_conversation(found.conversation)
            if task.source and task.source.step == found.step and not task.retired
            if task.source.finding == found.id or task.failure_mode == found.mode
        ]
        if made:
            raise MulliganError(
                f"{found.place} would still be tested by {listed(made)}, made from this mark.",
                advice="Retire that first, or keep it and mark the other step too.",
                code="mark_has_tasks",
            )

    def correct(self, id: int, steps: Sequence[Step], by: str, expected: str = "") -> Finding:
        """Give a finding's mistake a correction. The one that it had is kept beneath."""
        with self._database.writing() as connection:
            self.get(id)
            add_correction(connection, id, steps, by, expected)
        return self.get(id)

    def uncorrect(self, id: int) -> Finding:
        """Remove the correction in force, which brings back the one before it."""
        with self._database.writing() as connection:
            if self.get(id).correction is None:
                problem = f"finding {id} has no correction to take back."
                raise MulliganError(problem, code="not_corrected", id=id)
            connection.execute(corrections.delete().where(_its_correction(connection, id)))
            reopen_reading(connection, self.get(id).conversation)
        return self.get(id)

    def confirm(self, id: int, wrong: Wrong | None = None, version: str | None = None) -> Finding:
        """People's finding on the same step and mode: a copy, unless they already made one.

        A model's correction of it becomes theirs too. `wrong` amends what was wrong.
        """
        with self._database.writing() as connection:
            self._refuse_stale(id, version)
            found = self.get(id)
            if found.dismissed:
                advice = "To confirm it, undo that first."
                problem = f"finding {id} has been dismissed."
                raise MulliganError(problem, advice=advice, code="finding_dismissed", id=id)
            _confirm_correction(connection, id, confirmed=True)
            mistake = self.mistake(id)
            own = next((each for each in mistake.findings if each.by == PERSON), None)
            said = [Statement(reason=found.reason, wrong=wrong, confirms=True).model_dump()]
            if own and own.label != ABSENT and not wrong:
                id = own.id
                connection.execute(update_finding(id), {"dismissed": False, "dismissal": ""})
            elif copy := mistake.confirmation:
                id = copy.id
                connection.execute(update_finding(id), {"wrong": wrong, "statements": said})
            else:
                mode = FailureMode(name=found.mode, wrong=wrong or found.wrong)
                row = finding_row(
                    found.conversation, found, mode, mode_id(connection, mode.name), PERSON
                )
                row |= {"label": "", "uncorrected": "", "statements": said}
                id = file_finding(connection, row)
        return self.get(id)

    def unconfirm(self, id: int, version: str | None = None) -> Finding:
        """Remove the copy that `confirm` made. Dismissing it would call the step right."""
        with self._database.writing() as connection:
            self._refuse_stale(id, version)
            found = self.get(id)
            had_one = _confirm_correction(connection, id, confirmed=False)
            if not ((copy := self.mistake(id).confirmation) or had_one):
                raise MulliganError(
                    f"finding {id} has no confirmation to take back.",
                    advice="Where a person gave a reason of their own, dismiss their finding.",
                    code="not_confirmed",
                    id=id,
                )
            if copy and found.correction and len(self.mistake(id).findings) == 1:
                copy = None  # It is all that holds the correction.
            if copy:
                connection.execute(findings.delete().where(findings.c.id == copy.id))
        return found if copy and copy.id == id else self.get(id)

    def dismiss(self, id: int, *, dismissed: bool = True, reason: str = "") -> Finding:
        """`reason` is added to those of earlier dismissals, which go when it stands again."""
        self.dismiss_each([id], dismissed=dismissed, reason=reason)
        return self.get(id)

    def dismiss_each(
        self, ids: Sequence[int], *, dismissed: bool, reason: str, version: str | None = None
    ) -> None:
        """All of them or none."""
        with self._database.writing() as connection:
            for id in ids:
                self._refuse_stale(id, version)
            for found in [self.get(id) for id in ids]:
                if found.label == ABSENT and not dismissed:
                    raise MulliganError(
                        f"finding {found.id} records that a mode is absent, and marks no step.",
                        advice="Mark the wrong step instead.",
                        code="marks_no_step",
                    )
                why = joined(found.dismissal, reason) if dismissed else ""
                connection.execute(
                    update_finding(found.id), {"dismissed": dismissed, "dismissal": why}
                )
                if not dismissed:
                    reopen_reading(connection, found.conversation)

    def replace(
        self,
        found: Sequence[Found],
        stamps: Mapping[str, int],
        read: Mapping[str, Read] | None = None,
    ) -> Replaced:
        """Make these marks all that their authors find in the conversations of `stamps`.

        A finding that is found again keeps its id, a dismissed one stays dismissed, and a corrected
        one stays. A conversation that is no longer as it was read is left alone, since its steps
        may have moved. What was `read` is noted in the same transaction.
        """
        authors = {each.by for each in found}
        with self._database.writing() as connection:
            changed = changed_since(connection, stamps)
            unchanged = findings.c.conversation.in_(stamps.keys() - changed)
            stored = {
                (row.by, row.conversation, row.step): row
                for row in connection.execute(with_corrected().where(unchanged))
                if row.by in authors
            }
            new, reworded = [], []
            for by, mode, marks, _ in found:
                wanted = {(id, m.step): m for id in marks if id not in changed for m in marks[id]}
                filed_under = 0
                for (id, step), mark in wanted.items():
                    if (row := stored.pop((by, id, step), None)) is None:
                        filed_under = filed_under or ensure_mode(connection, mode)
                        new.append(finding_row(id, mark, mode, filed_under, by))
                    elif (mark.reason, mark.evidence) != (row.reason, row.evidence):
                        reworded.append(
                            {"old": row.id, "reason": mark.reason, "evidence": mark.evidence}
                        )
            kept = {(each.by, id) for each in found for id in each.unfinished}
            gone = [
                {"old": row.id}
                for row in stored.values()
                if not (row.dismissed or row.corrected or (row.by, row.conversation) in kept)
            ]
            old = findings.c.id == bindparam("old")
            if new:
                connection.execute(findings.insert(), new)
            if reworded:
                connection.execute(findings.update().where(old), reworded)
            if gone:
                connection.execute(findings.delete().where(old), gone)
            if read:
                file_readings(connection, {id: read[id] for id in read.keys() - changed})
        return Replaced(len(new), len(gone), changed)

    def file_review(self, review: Review, marks: Sequence[tuple[Mark, FailureMode]]) -> int:
        """Store a review with its findings, in place of its author's earlier ones; count them.

        A mode that is new is added. What a person dismissed stays dismissed, and so does
        what has a correction that a person made, confirmed or asked for.
        """
        with self._database.writing() as connection:
            return replace_reviews(connection, [(review, marks)])

    def file_reviews(self, filings: Sequence[Filing]) -> None:
        """`file_review` for each, in a few statements. No two share author and conversation."""
        for start in range(0, len(filings), _FILED_AT_ONCE):
            with self._database.writing() as connection:
                replace_reviews(connection, filings[start : start + _FILED_AT_ONCE])

    def redraw(self, review: Review, sample: Sample) -> None:
        """Count a review as drawn in another way."""
        same = reviews.c.conversation == review.conversation, reviews.c.by == review.by
        with self._database.writing() as connection:
            connection.execute(reviews.update().where(*same), {"sample": sample})

    def reviews(self, by: str | None = None) -> list[Review]:
        query = select(reviews) if by is None else select(reviews).where(reviews.c.by == by)
        return [Review(**row._asdict()) for row in self._database.rows(query)]

    def with_void(self, conversation: str | None = None) -> list[Review]:
        """The reviews that had void findings, in the order of their conversations."""
        query = select(reviews).join(conversations).where(reviews.c.voided > 0)
        if conversation is not None:
            query = query.where(reviews.c.conversation == conversation)
        rows = self._database.rows(query.order_by(conversations.c.number, reviews.c.by))
        return [Review(**row._asdict()) for row in rows if row.void]

    def complete_reviews(self) -> list[Review]:
        """Those that did not fail, of conversations that have not grown since."""
        rows = self._database.rows(select(reviews).join(conversations).where(WHOLE_REVIEW))
        return [Review(**row._asdict()) for row in rows]

    def _refuse_stale(self, id: int, version: str | None) -> None:
        """`version` is that of the finding's mistake, as somebody saw it."""
        if version is None:
            return
        is_there = 0 < id <= _LARGEST_ID and self._select(findings.c.id == id)
        now = mistakes(self.mistake(id).findings) if is_there else []
        if [each.version for each in now] != [version]:
            raise ChangedMeanwhile("someone else changed this finding meanwhile.")

    def _select(self, *conditions: ColumnElement[bool]) -> list[Finding]:
        columns = [column for column in findings.c if column.name != "mode"]
        author = case((corrections.c.confirmed, PERSON), else_=func.coalesce(corrections.c.by, ""))
        query = (
            select(*columns, modes.c.name.label("mode"))
            .add_columns(corrections.c.steps.label("correction"), author.label("correction_by"))
            .add_columns(func.coalesce(corrections.c.expected, "").label("expected"))
            .select_from(
                findings.join(modes)
                .join(conversations)
                .outerjoin(corrections, corrections.c.id == in_force())
            )
            .where(*conditions)
            .order_by(conversations.c.number, findings.c.step, findings.c.id)
        )
        return [Finding(**row._asdict()) for row in self._database.rows(query)]


def _stating(said: Sequence[Statement], usual: Wrong | None) -> dict[str, Any]:
    """The columns that follow from people's statements."""
    if not choices(said):  # Whoever overruled the others has taken that back.
        said = [each.model_copy(update={"overruled": False}) for each in said]
    return {
        "reason": "\n".join(dict.fromkeys(each.reason for each in said)),
        "wrong": next(iter(choices(said)), usual),
        "statements": [each.model_dump() for each in said],
    }


def _its_correction(connection: Connection, id: int) -> ColumnElement[bool]:
    its = connection.scalar(select(in_force()).select_from(findings).where(findings.c.id == id))
    return corrections.c.id == its


def _confirm_correction(connection: Connection, id: int, *, confirmed: bool) -> bool:
    """Whether the finding had a model's correction whose standing this changed."""
    otherwise = corrections.c.by != PERSON, corrections.c.confirmed != confirmed
    change = corrections.update().where(_its_correction(connection, id), *otherwise)
    return bool(connection.execute(change, {"confirmed": confirmed}).rowcount)
