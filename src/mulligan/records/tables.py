"""CSV and TSV, as exporters and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from statistics import median_low

from mulligan.core.jsontext import well_formed
from mulligan.records import limits
from mulligan.records.record import Notice, Record, Rejected, Unreadable
from mulligan.records.text import TableText, Window

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_JSON_CELL = re.compile(r"""[\s\[]*\{\s*["']""")
_NAME = re.compile(r"(?=.*[^\W\d])[^\s{\"]\S*( \S+){0,5}(?<![.!?:])")
_ROWS_SAMPLED = 50


@dataclass(frozen=True)
class Layout:
    delimiter: str
    lines_above: int
    """How many lines precede the header."""


def layout_of(head: str, *, whole: bool, expected: bool) -> Layout | None:
    """How a table that starts with `head` is laid out, if it is one."""
    _allow_large_cells()
    declared = _SEPARATOR_LINE.match(head)
    lines = re.findall(r".*\n|.+", head)
    found = []
    for delimiter in declared[1] if declared else ",;\t":
        rows = _sample(lines, delimiter, start=1 if declared else 0)
        if header := _header(rows, whole=whole, lenient=expected or bool(declared)):
            line, width = header
            found.append((width, -line, Layout(delimiter, line)))
    return max(found, key=lambda entry: entry[:2])[2] if found else None


def _allow_large_cells() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARACTERS))


def _sample(lines: list[str], delimiter: str, start: int) -> list[tuple[int, list[str]]]:
    """The first rows that hold anything, each with the number of lines above it."""
    # A quote after ", " opens a cell. Other such spaces stay, as they tell prose from a header.
    tight = (line.replace(f'{delimiter} "', f'{delimiter}"') for line in lines[start:])
    reader = csv.reader(tight, delimiter=delimiter)
    rows, above = [], start
    for row in reader:
        if _extent(row):
            rows.append((above, row))
        if len(rows) == _ROWS_SAMPLED:
            break
        above = start + reader.line_num
    return rows


def _header(
    rows: list[tuple[int, list[str]]], *, whole: bool, lenient: bool
) -> tuple[int, int] | None:
    """The line and width of the first row of names that spans the rows below; titles do not."""
    spaced = None
    for index, (line, row) in enumerate(islice(rows, 20)):
        if any(_JSON_CELL.match(cell) or '{"' in cell for cell in row):
            break
        below = [cells for _, cells in rows[index + 1 :]]
        names = [cell.strip() for cell in row if cell.strip()]
        if not all(len(name) < 200 and _NAME.fullmatch(name) for name in names):
            continue
        if not _heads(row, below, whole=whole, lenient=lenient):
            continue
        if not any(cell.startswith(" ") for cell in row):
            return line, len(names)
        # "Support, January" is a title or prose if a better header follows.
        if lenient or any(_JSON_CELL.match(cell) for cells in below for cell in cells):
            spaced = spaced or (line, len(names))
    return spaced


def _heads(row: list[str], below: list[list[str]], *, whole: bool, lenient: bool) -> bool:
    width = _extent(row)
    if not below:
        return lenient and width > 1
    if width == 1:
        return _extent(below[0]) == 1 and bool(_JSON_CELL.match(below[0][0]))
    if width < median_low(map(_extent, below)):
        return False
    complete = below if whole else below[:-1]
    fitting = sum(len(cells) == len(row) for cells in complete)
    if lenient or any(_JSON_CELL.match(cell) for cells in below for cell in cells):
        return any(len(cells) > 1 for cells in below) or len(below) == 1
    return fitting >= 0.8 * len(complete)


def _extent(row: list[str]) -> int:
    """The number of cells up to the last that holds anything."""
    filled = (index for index in range(len(row), 0, -1) if row[index - 1].strip(" \t\x1a"))
    return next(filled, 0)


class _Lines:
    """Feeds the CSV reader, and keeps one row within the limit."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self.room = limits.RECORD_CHARACTERS
        self.last_was_whole = True

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if (length := self._window.line_length(self.room)) is None:
            self._window.skip_line()
            raise Unreadable(limits.oversized())
        if not (line := self._window.ahead(length + 1)):
            raise StopIteration
        self._window.advance(len(line))
        self.room -= len(line)
        self.last_was_whole = line.endswith("\n")
        return line.removeprefix("\ufeff")


def table_records(
    chunks: Iterator[bytes], file: str, layout: Layout
) -> Iterator[Record | Rejected | Notice]:
    """An object for each row. Cells stay text, but an empty one is `None`."""
    text = TableText(chunks)
    window = Window(iter(text))
    for _ in range(layout.lines_above):
        window.skip_line()
    lines = _Lines(window)
    header = next(csv.reader(lines, delimiter=layout.delimiter))
    names = _distinct(header[: _extent(header)])
    spaced = len(names) > 1 and all(cell.startswith(" ") for cell in header[1 : len(names)])
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=spaced, strict=True)
    found = False
    while window.ahead(1):
        start, lines.room = window.line, limits.RECORD_CHARACTERS
        try:
            row = next(reader)
            if not _extent(row) or row in (header, names):  # Joined files repeat their header.
                continue
            yield Record(_by_name(names, row, lines.last_was_whole), file, f"line {start}")
        except (csv.Error, Unreadable) as error:
            end = window.line - lines.last_was_whole
            where = f"lines {start} to {end}" if end > start else f"line {start}"
            yield Rejected(file, where, _reason(error))
        found = True
    if not found:
        raise Unreadable("the table has a header but no rows")
    if text.encoding == "cp1252":
        yield Notice(
            f"{file} is not UTF-8, so it was read as Windows-1252. "
            "If letters look wrong, save it as CSV UTF-8."
        )


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, start=1):
        name = well_formed(cell.strip()) or "column"
        names[f"{name} {number}" if name in names or not cell.strip() else name] = None
    return list(names)


def _by_name(names: list[str], row: list[str], ended: bool) -> dict[str, str | None]:
    if _extent(row) > len(names):
        raise Unreadable(
            f"the row has {_extent(row)} cells, but the header names {len(names)}. "
            "Put quotes around cells that hold the delimiter"
        )
    if any(well_formed(cell) != cell for cell in row):
        raise Unreadable("the row is not UTF-8, as the rest of the table is. Save it as CSV UTF-8")
    # Some writers leave out empty cells at the end; a lone cell is a footer or a cut-off row.
    if len(row) < len(names) and (len(row) == 1 or not ended):
        raise Unreadable(f"the row ends after {len(row)} of the header's {len(names)} cells")
    return {name: cell or None for name, cell in zip_longest(names, row[: len(names)])}


def _reason(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    if "end of data" in str(error):
        return "the row is cut off: a quoted cell never closes"
    return "not valid CSV: a quoted cell is cut off, or holds a quote that is not doubled"
