"""The same write, carried out twice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.review.detectors.reading import reading, records

_MODE = FailureMode(
    name="Same write twice",
    category="Tool use",
    definition="The agent repeats a write that had already succeeded.",
    wrong="repetition",
)


@dataclass(frozen=True)
class RepeatedWrite:
    """Marks the second success of a write. Its evidence is the first."""

    name: str = "repeated-write"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        calls = reading(conversation, tools).calls
        writes = [(number, call) for number, call in calls if tools[call.tool].changes_records]
        if len({call.tool for _, call in writes}) == len(writes):
            return
        done: dict[tuple[str, bytes], int] = {}
        for number, call in writes:
            succeeded = not (call.error or call.result_missing)
            # A write with no arguments is a switch, which may be thrown back.
            if not (succeeded and call.arguments):
                continue
            signature = call.signature
            if first := done.get(signature):
                reason = f"{call.summary(60)} had already succeeded at step {first}"
                yield Mark(step=number, reason=reason, evidence=[first])
            else:
                # Another write to the same record may have undone the first.
                done = {
                    earlier: step
                    for earlier, step in done.items()
                    if not records(conversation.steps[step - 1]) & records(call)
                } | {signature: number}
