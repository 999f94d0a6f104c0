"""A write made too early, after which another to the same record was refused."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.review.detectors.reading import reading, subject

_MODE = FailureMode(
    name="Write that blocks the next",
    category="Tool use",
    definition="The agent changes a record, and a different change to that record is then refused "
    "and never made.",
)


@dataclass(frozen=True)
class BlockingWrite:
    """Marks the write that succeeded. Its evidence is the one that was refused."""

    name: str = "blocking-write"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        read = reading(conversation, tools)
        if not read.errors:
            return
        last_success: dict[str, tuple[int, str]] = {}
        blocked: dict[str, Mark] = {}
        for number, call in read.calls:
            if not (tools[call.tool].changes_records and (record := subject(call))):
                continue
            if not call.error:
                # The record can still be changed, so nothing had locked it.
                blocked.pop(record, None)
                last_success[record] = number, call.tool
            elif record in last_success and last_success[record][1] != call.tool:
                step, tool = last_success[record]
                reason = f"after {tool} changed {record}, {call.tool} was refused"
                blocked.setdefault(record, Mark(step=step, reason=reason, evidence=[number]))
        yield from blocked.values()
