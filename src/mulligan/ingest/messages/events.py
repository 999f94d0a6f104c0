"""What a message says in any dialect, and how those events become steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep
from mulligan.core.jsontext import as_text, python_literal, unwrap
from mulligan.ingest.failures import error_field
from mulligan.ingest.fields import Json, is_set
from mulligan.ingest.messages.content import result_of
from mulligan.records.record import Unreadable

Role = Literal["system", "user", "agent", "tool"]

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer", "client", "visitor", "end_user"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot", "agent", "gpt"), "agent"),
    **dict.fromkeys(("tool", "function", "ipython", "tool_result", "toolresult"), "tool"),
    **dict.fromkeys(("observation", "function_response", "tool_response"), "tool"),
}


# Events are never changed. They are not frozen only since that triples the cost of making one.
@dataclass(slots=True)
class Said:
    role: Literal["system", "user", "agent"]
    text: str


@dataclass(slots=True)
class Requested:
    tool: str
    arguments: Any
    id: str | None = None
    by: Literal["agent", "user", "sub-agent"] = "agent"


@dataclass(slots=True)
class Returned:
    result: Any
    id: str | None = None
    tool: str | None = None
    error: bool | None = None
    """How the log flags it, if it does. Unflagged errors are told by their content."""


Event = Said | Requested | Returned
Piece = str | Event
"""An event, or words of whoever sent the message."""
_STEPS: TypeAdapter[list[Step]] = TypeAdapter(
    list[Annotated[UserStep | AgentStep | CallStep, Field(discriminator="kind")]]
)


def instructions_of(events: Iterable[Event]) -> str:
    """The system messages that come before anything else."""
    texts = []
    for event in events:
        if not (isinstance(event, Said) and event.role == "system"):
            break
        texts.append(event.text)
    return "\n\n".join(texts)


def steps_of(events: Iterable[Event]) -> list[Step]:
    """Steps in order, each call joined with its result."""
    return steps_and_strays(events)[0]


def steps_and_strays(events: Iterable[Event]) -> tuple[list[Step], list[Returned]]:
    """The steps, and the results that answer none of the calls."""
    events = list(events)
    waiting = _Waiting(events)
    steps: list[Json] = []
    strays = []
    for event in events:
        if isinstance(event, Said):
            if event.role != "system" and event.text.strip():
                if event.role == "user":
                    waiting.end_round()
                steps.append({"kind": event.role, "text": event.text})
        elif isinstance(event, Requested):
            waiting.add(len(steps), event)
            steps.append(_unanswered(event))
        elif (index := waiting.take(event)) is None:
            strays.append(event)
        else:
            result = result_of(event.result)
            steps[index].update(
                error_field(result, event.error), result=result, result_missing=False
            )
    return _STEPS.validate_python(steps), strays


class _Waiting:
    """The calls that have no result yet. A round is the calls that were asked for together."""

    def __init__(self, events: list[Event]) -> None:
        calls = {event.id for event in events if isinstance(event, Requested) and event.id}
        self._shared_ids = calls & {event.id for event in events if isinstance(event, Returned)}
        self._round: dict[int, Requested] = {}
        self._earlier: dict[str | None, int] = {}
        self._ended = False

    def end_round(self) -> None:
        self._ended = True

    def add(self, index: int, call: Requested) -> None:
        if self._ended:
            # Only its id can still tie a result to a call of an earlier round.
            for at, old in self._round.items():
                self._earlier[old.id] = at
            self._round, self._ended = {}, False
        self._earlier.pop(call.id, None)  # Ids get reused.
        self._round[index] = call

    def take(self, result: Returned) -> int | None:
        """The earliest waiting call of the result's id, else of its tool, else of all."""
        self._ended = True
        calls = self._round.items()
        if result.id in self._shared_ids:
            if result.id in self._earlier:
                return self._earlier.pop(result.id)
            fitting = [at for at, call in calls if call.id == result.id]
            if len(fitting) > 1:
                fitting.sort(key=lambda at: self._round[at].tool != result.tool)
        else:
            fitting = [
                at
                for at, call in calls
                if call.id not in self._shared_ids and result.tool in (None, call.tool)
            ]
        if not fitting:
            return None
        del self._round[fitting[0]]
        return fitting[0]


def _unanswered(call: Requested) -> Json:
    return {
        "kind": "call",
        "tool": call.tool,
        "arguments": parse_arguments(call.arguments),
        "result_missing": True,
        "by": call.by,
    }


def parse_arguments(arguments: Any) -> dict[str, Any] | str:
    """The arguments as an object or, where they are not one, as the raw text."""
    parsed = unwrap(arguments)
    if isinstance(parsed, dict):
        return parsed
    if parsed is None or parsed == "":
        return {}
    if isinstance(parsed, str) and parsed.startswith("{'"):
        parsed = python_literal(parsed)
    return parsed if isinstance(parsed, dict) else as_text(arguments)


def role_name(value: Any) -> str:
    """A role in lower case, without the `MessageRole.` of a printed enum."""
    return str(value).strip().lower().removeprefix("messagerole.")


def called(tool: Any, arguments: Any, call_id: Any = None) -> Requested:
    if not (isinstance(tool, str) and tool):
        raise Unreadable("a tool call has no name")
    return Requested(tool, arguments, _text(call_id))


def returned(content: Any, call_id: Any = None, tool: Any = None, error: Any = None) -> Returned:
    # A string is left for `steps_of`, so that a repeated history is parsed only once.
    result = content if isinstance(content, str) else result_of(content)
    return Returned(
        result, _text(call_id), _text(tool), error if error is False else is_set(error) or None
    )


def _text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)
