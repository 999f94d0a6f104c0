"""Calls that cannot work: an unknown tool, broken arguments, a call written out, or a loop."""

from collections.abc import Iterator, Mapping

from mulligan.core.conversation import CallStep, Conversation, Step
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.jsontext import as_text
from mulligan.core.language.sentences import is_call
from mulligan.core.language.tool_words import denies_the_tool
from mulligan.core.patterns import SlowPattern
from mulligan.core.tools import Tool
from mulligan.core.tools.schemas import argument_problem
from mulligan.core.wording import shorten
from mulligan.review.detectors.reading import Undecided, Verdicts, reading


class UnknownTool:
    """Marks a call that was answered "no such tool", or that failed and was never declared."""

    name = "unknown-tool"
    mode = FailureMode(
        name="Tool that does not exist",
        category="Tool use",
        definition="The agent calls a tool that it was not given.",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        calls = reading(conversation, tools).calls
        # A tool that answers exists, though the log's list may lack it.
        real = {call.tool for _, call in calls if not (call.error or call.result_missing)}
        real.update(tool.name for tool in conversation.tools)
        for number, call in calls:
            if call.tool not in real and (conversation.tools or _is_denied(call)):
                yield Mark(step=number, reason=f"there is no tool {shorten(call.tool, 60)}")


def _is_denied(call: CallStep) -> bool:
    return call.error and denies_the_tool(as_text(call.result))


class InvalidArguments:
    """Marks a call that its schema refuses. A schema inferred from calls refuses nothing."""

    name = "invalid-arguments"
    mode = FailureMode(
        name="Invalid arguments",
        category="Tool use",
        definition="A call's arguments are not a JSON object, or break the tool's declared schema.",
        wrong="arguments",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        if conversation.gaps:
            return  # The log, and not the agent, may have cut the arguments.
        for number, call in reading(conversation, tools).calls:
            try:
                if problem := _problem(call, tools[call.tool]):
                    reason = f"{call.tool} was given bad arguments: {problem}"
                    yield Mark(step=number, reason=reason)
            except SlowPattern:  # The schema came with the log, so the user cannot mend it here.
                yield Undecided.PATTERN


def _problem(call: CallStep, tool: Tool) -> str | None:
    has_schema = not tool.inferred and bool(tool.properties)
    if isinstance(call.arguments, str):
        # Some tools take plain text, such as a query or a patch.
        broken = call.error and (has_schema or call.arguments.lstrip().startswith("{"))
        return f"{shorten(call.arguments, 60)} is not a JSON object" if broken else None
    return argument_problem(tool.parameters, call.arguments) if has_schema else None


_CALL_WORDS = (
    "tool_call",
    "function_call",
    "<function=",
    "python_tag",
    "action_input",
    '"arguments"',
)


class RawToolSyntax:
    """Marks a message that holds a call. Other code may be just what the person asked for."""

    name = "raw-tool-syntax"
    mode = FailureMode(
        name="Raw tool syntax",
        category="Communication",
        definition="The person is shown a tool call, or a model's markup for one, as text.",
    )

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


_LOOP_TIMES = 3
"""The same call this often is a loop. Twice is a retry."""
_Turn = list[tuple[int, CallStep]]


class Loop:
    """Marks the step at which a call, alone or in a cycle, comes round once too often."""

    name = "loop"
    mode = FailureMode(
        name="Loop",
        category="Wasted effort",
        definition="The agent makes the same call again and again, though nothing has changed.",
        wrong="repetition",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        if not self._may_loop(reading(conversation, tools).calls):
            return
        for turn in self._turns(conversation.steps):
            if self._may_loop(turn):
                yield from self._loops(turn, tools)

    def _may_loop(self, calls: _Turn) -> bool:
        return len(calls) - len({call.tool for _, call in calls}) >= _LOOP_TIMES - 1

    def _turns(self, steps: list[Step]) -> Iterator[_Turn]:
        """The agent's calls, parted wherever the person speaks or acts."""
        turn: _Turn = []
        for number, step in enumerate(steps, start=1):
            if step.kind == "call" and step.by == "agent":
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
            receipt = wrote and not tools[call.tool].unsure
            if same and not receipt and same[-1][1].result != call.result:
                same.clear()
            same.append((number, call))
            if len(same) < _LOOP_TIMES:
                continue
            # Calls that began before the last loop ended are part of its cycle.
            if same[0][0] > looped_until:
                yield Mark(
                    step=number,
                    reason=f"{call.in_words(60)} was called {_LOOP_TIMES} times "
                    "with nothing changed between",
                    evidence=[earlier for earlier, _ in same[:-1]],
                )
            looped_until = number
