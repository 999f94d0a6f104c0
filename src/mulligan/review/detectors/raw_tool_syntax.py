"""A tool call written out to the person instead of being made."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.language.actions import is_call
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Raw tool syntax",
    category="Communication",
    definition="The person is shown a tool call, or a model's markup for one, as text.",
)

_CALL_WORDS = (
    "tool_call",
    "function_call",
    "<function=",
    "python_tag",
    "action_input",
    '"arguments"',
)


@dataclass(frozen=True)
class RawToolSyntax:
    """Marks a message that holds a call. Other code may be just what the person asked for."""

    name: str = "raw-tool-syntax"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        said = reading(conversation, tools).said
        if not _is_suspect("\n".join(said.values()), tools):
            return
        for number, text in said.items():
            if _is_suspect(text, tools) and is_call(text):
                reason = f"the person was shown a tool call: {shorten(text, 80)}"
                yield Mark(step=number, reason=reason)


def _is_suspect(text: str, tools: Mapping[str, Tool]) -> bool:
    lower = text.lower()
    return any(word in lower for word in _CALL_WORDS) or any(name in text for name in tools)
