"""Finding a score file's header by its columns, since an annotator's name can be anything."""

import csv
import re
from collections.abc import Iterator, Sequence

from mulligan.annotate.scoreboard.score_cells import folded
from mulligan.files import encoding_of
from mulligan.records import LogFile
from mulligan.records.record import Notice, Record, Rejected, Unreadable
from mulligan.records.tables import Layout, table_records

REQUIRED = ("conversation", "mode", "reference")

_ROLES = {
    "conversation": ("conversation", "conversation id", "trace", "trace id"),
    "mode": ("mode", "failure mode"),
    "reference": ("reference", "label"),
    "reasons": ("reasons", "reason"),
}
_LINES_SEARCHED = 50
_LONGEST_HEADER = 20_000


def roles_of(headings: Sequence[str]) -> dict[str, str]:
    """The heading of each column that is no annotator's."""
    spelt = {re.sub("[_-]", " ", folded(name)): name for name in reversed(headings)}
    return {
        role: found[0]
        for role, names in _ROLES.items()
        if (found := [spelt[name] for name in names if name in spelt])
    }


def records_of(file: LogFile) -> Iterator[Record | Rejected | Notice]:
    text = _sheet_text(file)
    if not (layout := _layout(text)):
        yield from file.records()
        return
    try:
        yield from table_records(iter([text]), file.name, layout)
    except Unreadable as error:
        yield Rejected(file.name, "the whole file", str(error))


def _sheet_text(file: LogFile) -> str:
    if not file.path or file.path.suffix.lower() not in (".csv", ".tsv"):
        return ""
    try:
        data = file.path.read_bytes()
        text = data.decode(encoding_of(data), "surrogateescape")
    except (OSError, UnicodeDecodeError):  # The general reader says what is wrong.
        return ""
    return re.sub(r"\r\n?", "\n", text)


def _layout(text: str) -> Layout | None:
    for above, line in enumerate(text.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter))
            if roles_of(cells).keys() >= set(REQUIRED):
                return Layout(delimiter, above)
    return None
