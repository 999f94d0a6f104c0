"""What passes between the steps of reading."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)  # With slots too, it would be pickled field by field, in Python.
class Record:
    """One JSON value from a log, and where it stood."""

    value: Any
    file: str
    where: str
    group: int = 0
    """Equal for the items of one array."""
    size: int = field(default=0, compare=False)
    """Roughly, in characters, where its container knows."""
    json: bytes | None = field(default=None, compare=False, repr=False)
    """What its container parsed the value from, if that was JSON of its own."""

    def holding(self, value: Any) -> "Record":
        """In the same place, and without the JSON."""
        return Record(value, self.file, self.where, self.group, self.size)

    def rejected(self, reason: str, inner: str = "") -> "Rejected":
        return Rejected(self.file, f"{self.where}, {inner}" if inner else self.where, reason)


@dataclass(frozen=True, slots=True)
class Rejected:
    """A record that could not be read. The rest of its file still is."""

    file: str
    where: str
    reason: str
    code: str = "unreadable"

    def __str__(self) -> str:
        return f"{self.file}, {self.where}: {self.reason}"


class Unreadable(ValueError):
    """Raised by a reader, with the reason to reject the record at hand."""


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the user should know of a file, which stopped nothing from being read."""

    text: str
    topic: str = ""
    """Of the notices on one topic, only the first is worth telling."""
    code: str = "note"
