"""What a record says about its conversation, under whichever of the usual names."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any

from mulligan.core.conversation import Conversation, Gap, Misreading, Outcome
from mulligan.core.conversation.times import parse_time
from mulligan.core.jsontext import as_number, as_text
from mulligan.core.tools import ToolDefinition
from mulligan.core.wording import shorten
from mulligan.ingest.dialects import tags as tagged
from mulligan.ingest.fields import Json, cell, fields_of, first, name_of
from mulligan.ingest.messages.bodies import instructions_in, model_in, tools_in
from mulligan.ingest.messages.events import Event, instructions_of, steps_and_strays
from mulligan.ingest.reader import Item
from mulligan.records.record import Notice, Unreadable

ID_KEYS = ("conversationid", "sessionid", "threadid", "chatid", "dialogueid", "dialogid", "convid")
_TIME_KEYS = (
    *("started", "startedat", "starttime", "created", "createdat", "timestamp", "datetime"),
    *("date", "time", "ts"),
)
_SCORE_KEYS = ("score", "rating", "feedback", "csat")


def with_metadata(row: Json) -> Json:
    """A row's fields, with those that it keeps one level down."""
    for key in ("outcome", "metadata", "meta"):
        if row.get(key):
            row = fields_of(row[key]) | {name: v for name, v in row.items() if v is not None}
    return row


def conversation_id(row: Json) -> str:
    return name_of(first(row, *ID_KEYS))


def written_time(row: Json) -> Any:
    """A table may have the day and the time of day in two columns."""
    value, clock = first(row, *_TIME_KEYS), row.get("time")
    if isinstance(value, str) and isinstance(clock, str) and ":" not in value and ":" in clock:
        return f"{value} {clock}" if value == row.get("date") else value
    return value


def time_in(row: Json) -> datetime | None:
    value = written_time(row)
    time = None if value is None else parse_time(value)
    return time if time and time.year > 1990 else None  # Else it is a duration.


@dataclass
class Envelope:
    """All of a conversation but its steps."""

    id: str = ""
    instructions: str = ""
    tools: list[ToolDefinition] = field(default_factory=list)
    model: str | None = None
    started: datetime | None = None
    version: str | None = None
    tags: list[str] = field(default_factory=list)
    outcome: Outcome | None = None
    gaps: list[Gap] = field(default_factory=list)
    misread: list[Misreading] = field(default_factory=list)

    def filled_from(self, other: "Envelope") -> "Envelope":
        """This, with `other` giving what it leaves out."""
        names = (each.name for each in fields(self))
        filled = replace(self, **{n: getattr(other, n) for n in names if not getattr(self, n)})
        if self.outcome:
            filled.outcome = self.outcome.over(other.outcome)
        return filled


def about(row: Json) -> Envelope:
    """`row` has plain names, and its metadata among them."""
    return Envelope(
        id=conversation_id(row),
        instructions=instructions_in(row),
        tools=tools_in(row),
        model=model_in(row),
        started=time_in(row),
        version=name_of(first(row, "agentversion", "release", "appversion", "version")) or None,
        tags=_tags(cell(row.get("tags"))),
        outcome=_outcome(row),
    )


def _tags(tags: Any) -> list[str]:
    listed = tags.split(",") if isinstance(tags, str) else tags if isinstance(tags, list) else []
    return [name for tag in listed if (name := name_of(tag))]


def _outcome(row: Json) -> Outcome | None:
    given = cell(row.get("scores"))
    given = (given if isinstance(given, dict) else {}) | {key: row.get(key) for key in _SCORE_KEYS}
    scores = {
        name: score for name, value in given.items() if (score := score_of(value)) is not None
    }
    task = name_of(row.get("taskid")) or None
    trial, reward = _number(row, "trial"), _number(row, "reward")
    if task is None and trial is None and reward is None and not scores:
        return None
    return Outcome(
        task=task, trial=None if trial is None else int(trial), reward=reward, scores=scores
    )


def score_of(value: Any) -> float | str | None:
    if value is None:
        return None
    if (number := as_number(int(value) if isinstance(value, bool) else value)) is not None:
        return float(number) if abs(number) < 1e300 else None
    return value if isinstance(value, str) and value else None


def _number(row: Json, name: str) -> float | None:
    value = row.get(name)
    if isinstance(value, str):
        spelled = value.strip().lower().replace(",", ".")  # A spreadsheet's decimal comma.
        value = {"true": 1, "false": 0, "nan": None, "null": None}.get(spelled, spelled)
    number = score_of(value)
    if isinstance(number, str) or isinstance(value, dict | list):
        raise Unreadable(f'its {name} is "{shorten(as_text(row[name]), 40)}", not a number')
    return number


def conversation_of(events: list[Event], facts: Envelope, file: str) -> Iterator[Item]:
    steps, strays = steps_and_strays(events)
    if not steps:
        raise Unreadable("it holds no words and no calls")
    if strays:
        yield Notice(f"{file}: some tool results answer no call in the log, so they were left out.")
    prompts = dict.fromkeys(filter(None, (facts.instructions, instructions_of(events))))
    instructions = "\n\n".join(prompts)
    filled: Json = {
        "instructions": instructions,
        "tools": facts.tools or tagged.definitions(instructions),
        "gaps": facts.gaps or (["truncated"] if strays else []),
    }
    yield Conversation(steps=steps, source=file, **vars(facts) | filled)
