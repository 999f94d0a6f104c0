"""One conversation's lines: what each holds, and their way to the writer."""

import itertools
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mulligan.ingest.recorder.writer import writer

MARK = "mulligan_recording"
"""The field that every line has. Its value is the version of the format."""
FORMAT = 1

Fields = dict[str, Any]

_UNUSABLE = "mulligan.record was given no usable id or path"
_sequence = itertools.count()


def stamp(kind: str, parent: str | None = None) -> Fields:
    """What places a line. Ids sort in order, for a clock too coarse to tell two calls apart."""
    return {
        "type": kind,
        "id": f"{next(_sequence):08x}-{secrets.token_hex(6)}",
        "time": datetime.now(UTC).isoformat(),
        "parent": parent,
    }


@dataclass(eq=False)
class Journal:
    conversation: str
    path: Path
    version: str | None = None
    tags: list[str] = field(default_factory=list)
    dropped: int = 0
    _first_loss: Fields | None = None

    def write(self, head: Fields, rest: Callable[[], Fields] = dict, size: int = 0) -> None:
        """`rest` runs later, on the writer's thread, so it must not read the host's objects."""
        if self.conversation:
            writer().put(self, lambda: self._line(head | rest()), size)
        else:
            self.refuse(_UNUSABLE)

    def drop(self, cause: str, detail: object = "") -> None:
        if self.conversation:
            writer().drop(self, cause, detail)
        else:  # No line could say whose loss it was.
            self.refuse(_UNUSABLE)

    def refuse(self, cause: str) -> None:
        """Count a loss without marking the conversation as cut."""
        self.count_dropped()
        writer().warn(cause)

    @contextmanager
    def guard(self, cause: str) -> Iterator[None]:
        """Keep the recorder's own faults from the host."""
        try:
            yield
        except Exception as error:
            self.drop(cause, type(error).__name__)

    def count_dropped(self) -> None:
        self.dropped += 1
        self._first_loss = self._first_loss or stamp("dropped")

    def dropped_line(self) -> bytes:
        return self._line((self._first_loss or {}) | {"count": self.dropped})

    def _line(self, fields: Fields) -> bytes:
        known = {"conversation": self.conversation, "version": self.version, "tags": self.tags}
        line = {MARK: FORMAT} | {name: value for name, value in known.items() if value} | fields
        if line["parent"] is None:
            del line["parent"]
        # Half of a surrogate pair becomes the JSON escape for it.
        text = json.dumps(line, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace") + b"\n"
