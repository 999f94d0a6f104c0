"""Stored failure modes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select

from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import OTHER, FailureMode, Finding, Taxonomy
from mulligan.core.jsontext import digest
from mulligan.store.database import Database
from mulligan.store.tables import findings, former_names, modes, taxonomies
from mulligan.store.tasks import ChangedMeanwhile
from mulligan.store.trends import Trends

_FIELDS = [modes.c[name] for name in FailureMode.model_fields]


@dataclass(frozen=True)
class CountedMode:
    mode: FailureMode
    findings: int
    conversations: int
    id: int


class Modes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.trends = Trends(database)

    def counted(self) -> list[CountedMode]:
        """Every mode with its findings that still stand, the commonest first."""
        standing = (findings.c.mode == modes.c.id) & ~findings.c.dismissed
        found = select(func.count()).select_from(findings).where(standing)
        affected = select(func.count(findings.c.conversation.distinct())).where(standing)
        query = select(modes.c.id, *_FIELDS, found.label("found"), affected.label("affected"))
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        rows = sorted(rows, key=lambda row: (-row.affected, row.name))
        return [CountedMode(_mode(row), row.found, row.affected, row.id) for row in rows]

    def ids(self) -> dict[str, int]:
        """Each mode's id, by every name that it has or had, in lower case."""
        with self._database.reading() as connection:
            return _ids(connection)

    def examples(self, id: int, most: int) -> list[Finding]:
        """The latest findings of a mode that still stand, one from each conversation."""
        columns = [column for column in findings.c if column.name != "mode"]
        latest = (
            select(findings.c.id)
            .where(findings.c.mode == id, ~findings.c.dismissed)
            .order_by(findings.c.id.desc())
            .limit(most * 10)
        )
        query = (
            select(*columns, modes.c.name.label("mode"))
            .select_from(findings.join(modes))
            .where(findings.c.id.in_(latest.correlate(None)))
            .order_by(findings.c.id)
        )
        with self._database.reading() as connection:
            one_each = {row.conversation: row for row in connection.execute(query)}
        rows = sorted(one_each.values(), key=lambda row: -row.id)[:most]
        return [Finding.model_validate(row, from_attributes=True) for row in rows]

    def find(self, name: str) -> FailureMode | None:
        with self._database.reading() as connection:
            id = _id_of(connection, name)
            row = connection.execute(select(*_FIELDS).where(modes.c.id == id)).first()
        return _mode(row) if row else None

    def get(self, name: str) -> FailureMode:
        with self._database.reading() as connection:
            return mode_at(connection, mode_id(connection, name))

    def decide(self, name: str, decision: Literal["fix", "fine"], note: str | None) -> None:
        """Record the company's decision. With no `note`, the earlier one stays."""
        with self.editing() as modes:
            modes.change(name, decision=decision, **({} if note is None else {"note": note}))

    @contextmanager
    def editing(self) -> Iterator["ModeEditor"]:
        """Changes to the taxonomy, all made or none."""
        with self._database.writing() as connection:
            yield ModeEditor(connection)

    def freeze(self) -> tuple[Taxonomy, bool]:
        """The modes as they stand under a version number, and whether that version is new."""
        in_use = select(modes.c.id, *_FIELDS).where(~modes.c.retired, modes.c.name != OTHER)
        with self._database.writing() as connection:
            current = {
                row.id: _mode(row) for row in connection.execute(in_use.order_by(modes.c.id))
            }
            if not current:
                raise MulliganError(
                    "there are no failure modes to freeze.", advice="Run: mulligan review"
                )
            latest = _taxonomy(connection, None)
            new = Taxonomy(
                version=latest.version + 1 if latest else 1, frozen=datetime.now(UTC), modes=current
            )
            if latest and latest.meaning == new.meaning:
                return latest, False
            row = new.model_dump(mode="json") | {"frozen": new.frozen}
            connection.execute(taxonomies.insert(), row)
        return new, True

    def taxonomy(self, version: int | None = None) -> Taxonomy | None:
        """That frozen version, or the latest."""
        with self._database.reading() as connection:
            return _taxonomy(connection, version)


