"""What discovery takes from the store, and how its result goes back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mulligan.core.data import Data
from mulligan.core.findings import OTHER, FailureMode, Finding
from mulligan.store import Store
from mulligan.store.modes.editor import ModeEditor

if TYPE_CHECKING:
    from mulligan.review.discovery.growth import GroupSizes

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
    """Names, case-folded, that no new mode may take."""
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


class DiscoveryResult(Data):
    findings: int
    moved: int
    other: int
    held: int
    """Left in place, since moving would have made one finding of two."""
    oversized: list[str]
    modes: list[Filed]


def scope_of(store: Store, *, everything: bool = False) -> DiscoveryScope:
    every = store.findings.listed(dismissed=True)
    detectors = {each.mode for each in every if each.by.startswith("detector:")}
    standing = defaultdict(list)
    for each in every:
        if not each.dismissed:
            standing[each.mode].append(each)
    scope = DiscoveryScope([], corpus=sorted({each.reason for each in every if not each.dismissed}))
    for mode in (counted.mode for counted in store.modes.counted()):
        theirs = standing[mode.name]
        if mode.name == OTHER:
            scope.loose += [each for each in theirs if not each.by.startswith("detector:")]
        elif mode.retired:
            scope.reserved.add(mode.name.casefold())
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
    limits: "GroupSizes",
    *,
    dry_run: bool = False,
) -> DiscoveryResult:
    """Store the leaves and move their findings, all or nothing."""
    with store.modes.editing() as editor:
        # Read again under the lock: people and reviews went on while the model worked.
        now = {each.id: each for each in store.findings.listed(dismissed=True)}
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
        moves = _safe_moves(wanted, now)
        ends = {each.id: now[each.id].mode for each in scope.findings if each.id in now} | moves
        sizes = Counter(ends.values())
        if not dry_run:
            _write(editor, [mode for mode in modes.values() if sizes[mode.name]], before, moves)
    shown = [mode for mode in modes.values() if sizes[mode.name] and mode.name != OTHER]
    shown.sort(key=lambda mode: (mode.category, -sizes[mode.name], mode.name))
    described = {"name", "category", "definition", "exclusions", "examples"}
    return DiscoveryResult(
        findings=len(scope.findings),
        moved=len(moves),
        other=sizes[OTHER],
        held=sum(ends[id] != name for id, name in wanted.items()),
        oversized=[m.name for m in shown if m.proposed and sizes[m.name] > limits.most],
        modes=[
            Filed(
                **m.model_dump(include=described), findings=sizes[m.name], new=m.name not in before
            )
            for m in shown
        ],
    )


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


def _safe_moves(wanted: dict[int, str], now: dict[int, Finding]) -> dict[int, str]:
    """Moves in an order that never puts an author's step twice in a mode, which would drop one."""
    taken = {(each.conversation, each.step, each.by, each.mode) for each in now.values()}
    moves: dict[int, str] = {}
    while True:
        made = len(moves)
        for id, name in wanted.items():
            place = (now[id].conversation, now[id].step, now[id].by)
            if id not in moves and (*place, name) not in taken:
                taken.remove((*place, now[id].mode))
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
