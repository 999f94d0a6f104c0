"""`workspace.modes`: failure modes, how common each is, and where it stands."""

import builtins
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import StrictBool

from mulligan.annotate.labels import frozen_taxonomy
from mulligan.annotate.queue import Queue, queue, turn_down
from mulligan.annotate.rates import By, ModeRates, rates
from mulligan.annotate.rates import Rate as Rate
from mulligan.core.conversation.times import past_moment
from mulligan.core.data import Data
from mulligan.core.errors import BadOption, MulliganError, suggest
from mulligan.core.findings import FailureMode, Finding, Shipment, joined, name_key
from mulligan.core.progress import Note, Progress
from mulligan.core.wording import listed
from mulligan.review.discovery.growth import GroupSizes
from mulligan.review.taxonomy_file import Changes, export_modes, import_modes
from mulligan.workspace.findings import Findings
from mulligan.workspace.home import Home, Noun
from mulligan.workspace.modes.board import Board, Counts, ListedMode, ShownMode, shown_now
from mulligan.workspace.modes.discovery import Discovery, discover
from mulligan.workspace.parameters import Amount, Count, Names


class Frozen(Data):
    version: int
    new: bool
    modes: list[FailureMode]
    more_to_learn: bool = False
    """There are notes or rulings that this version's annotators are not told."""


class ExportedModes(Data):
    file: Path
    modes: int


class Shipped(Data):
    name: str
    shipped: Shipment | None
    """The fix that now counts. After an undo there may be none."""
    notes: list[Note] = []


