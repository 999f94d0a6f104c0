"""Scores as spreadsheets write them. The header is found by its columns, not by names."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

from mulligan.records import LogFile
from mulligan.records.record import Notice, Record, Rejected, Unreadable
from mulligan.records.tables import Layout, table_records
from mulligan.records.text import TableText

_WORDS = {
    **dict.fromkeys(("present", "yes", "y", "true"), 1.0),
    **dict.fromkeys(("absent", "no", "n", "false"), 0.0),
}
_BLANK = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "unscored"}
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?) ?(%?)")
_FORMULA = re.compile(r"['\s]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def folded(cell: object) -> str:
    text = "" if cell is None else unicodedata.normalize("NFKC", str(cell))
    return " ".join(text.casefold().replace("\u2212", "-").split())


def is_blank(cell: object) -> bool:
    return folded(cell) in _BLANK


def number_in(cell: object, *, percent: bool = False) -> float | None:
    """The cell's value in any range, or `None` if it has none."""
    text = folded(cell)
    if not (found := _NUMBER.fullmatch(text)):
        return _WORDS.get(text)
    # In decimal, so that 57% is exactly the 0.57 of a threshold.
    return float(Decimal(found[1].replace(",", ".")) / (100 if percent or found[2] else 1))


def inert(text: str) -> str:
    """`text` behind an apostrophe if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def text_in(cell: object) -> str:
    """The cell's text, less the apostrophe that `inert` adds."""
    text = "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip()
    return text.removeprefix("'").strip() if _FORMULA.match(text) else text


REQUIRED = ("conversation", "mode", "label")

_ROLES = {
    "conversation": ("conversation", "conversation id", "trace", "trace id"),
    "mode": ("mode", "failure mode"),
    "label": ("reference", "label"),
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
    data = _sheet_bytes(file)
    if not (layout := _layout("".join(TableText(iter([data]))))):
        yield from file.records()
        return
    try:
        yield from table_records(iter([data]), file.name, layout)
    except Unreadable as error:
        yield Rejected(file.name, "the whole file", str(error))


def _sheet_bytes(file: LogFile) -> bytes:
    if not file.path or file.path.suffix.lower() not in (".csv", ".tsv"):
        return b""
    try:
        return file.path.read_bytes()
    except OSError:  # The general reader says what is wrong.
        return b""


def _layout(text: str) -> Layout | None:
    for above, line in enumerate(text.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter))
            if roles_of(cells).keys() >= set(REQUIRED):
                return Layout(delimiter, above)
    return None
