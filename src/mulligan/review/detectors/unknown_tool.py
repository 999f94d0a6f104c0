"""A call of a tool that the agent does not have."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import CallStep, Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.jsontext import as_text
from mulligan.core.tools import Tool
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Tool that does not exist",
    category="Tool use",
    definition="The agent calls a tool that it was not given.",
)

_NO_SUCH_TOOL = re.compile(
    r"\b(unknown|no such|unrecogni[sz]ed|not a valid) (tool|function|action)\b"
    r"|\b(tool|function)( \S+)? (was |is )?(not found|does not exist|not registered)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class UnknownTool:
    """Marks a call that was answered "no such tool", or that failed and was never declared."""

    name: str = "unknown-tool"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        calls = reading(conversation, tools).calls
        # A tool that answers exists, though the log's list may lack it.
        real = {call.tool for _, call in calls if not (call.error or call.result_missing)}
        real.update(tool.name for tool in conversation.tools)
        for number, call in calls:
            if call.tool not in real and (conversation.tools or is_refused_as_unknown(call)):
                yield Mark(step=number, reason=f"there is no tool {shorten(call.tool, 60)}")


def is_refused_as_unknown(call: CallStep) -> bool:
    return call.error and bool(_NO_SUCH_TOOL.search(as_text(call.result)[:300]))
