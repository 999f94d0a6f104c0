"""What discovery takes from the store, and how its result goes back.

One finding stands for each mistake, and the mistake's other findings go where it goes.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mulligan.core.data import Data, optional
from mulligan.core.findings import OTHER, FailureMode, Finding, Mistake, mistakes, name_key
from mulligan.store import Store
from mulligan.store.modes.editor import ModeEditor

EXAMPLES = 5


@dataclass
class Leaf:
    mode: FailureMode
    findings: list[Finding] = field(default_factory=list)
    fixed: bool = False
    """Findings may join it, but discovery neither divides nor rewrites it."""


@dataclass
class DiscoveryScope:
    loose: list[Finding]
    leaves: list[Leaf] = field(default_factory=list)
    reserved: set[str] = field(default_factory=set)
    """The keys of names that no new mode may take."""
    corpus: list[str] = field(default_factory=list)
    """The reasons of all standing findings."""

    @property
    def findings(self) -> list[Finding]:
        return [*self.loose, *(each for leaf in self.leaves for each in leaf.findings)]


class Filed(Data):
    name: str
    category: str
    definition: str
    exclusions: str
    examples: list[str]
    findings: int
    """Of those that discovery took."""
    new: bool


class Filing(Data):
    findings: int
    moved: int = 0
    other: int | None = optional(None)
    held: int = 0
    """Left in place, since moving would have made one mistake of two."""
    oversized: list[str] = []
    modes: list[Filed] = []


def scope_of(store: Store, *, everything: bool = False) -> DiscoveryScope:
    every = store.findings.listed(dismissed=True)
    detectors = {each.mode for each in every if each.by.startswith("detector:")}
    standing = defaultdict(list)
    for mistake in _by_lead(every).values():
        standing[mistake.lead.mode].append(mistake.lead)
    scope = DiscoveryScope([], corpus=sorted({each.reason for each in every if not each.dismissed}))
    for mode in (counted.mode for counted in store.modes.counted()):
        theirs = standing[mode.name]
        if mode.name == OTHER:
            scope.loose += [each for each in theirs if not each.by.startswith("detector:")]
        elif mode.retired:
            scope.reserved.add(name_key(mode.name))
        elif _spoken_for(mode) or mode.name in detectors or not (mode.proposed or everything):
            examples = mode.examples or [each.reason for each in theirs[:EXAMPLES]]
            scope.leaves.append(Leaf(mode.model_copy(update={"examples": examples}), fixed=True))
        elif mode.category and mode.examples and not everything:
            # An earlier discovery made it. A reviewer's proposal has no category or examples.
            scope.leaves.append(Leaf(mode, theirs))
        else:
            scope.loose += theirs
    return scope


def file(
    store: Store,
    scope: DiscoveryScope,
    leaves: Sequence[Leaf],
    loose: Sequence[Finding],
    most: int,
    *,
    dry_run: bool = False,
) -> Filing:
    """Store the leaves and move their findings, all or nothing."""
    with store.modes.editing() as editor:
        # Read again under the lock: people and reviews went on while the model worked.
        every = store.findings.listed(dismissed=True)
        whole = _by_lead(every)
        now = {id: mistake.lead for id, mistake in whole.items()}
        before = {each.mode.name: each.mode for each in store.modes.counted()}
        wanted: dict[int, str] = {}
        modes: dict[str, FailureMode] = {}
        for leaf in (*leaves, Leaf(FailureMode(name=OTHER), list(loose), fixed=True)):
            mode = _as_stored(editor, leaf)
            modes.setdefault(mode.name, mode)
            wanted |= {
                each.id: mode.name
                for each in leaf.findings
                if now.get(each.id) == each and not mode.retired
                if each.mode == OTHER or not _spoken_for(before[each.mode])
            }
        moves = _safe_moves(wanted, now, every)
        ends = {each.id: now[each.id].mode for each in scope.findings if each.id in now} | moves
        sizes = Counter(ends.values())
        if not dry_run:
            moved = {each.id: name for id, name in moves.items() for each in whole[id].findings}
            _write(editor, [mode for mode in modes.values() if sizes[mode.name]], before, moved)
    shown = [mode for mode in modes.values() if sizes[mode.name] and mode.name != OTHER]
    shown.sort(key=lambda mode: (mode.category, -sizes[mode.name], mode.name))
    described = {"name", "category", "definition", "exclusions", "examples"}
    return Filing(
        findings=len(scope.findings),
        moved=len(moves),
        other=sizes[OTHER],
        held=sum(ends[id] != name for id, name in wanted.items()),
        oversized=[m.name for m in shown if m.proposed and sizes[m.name] > most],
        modes=[
            Filed(
                **m.model_dump(include=described), findings=sizes[m.name], new=m.name not in before
            )
            for m in shown
        ],
    )


def _by_lead(findings: Sequence[Finding]) -> dict[int, Mistake]:
    return {mistake.lead.id: mistake for mistake in mistakes(findings) if mistake.standing}


def _spoken_for(mode: FailureMode) -> bool:
    return bool(mode.decision or mode.note or mode.retired)


def _as_stored(editor: ModeEditor, leaf: Leaf) -> FailureMode:
    """Only a bare proposal takes discovery's words; any other mode of that name keeps its own."""
    known = editor.find(leaf.mode.name)
    if known is None:
        return leaf.mode
    if leaf.fixed or not known.proposed or _spoken_for(known):
        return known
    return leaf.mode.model_copy(update={"name": known.name, "wrong": known.wrong})


def _safe_moves(
    wanted: dict[int, str], now: dict[int, Finding], every: Sequence[Finding]
) -> dict[int, str]:
    """Moves in an order that never brings a mistake to a step that its new mode already has."""
    taken = {(each.conversation, each.step, each.mode) for each in every}
    moves: dict[int, str] = {}
    while True:
        made = len(moves)
        for id, name in wanted.items():
            place = (now[id].conversation, now[id].step)
            if id not in moves and (*place, name) not in taken:
                taken.discard((*place, now[id].mode))
                taken.add((*place, name))
                moves[id] = name
        if len(moves) == made:
            return moves


def _write(
    editor: ModeEditor,
    modes: Sequence[FailureMode],
    before: dict[str, FailureMode],
    moves: dict[int, str],
) -> None:
    for mode in modes:
        if mode.name not in before:
            editor.add(mode)
        elif mode != before[mode.name]:
            editor.change(mode.name, **dict(mode))
    for id, name in moves.items():
        editor.move([id], name)
    for mode in before.values():
        if mode.proposed and _spoken_for(mode):  # Or it would go with the empty proposals.
            editor.change(mode.name, proposed=False)
    editor.drop_empty_proposals()
