"""A write that ended in an error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.jsontext import as_text
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Failed write",
    category="Tool use",
    definition="The agent tries to change something, and the tool answers with an error.",
    wrong="arguments",
)


@dataclass(frozen=True)
class FailedWrite:
    """Marks each write that failed. Its evidence is any earlier failure of the same call."""

    name: str = "failed-write"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        failures: dict[tuple[str, bytes], int] = {}
        for number, call in reading(conversation, tools).errors:
            if tools[call.tool].kind == "write":
                first = failures.setdefault(call.signature, number)
                said = shorten(as_text(call.result or ""), 120) or "no reason was recorded"
                yield Mark(
                    step=number,
                    reason=f"{call.tool} failed: {said}",
                    evidence=[first] if first != number else [],
                )
