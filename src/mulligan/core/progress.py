"""What a job tells whoever waits for it: notes, and how far it has come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import model_serializer, model_validator

from mulligan.core.data import Data
from mulligan.core.usage import Usage


class Note(Data):
    """Something to know, which stopped nothing. Doors word it as they do a `MulliganError`.

    In JSON it is its text.
    """

    text: str
    advice: str = ""
    code: str = "note"
    facts: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"text": data} if isinstance(data, str) else data

    @model_serializer
    def __str__(self) -> str:
        return self.advising(self.advice)

    def advising(self, advice: str) -> str:
        return f"{self.text.removesuffix('.')}. {advice}" if advice else self.text


@dataclass(frozen=True)
class Status:
    done: int = 0
    total: int | None = None
    what: str = ""
    """What is counted, as in `conversations read`; or, with no count, what is being done."""
    usage: Usage | None = None

    def __str__(self) -> str:
        count = f"{self.done:,} of {self.total:,}" if self.total else f"{self.done:,}"
        line = f"{count} {self.what}" if self.done or self.total else self.what
        return f"{line}, {self.usage.describe_cost()}" if self.usage and self.usage.calls else line


@dataclass
class Progress:
    """The one shape in which every long job is followed."""

    on_note: Callable[[Note], object] = lambda note: None
    on_result: Callable[[Any], object] = lambda part: None
    """Given each part of the result as soon as it is known: an estimate, a trial, a task."""
    status: Callable[[], Status] = Status
    """The job sets this. Any thread may call it."""
