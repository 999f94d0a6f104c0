"""What a record holds that looks like a call, a result or a message, and became no step."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from mulligan.core.conversation import Misreading, Step
from mulligan.core.conversation.speech import without_thought
from mulligan.core.data import place
from mulligan.core.jsontext import canonical, dumps, leaves
from mulligan.core.tools import ToolDefinition
from mulligan.core.wording import shorten
from mulligan.ingest.accounting import shapes
from mulligan.ingest.accounting.shapes import SeenCall, meaning, meanings
from mulligan.ingest.accounting.speech import figures_in, tells_of_call
from mulligan.ingest.fields import Json, mapping, structured
from mulligan.ingest.messages.events import parse_arguments

Path = tuple[Any, ...]
"""The path to its container, then a key or an index. The outermost is a record's place alone."""

_CHAT_KEYS = frozenset({"role", "content", "tool_calls"})
_FIRST_COUNTS = ("choices", "candidates", "generations")
_WRITTEN_CALL = re.compile(r"([^\W\d][\w.-]{1,79})(\(.*)?", re.DOTALL)
_DEEPEST = 24
_MOST_POSSIBLE = 50
_TELLING = shapes.TOOL | shapes.NAME | shapes.CALL_ID | shapes.SPEAKER | shapes.KIND


class Audit:
    """One walk over some records, beside the steps that were read from them.

    It never enters a call's arguments or its result, since a tool's data may look like anything.
    """

    def __init__(self, steps: Sequence[Step] = (), tools: Sequence[ToolDefinition] = ()) -> None:
        self._steps = steps
        self._made = [step for step in steps if step.kind == "call"]
        self._said = {step.text for step in steps if step.kind != "call"}
        self._declared = frozenset([tool.name for tool in tools])
        self._has_begun = False
        self.calls: list[tuple[SeenCall, Path]] = []
        self.possible: list[tuple[SeenCall, Path]] = []
        self._results: list[Path] = []
        self._messages: list[Path] = []

    def look(self, value: Any, where: str, holder: int = 0) -> "Audit":
        self._walk(structured(value), (where,), holder, 0)
        return self

    def leftovers(self) -> Iterator[Misreading]:
        made = Counter([call.tool for call in self._made])
        seen = Counter([call.tool for call, _ in self.calls])
        unanswered = {call.tool for call in self._made if call.result_missing}
        for name, count in seen.items():
            if count > made[name] and (path := self._unmade(name)):
                yield Misreading(kind="call", where=spelled(path), tool=name)
        for call, path in self.possible[:_MOST_POSSIBLE]:
            if not made[call.tool] and self._is_quoted(call) and not self._is_stage(call):
                yield Misreading(kind="call", where=spelled(path), tool=call.tool)
        if unanswered:
            answers = [at for call, at in self.calls if call.has_result and call.tool in unanswered]
            yield from (Misreading(kind="result", where=spelled(at)) for at in answers[:1])
        if not made:
            yield from (Misreading(kind="result", where=spelled(at)) for at in self._results[:1])
        yield from (Misreading(kind="message", where=spelled(at)) for at in self._messages[:1])

    def _is_stage(self, call: SeenCall) -> bool:
        """What is given the person's words, or gives the agent's, is the agent's own machinery."""
        return any(inner in self._said for _, inner in leaves(call.doubtful))

    def _is_quoted(self, call: SeenCall) -> bool:
        """Whether the agent states a figure that it holds, and that no step gave."""
        return not self._unsourced.isdisjoint(figures_in(dumps(call.doubtful)))

    @cached_property
    def _unsourced(self) -> set[str]:
        told = " ".join(step.text for step in self._steps if step.kind == "agent")
        given = dumps([step for step in self._steps if step.kind != "agent"])
        return figures_in(told) - figures_in(given)

    def _unmade(self, name: str) -> Path | None:
        """A log may repeat a call, and a reader may respell its name and its arguments."""
        made = [call for call in self._made if same_tool(call.tool, name)]
        seen = [(call, path) for call, path in self.calls if call.tool == name]
        if not made:
            return next((path for call, path in seen if not self._is_stage(call)), None)
        distinct = {
            canonical(arguments): path
            for call, path in seen
            if isinstance(arguments := parse_arguments(call.arguments), dict) and arguments
        }
        if len(distinct) <= len(made):
            return None
        known = {call.signature[1] for call in made}
        return next(path for arguments, path in distinct.items() if arguments not in known)

    def _walk(self, value: Any, path: Path, holder: int, depth: int) -> None:
        if depth > _DEEPEST:
            return
        if isinstance(value, dict):
            if not self._is_plain_chat(value, path) and self._enters(value, path, holder):
                self._walk_fields(value, path, depth)
        elif isinstance(value, list):
            if len(value) > 1 and isinstance(value[1], dict) and self._is_tool(value[0], holder):
                self.calls.append((SeenCall(value[0], value[1], len(value) > 2), path))
                return
            for index, item in enumerate(value):
                self._walk(item, (path, index), holder, depth + 1)
        elif isinstance(value, str) and value not in self._said:
            if (inner := structured(value)) is not value:
                self._walk(inner, path, holder, depth + 1)
            elif holder & shapes.CALLS and (name := self._written_call(value)):
                self.calls.append((SeenCall(name), path))

    def _written_call(self, text: str) -> str | None:
        """The tool in `get_order(id=7)`, or in a bare name."""
        written = _WRITTEN_CALL.fullmatch(text)
        return written[1] if written and (written[2] or self._is_tool(text, 0)) else None

    def _walk_fields(self, value: Json, path: Path, depth: int) -> None:
        for key, inner in value.items():
            if not inner or isinstance(inner, int | float):
                continue
            holder = meaning(key)
            if holder & shapes.ASIDE:
                continue
            if holder & shapes.RESULTS and isinstance(inner, dict | list):
                if not self._made and shapes.is_about_tools(key):
                    self._results.append((path, key))
                if self._made:
                    continue
            if isinstance(inner, str) and inner[0] not in "[{" and not holder & shapes.CALLS:
                continue
            if self._declared and key in ("tools", "functions") and not self._has_results(inner):
                continue
            if key in _FIRST_COUNTS and isinstance(inner, list):
                inner = inner[:1]
            self._walk(inner, (path, key), holder, depth + 1)

    def _has_results(self, tools: Any) -> bool:
        """Whether a list of tools is of their use, and not of their definitions."""
        first = tools[0] if isinstance(tools, list) else None
        return isinstance(first, dict) and bool(meanings(tuple(first)) & shapes.OUTPUT)

    def _is_tool(self, name: Any, holder: int) -> bool:
        return shapes.is_tool_name(name) and (
            bool(holder & shapes.CALLS) or name in self._declared or shapes.is_action(name)
        )

    def _is_plain_chat(self, message: Json, path: Path) -> bool:
        """Most messages are OpenAI's, and are settled here at little cost."""
        role, content = message.get("role"), message.get("content")
        if role == "tool" and self._made and "tool_call_id" in message:
            return True
        if not (role in ("user", "assistant") and _CHAT_KEYS.issuperset(message)):
            return False
        if content and not (isinstance(content, str) and content in self._said):
            return False
        self._has_begun = True
        if not (listed := message.get("tool_calls")):
            return True
        try:
            calls = [each["function"] for each in listed]
            self.calls += [(SeenCall(each["name"] + "", each["arguments"]), path) for each in calls]
        except (TypeError, KeyError):
            return False
        return True

    def _enters(self, value: Json, path: Path, holder: int) -> bool:
        """Note what an object is, and say whether more may lie inside it."""
        if "properties" in value and value.get("type", "object") == "object":
            return False  # A schema.
        has = meanings(tuple(value))
        speaker = shapes.speaker_of(value) if has & shapes.SPEAKER else None
        is_turn = speaker in ("user", "agent", "system")
        # A message's "name" is its speaker's.
        if (has & shapes.TOOL or not is_turn) and (
            call := shapes.call_in(value, holder, self._declared)
        ):
            self.calls.append((call, path))
            return len(path) == 1 and bool(call.doubtful) and self._is_stage(call)
        if not is_turn and len(path) > 1 and (call := shapes.possible_call(value)):
            self.possible.append((call, path))
        if is_turn:
            return self._enters_message(value, path, speaker == "system")
        if has & _TELLING and shapes.is_result(value):
            self._results.append(path)
            return False
        is_answer = has & shapes.CALL_ID and has & (shapes.OUTPUT | shapes.TEXT) and self._made
        return not is_answer

    def _enters_message(self, message: Json, path: Path, by_system: bool) -> bool:
        text = shapes.field(message, shapes.TEXT)
        if by_system:  # The first may show calls as examples.
            if self._has_begun and isinstance(text, str) and tells_of_call(text):
                self._results.append(path)
            elif self._has_begun and (call := shapes.call_in(mapping(text), shapes.CALLS)):
                self.calls.append((call, path))
            return self._has_begun
        self._has_begun = True
        if isinstance(text, str) and text not in self._said and not self._was_said(text):
            is_private = message.get("channel") or message.get("tool_calls")
            is_remark = "role" not in message and isinstance(path[-1], str) and len(path) > 1
            if not (is_private or is_remark) and structured(text) is text:
                self._messages.append(path)
        return True

    def _was_said(self, text: str) -> bool:
        """Readers take thoughts, tags and media out of a message, and join its pieces."""
        words = without_thought(text).strip()
        return (
            words[:40] in self._all_words
            or "<" in words
            or any(len(said) > len(words) // 2 and said in words for said in self._said)
            or any(words in str(call.arguments) for call in self._made)
        )

    @cached_property
    def _all_words(self) -> str:
        return "\n".join(self._said)


def same_tool(one: str, other: str) -> bool:
    """Whether they differ only by a namespace."""
    return one.endswith(other) or other.endswith(one)


def spelled(path: Path) -> str:
    keys: list[str | int] = []
    while len(path) > 1:
        path, key = path
        keys.append(shorten(key, 40) if isinstance(key, str) else key)
    return ", ".join(filter(None, (path[0], place(reversed(keys)))))
