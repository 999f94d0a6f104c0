"""What a message says in any dialect, and how those events become steps."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep
from mulligan.core.jsontext import as_text, dumps, loads, unwrap

_ERROR_TEXT = re.compile(
    r"\s*(\w*(error|exception)\s*[:(\[-]|error (executing|calling|running|while|in)\b"
    r"|an error occurred|traceback \(most recent)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Said:
    role: Literal["system", "user", "agent"]
    text: str


@dataclass(frozen=True, slots=True)
class Called:
    tool: str
    arguments: Any
    id: str | None = None
    by: Literal["agent", "user"] = "agent"


@dataclass(frozen=True, slots=True)
class Returned:
    result: Any
    id: str | None = None
    tool: str | None = None
    error: bool = False
    """The log flags it as an error. Unflagged errors are told by their content."""


Event = Said | Called | Returned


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
    spoken: list[Said | Called] = []
    results: dict[int, Returned] = {}
    waiting: list[tuple[int, Called]] = []
    calling = False
    for event in events:
        if isinstance(event, Returned):
            if (index := _take_answered(waiting, event)) is not None:
                results[index] = event
        elif isinstance(event, Called):
            if not calling:
                # Ids get reused, so a call left unanswered in an earlier round must not claim this.
                waiting = [(i, call) for i, call in waiting if call.id and call.id != event.id]
            waiting.append((len(spoken), event))
            spoken.append(event)
        elif event.role != "system" and event.text.strip():
            spoken.append(event)
        calling = isinstance(event, Called)
    return [_step(event, results.get(index)) for index, event in enumerate(spoken)]


def _take_answered(waiting: list[tuple[int, Called]], result: Returned) -> int | None:
    """The earliest waiting call of the result's id, else of its tool, else of all."""
    candidates = (
        [entry for entry in waiting if result.id and entry[1].id == result.id]
        or [entry for entry in waiting if result.tool and entry[1].tool == result.tool]
        or [entry for entry in waiting if not (result.id and entry[1].id) and not result.tool]
    )
    if not candidates:
        return None
    waiting.remove(candidates[0])
    return candidates[0][0]


def _step(event: Said | Called, returned: Returned | None) -> Step:
    if isinstance(event, Said):
        return UserStep(text=event.text) if event.role == "user" else AgentStep(text=event.text)
    result = unwrap(returned.result) if returned else None
    return CallStep(
        tool=event.tool,
        arguments=parse_arguments(event.arguments),
        result=result,
        error=returned is not None and (returned.error or is_error(result)),
        result_missing=returned is None,
        by=event.by,
    )


def parse_arguments(arguments: Any) -> dict[str, Any] | str:
    """The arguments as an object or, where they are not one, as the raw text."""
    parsed = unwrap(arguments)
    if isinstance(parsed, dict):
        return parsed
    if parsed is None or parsed == "":
        return {}
    if isinstance(parsed, str) and parsed.startswith("{'") and len(parsed) < 100_000:
        try:  # Python's own spelling of a dictionary. Literals only: nothing is evaluated.
            return dict(loads(dumps(ast.literal_eval(parsed))))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            pass
    return as_text(arguments)


def is_error(result: Any) -> bool:
    """Whether a result says that its call failed. Most logs have no flag for it."""
    if isinstance(result, dict):
        return (
            (bool(result.get("error")) and len(result) <= 5)
            or any(result.get(flag) is True for flag in ("isError", "is_error"))
            or any(result.get(flag) is False for flag in ("success", "ok"))
            or result.get("status") == "error"
        )
    return isinstance(result, str) and bool(_ERROR_TEXT.match(result))
