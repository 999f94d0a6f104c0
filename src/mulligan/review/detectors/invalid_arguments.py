"""Arguments that break the tool's schema."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mulligan.core.conversation import CallStep, Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.tools import Tool
from mulligan.core.tools.schemas import argument_problem
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import reading

_MODE = FailureMode(
    name="Invalid arguments",
    category="Tool use",
    definition="A call's arguments are not a JSON object, or break the tool's declared schema.",
    wrong="arguments",
)


@dataclass(frozen=True)
class InvalidArguments:
    """Marks a call that its schema refuses. A schema inferred from calls refuses nothing."""

    name: str = "invalid-arguments"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        if conversation.gaps:
            return  # The log, and not the agent, may have cut the arguments.
        for number, call in reading(conversation, tools).calls:
            if problem := _problem(call, tools[call.tool]):
                yield Mark(step=number, reason=f"{call.tool} was given bad arguments: {problem}")


def _problem(call: CallStep, tool: Tool) -> str | None:
    has_schema = not tool.inferred and bool(tool.properties)
    if isinstance(call.arguments, str):
        # Some tools take plain text, such as a query or a patch.
        broken = call.error and (has_schema or call.arguments.lstrip().startswith("{"))
        return f"{shorten(call.arguments, 60)} is not a JSON object" if broken else None
    return argument_problem(tool.parameters, call.arguments) if has_schema else None
