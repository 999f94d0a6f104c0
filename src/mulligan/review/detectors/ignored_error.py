"""A call failed, and the agent carried on as if it had not."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import CallStep, Conversation
from mulligan.core.conversation.speech import person_steps
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Error ignored",
    category="Tool use",
    definition="A call fails, and the agent neither tries again nor tells the person.",
)

_ADMITS = re.compile(
    r"n['’]t\b|\b(not|no|cannot|unable|error|fail\w*|issues?|problem|trouble|sorry|apolog\w+"
    r"|unfortunately|however|but|seems|appears|unavailable|insufficient|invalid|incorrect|already"
    r"|only|mistake|discrepancy|instead|declined|rejected|wrong|again|double-check|short)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class IgnoredError:
    """Marks the reply that passes over an error. Its evidence is the call that failed."""

    name: str = "ignored-error"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        read = reading(conversation, tools)
        if not read.errors:
            return
        steps, said = conversation.steps, read.said
        turns = person_steps(steps)
        marked = set()
        for number, call in read.errors:
            end = next((turn for turn in turns if turn > number), len(steps) + 1)
            replies = [step for step in said if number < step < end]
            later = [each for step, each in read.calls if number < step < end]
            if not replies or replies[-1] in marked or _recovers(call, later, tools):
                continue
            if not any(_ADMITS.search(said[step]) for step in replies):
                marked.add(replies[-1])
                reason = f"{call.tool} failed, and the agent neither tried again nor said so"
                yield Mark(step=replies[-1], reason=reason, evidence=[number])


def _recovers(failed: CallStep, later: list[CallStep], tools: Mapping[str, Tool]) -> bool:
    """Another read may stand in for a read, and another write for a write."""
    kind = tools[failed.tool].kind
    return any(not call.error and tools[call.tool].kind in (kind, "write") for call in later)
