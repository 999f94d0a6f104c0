"""The conversation was passed to somebody else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import Conversation
from mulligan.core.conversation.speech import person_steps
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Hand-off to a human",
    category="Giving up",
    definition="The agent passes the conversation on instead of finishing it.",
)


@dataclass(frozen=True)
class HandOff:
    """Marks the first hand-off. Its evidence is the person's last message."""

    name: str = "hand-off"
    mode: FailureMode = _MODE
    hint: bool = True

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        for number, call in reading(conversation, tools).calls:
            if tools[call.tool].handoff:
                yield Mark(
                    step=number,
                    reason=f"the agent handed the conversation on with {call.tool}",
                    evidence=person_steps(conversation.steps[:number])[-1:],
                )
                return
