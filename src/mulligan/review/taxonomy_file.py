"""The taxonomy as a file that a person can edit."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from mulligan.core.data import Written, optional, problems, refusal
from mulligan.core.findings import OTHER, FailureMode
from mulligan.core.jsontext import dumps
from mulligan.files import read_json, write_text
from mulligan.store import Store
from mulligan.store.modes.editor import ModeEditor


class _Entry(FailureMode):
    was: list[str] = optional([])
    """Modes that this one takes the place of: one is renamed, and several are merged."""


class _File(Written):
    format: Literal["mulligan.taxonomy/v1"]
    modes: list[_Entry]


@dataclass
class Changes:
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    not_in_file: list[str] = field(default_factory=list)
    """These stay as they are."""


def export_modes(modes: list[FailureMode], path: Path) -> int:
    """`proposed` is left out: whatever a person brings back in is theirs."""
    kept = sorted((m for m in modes if m.name != OTHER), key=lambda m: (m.category, m.name))
    entries = [mode.model_dump(exclude={"proposed"}) for mode in kept]
    write_text(path, dumps({"format": "mulligan.taxonomy/v1", "modes": entries}, indent=2))
    return len(entries)


def import_modes(store: Store, path: Path) -> Changes:
    """Make the file's changes, all or none."""
    advice = "Correct the file. Nothing has been changed."
    try:
        entries = _File.model_validate(read_json(path)).modes
    except ValidationError as error:
        raise refusal(problems(error), where=str(path), advice=advice) from None
    names = [name.casefold() for entry in entries for name in {entry.name, *entry.was}]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise refusal(
            [f'"{name}" is named twice' for name in twice], where=str(path), advice=advice
        )
    changes, covered = Changes(), {OTHER}
    with store.modes.editing() as modes:
        for entry in entries:
            before = modes.find(entry.name)
            after = _apply(modes, entry)
            covered.add(after.name)
            if before is None and not entry.was:
                changes.added.append(after.name)
            elif after != before:
                changes.changed.append(after.name)
    changes.not_in_file = [m.mode.name for m in store.modes.counted() if m.mode.name not in covered]
    return changes


def _apply(modes: ModeEditor, entry: _Entry) -> FailureMode:
    given = {name: getattr(entry, name) for name in entry.model_fields_set - {"was"}}
    if not modes.find(entry.name):
        if entry.was:
            modes.change(entry.was[0], name=entry.name)
        else:
            modes.add(FailureMode(**given))
    own = modes.get(entry.name)
    # An older file must not undo a decision or a note made since, nor a rename.
    given = {key: value for key, value in given.items() if value or key not in ("decision", "note")}
    if own.name.casefold() != entry.name.casefold():
        del given["name"]
    mode = modes.change(entry.name, **given)
    for former in entry.was:
        mode = modes.merge(former, into=entry.name)
    return mode