class Modes(Noun):
    """A change with the mode's `version` as it was read is refused if it comes too late."""

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._counts = Counts(home)

    def list(
        self, *, all: bool = False, annotator: str | None = None, by: By | None = None
    ) -> builtins.list[ListedMode]:
        """Failure modes, the commonest first, with their rates; with `all`, retired ones too."""
        store = self._home.store
        modes = [each for each in store.modes.counted() if all or not each.mode.retired]
        found, unknown = rates(store, annotator, by), ModeRates(groups=[] if by else None)
        return [
            ListedMode(**dict(shown), **dict(found.get(each.id, unknown)))
            for each, shown in zip(modes, shown_now(self._home, modes), strict=True)
        ]

    def show(self, name: str) -> ShownMode:
        """A mode's definition, decision, counts and standing, by any name that it has or had."""
        return shown_now(self._home, self._home.store.modes.counted(name))[0]

    def decide(
        self, name: str, *, fix: StrictBool, note: str | None = None, version: str | None = None
    ) -> FailureMode:
        """Record whether it is a mistake to fix. `note` is added to any that was not seen."""
        if note is not None and version is None:
            earlier = self.get(name)
            note, version = joined(earlier.note, note), earlier.version
        return self._change(name, version, decision="fix" if fix else "fine", note=note)

    def shipped(
        self,
        name: str,
        *,
        at: str | datetime | None = None,
        version: str | None = None,
        undo: bool = False,
    ) -> Shipped:
        """Record when, or in which version of the agent, a fix went out. The latest one counts."""
        store, notes = self._home.store, []
        mode, version = store.modes.get(name), (version or "").strip() or None
        if [at is not None, version is not None, undo].count(True) != 1:
            advice = "Give a time or a version, or undo the last."
            raise MulliganError("this needs one answer.", advice=advice, code="time_or_version")
        if undo:
            store.modes.unship(name)
        elif not mode.is_raised:
            problem = f'reviews no longer raise "{mode.name}", so its fix cannot be watched.'
            raise MulliganError(problem, advice="Put it back in use, and decide to fix it.")
        else:
            when, now = None if at is None else past_moment(at, "at"), datetime.now(UTC)
            fix = Shipment(at=when, version=version, recorded=now, meaning=mode.meaning)
            store.modes.ship(name, fix)
        if version and version not in (known := store.conversations.versions()):
            text = f'no conversation is of version "{version}" yet.'
            # Another number is another release, and no slip of the pen.
            respelt = [each for each in known if _numbers(each) == _numbers(version)]
            advice = suggest(version, respelt) if respelt else "Import its logs once it is out."
            notes.append(Note(text=text, advice=advice, code="version_not_seen"))
        counts = store.modes.shipments().get(store.modes.names().id(name) or 0)
        return Shipped(name=mode.name, shipped=counts, notes=notes)

    def take_back_fix(self, name: str, recorded: datetime) -> None:
        """As `shipped` with `undo`, if the fix that counts is still the one `recorded` then."""
        self._home.store.modes.unship(name, recorded)

    def edit(
        self,
        current: str,
        /,
        *,
        name: str | None = None,
        category: str | None = None,
        definition: str | None = None,
        exclusions: str | None = None,
        example: Names | None = None,
        note: str | None = None,
        version: str | None = None,
    ) -> FailureMode:
        """Rename or redefine a mode. `example` replaces all of its examples."""
        return self._change(
            current,
            version,
            name=name,
            category=category and category.strip(),
            definition=definition,
            exclusions=exclusions,
            examples=example,
            note=note,
        )

    def rename(self, name: str, to: str) -> FailureMode:
        """Findings and tasks follow, and the old name still leads to the mode."""
        return self.edit(name, name=to)

    def merge(
        self, names: Names, *, into: str | None = None, version: str | None = None
    ) -> FailureMode:
        """Join modes into a known or a new one, by default the last. `version` is the first's."""
        every = names if into is None else [*names, into]
        if len(set(map(name_key, every))) < 2:
            advice = "Choose another failure mode to merge this one into."
            raise MulliganError("a merge needs two modes.", advice=advice, code="one_mode")
        with self._home.store.modes.editing() as modes:
            modes.expect(names[0], version)
            if into is not None and not modes.find(into):
                modes.change(names[0], name=into)
            for name in names:
                modes.merge(name, every[-1])
            return modes.get(every[-1])

    def split(
        self, name: str, *, into: str, finding: Sequence[int], definition: str = ""
    ) -> FailureMode:
        """Move findings, with the others of their steps, to a mode that inherits the decision."""
        store = self._home.store
        with store.modes.editing() as modes:
            own = store.findings.listed(mode=name, dismissed=True)
            steps = {each.id: (each.conversation, each.step) for each in own}
            if not finding:
                raise BadOption("name at least one finding to move.", where="finding")
            if strays := [id for id in finding if id not in steps]:
                problem = f'finding {listed(strays)} is not of the mode "{name}".'
                raise MulliganError(problem, code="finding_of_another_mode", ids=strays)
            if modes.find(into) == modes.get(name):
                raise BadOption(f'"{into}" is the very mode that is being split.', where="into")
            chosen = {steps[id] for id in finding}
            return modes.split(name, into, definition, [id for id in steps if steps[id] in chosen])

    def retire(self, name: str, *, undo: bool = False) -> FailureMode:
        """Stop raising a mode, and leave it out of later taxonomies. Its findings are kept."""
        return self._change(name, None, retired=not undo)

    def freeze(self, *, learn: bool = False) -> Frozen:
        """Give the modes as they stand a version number, for scores to refer to.

        A version keeps the notes and rulings that guide its annotators. Later ones make a new
        version, which is scored afresh, only with `learn`.
        """
        from mulligan.guidance import current_guidance, has_learnt

        store = self._home.store
        guidance, latest = current_guidance(store, self._home.settings), store.modes.taxonomy()
        learnt = latest is not None and has_learnt(store, guidance, latest)
        lessons = [each.model_dump() for each in guidance.lessons]
        taxonomy, is_new = store.modes.freeze(lessons, anew=learn and learnt)
        modes, behind = [*taxonomy.modes.values()], learnt and not is_new
        return Frozen(version=taxonomy.version, new=is_new, modes=modes, more_to_learn=behind)

    def export(
        self, file: str | Path, *, version: int | None = None, replace: bool = False
    ) -> ExportedModes:
        """Write the modes, as they stand or as they were frozen, to a taxonomy file."""
        store = self._home.store
        if version is None:
            modes = [each.mode for each in store.modes.counted()]
        else:
            modes = [*frozen_taxonomy(store, version).modes.values()]
        written = export_modes(store, modes, Path(file), replace=replace)
        return ExportedModes(file=Path(file), modes=written)

    def import_file(self, file: str | Path) -> Changes:
        """Add and change modes from a taxonomy file. Those that it leaves out stay as they are."""
        return import_modes(self._home.made_store(), Path(file))

    def discover(
        self,
        *,
        model: str | None = None,
        max_leaf: Count = 50,
        min_leaf: Count = 2,
        all: bool = False,
        budget: Amount | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> Discovery:
        """Group mistakes by their reasons, and propose failure modes."""
        limits, model = GroupSizes(min_leaf, max_leaf), model or self._home.settings.models.reviewer
        return discover(self._home, model, limits, all, budget, dry_run, progress or Progress())

    def queue(self, name: str, *, annotator: str | None = None, limit: Count = 20) -> Queue:
        """A mode's highest scorers that nobody has confirmed or turned down."""
        return queue(self._home.store, name, annotator, limit)

    def confirm(
        self,
        name: str,
        conversation: str,
        *,
        step: int | None = None,
        no: bool = False,
        reason: str = "",
    ) -> Finding:
        """Say which `step` of a conversation shows a mode or, with `no`, that none does."""
        if no == (step is not None):
            advice = "Give the wrong step, or say that there is none."
            raise MulliganError("this needs one answer.", advice=advice, code="step_or_no")
        mode = self._home.store.modes.get(name)  # A slip in the name must not add a mode.
        if step is None:
            return turn_down(self._home.store, mode, conversation, reason)
        reason = reason.strip() or f"A person confirmed: {mode.name}."
        return Findings(self._home).add(conversation, step=step, mode=mode.name, reason=reason)

    def board(self, run_roots: Sequence[Path]) -> Board:
        """Every mode with its trend, for a page: slow figures are as they were last counted."""
        return self._counts.board(run_roots)

    def get(self, name: str) -> FailureMode:
        """A mode with nothing counted."""
        return self._home.store.modes.get(name)

    def names(self, *, all: bool = False) -> builtins.list[str]:
        """What the modes are called, with nothing counted; with `all`, retired ones too."""
        store = self._home.store
        return sorted(store.modes.names().present.values()) if all else store.findings.mode_names()

    def current_name(self, name: str) -> str:
        """What a mode that had this name is called now. Any other name is given back."""
        return self._home.store.modes.names().current(name)

    def examples(self, name: str, *, limit: Count = 5) -> builtins.list[Finding]:
        """A mode's latest findings that stand, one from each conversation."""
        return self._home.store.findings.examples(name, limit)

    def _change(self, current: str, version: str | None, /, **fields: Any) -> FailureMode:
        if not (given := {key: value for key, value in fields.items() if value is not None}):
            raise MulliganError("there is nothing to change.", code="no_change_to_mode")
        with self._home.store.modes.editing() as modes:
            modes.expect(current, version)
            return modes.change(current, **given)


def _numbers(version: str) -> list[int]:
    """As 2 in both `v2` and `2.0`."""
    numbers = [int(each) for each in re.findall(r"\d{1,18}", version)]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers
