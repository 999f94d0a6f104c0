"""The same call again and again, with nothing changed between."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import CallStep, Conversation, Step
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Loop",
    category="Wasted effort",
    definition="The agent makes the same call again and again, though nothing has changed.",
    wrong="repetition",
)

_Turn = list[tuple[int, CallStep]]


@dataclass(frozen=True)
class Loop:
    """Marks the step at which a call, alone or in a cycle, comes round once too often."""

    name: str = "loop"
    mode: FailureMode = _MODE
    times: int = 3
    """The same call this often is a loop. Twice is a retry."""
    ignore: frozenset[str] = frozenset()
    """Tools that are meant to be polled."""

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        if not self._may_loop(reading(conversation, tools).calls):
            return
        for turn in self._turns(conversation.steps):
            if self._may_loop(turn):
                yield from self._loops(turn, tools)

    def _may_loop(self, calls: _Turn) -> bool:
        return len(calls) - len({call.tool for _, call in calls}) >= self.times - 1

    def _turns(self, steps: list[Step]) -> Iterator[_Turn]:
        """The agent's calls, parted wherever the person speaks or acts."""
        turn: _Turn = []
        for number, step in enumerate(steps, start=1):
            if step.kind == "call" and step.by == "agent":
                if step.tool not in self.ignore:
                    turn.append((number, step))
            elif step.kind != "agent":
                yield turn
                turn = []
        yield turn

    def _loops(self, turn: _Turn, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        repeats: dict[tuple[str, bytes], _Turn] = {}
        written = set()
        looped_until = 0
        for number, call in turn:
            signature = call.signature
            wrote = tools[call.tool].kind == "write" and not call.error
            if wrote and signature not in written:
                written.add(signature)
                repeats.clear()
            same = repeats.setdefault(signature, [])
            # A new answer is progress; a repeated write's new receipt is not.
            if same and not wrote and same[-1][1].result != call.result:
                same.clear()
            same.append((number, call))
            if len(same) < self.times:
                continue
            # Calls that began before the last loop ended are part of its cycle.
            if same[0][0] > looped_until:
                yield Mark(
                    step=number,
                    reason=f"{call.summary(60)} was called {self.times} times "
                    "with nothing changed between",
                    evidence=[earlier for earlier, _ in same[:-1]],
                )
            looped_until = number