class ModeEditor:
    """Decisions, notes and findings follow a mode through every change."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def find(self, name: str) -> FailureMode | None:
        id = _id_of(self._connection, name)
        return mode_at(self._connection, id) if id else None

    def get(self, name: str) -> FailureMode:
        return mode_at(self._connection, mode_id(self._connection, name))

    def expect(self, name: str, version: str) -> None:
        """Refuse to go on if the mode is no longer as it was read."""
        if version_of(self.get(name)) != version:
            raise ChangedMeanwhile(
                f'someone else changed the failure mode "{name}" meanwhile. Nothing was stored.'
            )

    def add(self, mode: FailureMode) -> None:
        """Add `mode`, unless one has or had its name."""
        ensure_mode(self._connection, mode)

    def change(self, current: str, /, **fields: Any) -> FailureMode:
        """Set fields, `name` among them. Unless told otherwise, it is no longer just proposed."""
        id = mode_id(self._connection, current)
        old = mode_at(self._connection, id)
        _checked(fields.get("name", old.name))
        new = FailureMode.model_validate(dict(old) | {"proposed": False} | fields)
        if new.name != old.name:
            if _id_of(self._connection, new.name) not in (None, id):
                raise MulliganError(
                    f'another failure mode is or was named "{new.name}".',
                    advice="Choose another name, or join the two with: mulligan modes merge",
                )
            self._remember(old.name, id)
        self._connection.execute(modes.update().where(modes.c.id == id), new.model_dump())
        if new.wrong != old.wrong:
            theirs = findings.update().where(findings.c.mode == id, findings.c.wrong == old.wrong)
            self._connection.execute(theirs, {"wrong": new.wrong})
        return new

    def merge(self, name: str, into: str) -> FailureMode:
        source, target = (mode_id(self._connection, each) for each in (name, into))
        if source == target:
            return mode_at(self._connection, target)
        gone, kept = (mode_at(self._connection, id) for id in (source, target))
        merged = kept.absorbing(gone)
        twin = findings.alias()
        same = [twin.c[key] == findings.c[key] for key in ("conversation", "step", "by")]
        twinned = select(twin.c.id).where(*same, twin.c.mode == target).exists()
        theirs = findings.c.mode == source
        self._connection.execute(findings.update().where(theirs, ~twinned), {"mode": target})
        self.move(self._connection.scalars(select(findings.c.id).where(theirs)).all(), kept.name)
        renamed = former_names.update().where(former_names.c.mode == source)
        self._connection.execute(renamed, {"mode": target})
        self._connection.execute(modes.delete().where(modes.c.id == source))
        self._remember(gone.name, target)
        return self.change(kept.name, **dict(merged))

    def split(self, name: str, into: str, definition: str, moved: Iterable[int]) -> FailureMode:
        parent = self.change(name)
        if not self.find(into):
            own = {
                "name": _checked(into),
                "definition": definition,
                "exclusions": "",
                "examples": [],
            }
            self.add(parent.model_copy(update=own))
        self.move(moved, into)
        return self.get(into)

    def move(self, finding_ids: Iterable[int], name: str) -> None:
        """File findings under a mode. One that it already has, by the same author, is kept once."""
        target, execute = mode_id(self._connection, name), self._connection.execute
        for id in finding_ids:
            this = findings.c.id == id
            if (row := execute(select(findings).where(this)).first()) is None:
                raise MulliganError(f"there is no finding {id}.")
            same = [findings.c[key] == getattr(row, key) for key in ("conversation", "step", "by")]
            twin = findings.update().where(*same, findings.c.mode == target, ~this)
            if execute(twin.values(dismissed=findings.c.dismissed & row.dismissed)).rowcount:
                execute(findings.delete().where(this))
            else:
                execute(findings.update().where(this), {"mode": target})

    def drop_empty_proposals(self) -> None:
        empty = modes.c.id.not_in(select(findings.c.mode))
        self._connection.execute(modes.delete().where(modes.c.proposed, modes.c.note == "", empty))

    def _remember(self, name: str, id: int) -> None:
        if name == OTHER:
            raise MulliganError(f'"{OTHER}" holds what fits no mode, and keeps its name.')
        self._connection.execute(former_names.delete().where(former_names.c.name == name))
        self._connection.execute(former_names.insert(), {"name": name, "mode": id})


def version_of(mode: FailureMode) -> str:
    return digest(mode.model_dump())


def _checked(name: str) -> str:
    if not name.strip():
        raise MulliganError("a failure mode needs a name.")
    return name.strip()


def mode_at(connection: Connection, id: int) -> FailureMode:
    return _mode(connection.execute(select(*_FIELDS).where(modes.c.id == id)).one())


def _taxonomy(connection: Connection, version: int | None) -> Taxonomy | None:
    query = select(taxonomies).order_by(taxonomies.c.version.desc()).limit(1)
    query = query if version is None else query.where(taxonomies.c.version == version)
    row = connection.execute(query).first()
    if row is None:
        return None
    return Taxonomy(version=row.version, frozen=row.frozen.replace(tzinfo=UTC), modes=row.modes)


def mode_id(connection: Connection, name: str) -> int:
    if (id := _id_of(connection, name)) is None:
        advice = suggest(name, connection.scalars(select(modes.c.name).order_by(modes.c.name)))
        raise MulliganError(f'no failure mode is named "{name}".', advice=advice)
    return id


def ensure_mode(connection: Connection, mode: FailureMode) -> int:
    """The id of the mode of this name, which is added if it is new."""
    return _id_of(connection, mode.name) or int(
        connection.execute(modes.insert().returning(modes.c.id), mode.model_dump()).scalar_one()
    )


def _mode(row: Row[*tuple[Any, ...]]) -> FailureMode:
    return FailureMode(**{name: getattr(row, name) for name in FailureMode.model_fields})


def _id_of(connection: Connection, name: str) -> int | None:
    return _ids(connection).get(name.strip().casefold())


def _ids(connection: Connection) -> dict[str, int]:
    # Compared here because SQLite knows the letter case of ASCII alone.
    names = [*connection.execute(select(former_names.c.mode, former_names.c.name))]
    names += connection.execute(select(modes.c.id, modes.c.name))
    return {known.casefold(): id for id, known in names}
