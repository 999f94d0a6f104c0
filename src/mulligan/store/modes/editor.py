"""Changing failure modes, inside one transaction."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, select

from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.findings import OTHER, FailureMode
from mulligan.core.jsontext import digest
from mulligan.store.findings import file_finding
from mulligan.store.modes.rows import ensure_mode, find_id, mode_at, mode_id
from mulligan.store.tables import findings, former_names, modes


class ModeEditor:
    """Decisions, notes and findings follow a mode through every change."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def find(self, name: str) -> FailureMode | None:
        id = find_id(self._connection, name)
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
            if find_id(self._connection, new.name) not in (None, id):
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
        """File findings under a mode. Two by one author on one step are joined."""
        target, execute = mode_id(self._connection, name), self._connection.execute
        for id in finding_ids:
            this = findings.c.id == id
            if (row := execute(select(findings).where(this)).first()) is None:
                raise MulliganError(f"there is no finding {id}.")
            file_finding(self._connection, {**row._mapping, "mode": target})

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
