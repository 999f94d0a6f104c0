"""JSON in any layout, streamed, and the next value after a broken one."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from mulligan.core.jsontext import MAX_DEPTH, loads
from mulligan.core.wording import shorten
from mulligan.records import limits
from mulligan.records.record import Record, Rejected, Unreadable
from mulligan.records.text import Window

_STRUCTURE = re.compile(r'[\[{]+|[\]}",\n]')
_IN_STRING = re.compile(r'["\\\n]')


def skip_value(window: Window) -> None:
    """Move to the next line that opens a value and is indented no further than this one."""
    indent = window.indent or 0
    while window.skip_line() and (first := window.peek()):
        if first in "{[" and window.indent is not None and window.indent <= indent:
            return


def skip_item(window: Window, *, ends_at_array_line: bool) -> bool:
    """Move past an array's item: by brackets or, if it has lines of its own, by indentation.

    False if the array ended before the item did.
    """
    indent, depth = window.indent, 0
    while token := window.seek(_STRUCTURE):
        if depth == 0 and token in ",]":
            return True
        window.advance(len(token))
        if token == '"':
            _skip_string(window)
        elif token == "\n":
            if ends_at_array_line and window.ahead(1) == "[":
                return False
            if indent is not None:
                return _skip_to_sibling(window, indent)
        elif token[0] in "[{":
            depth += len(token)
        elif token in "]}" and (depth := depth - 1) <= 0:
            return True
    return False


def _skip_string(window: Window) -> None:
    while (token := window.seek(_IN_STRING)) == "\\":
        window.advance(1 if window.ahead(2) == "\\\n" else 2)
    if token == '"':
        window.advance(1)


def _skip_to_sibling(window: Window, indent: int) -> bool:
    while first := window.peek():
        column = window.indent
        if column is not None and (
            (first in "{[" and column <= indent) or (first == "]" and column < max(indent, 1))
        ):
            return True
        window.skip_line()
    return False


_SMALL = 4 * 2**20
"""Up to this size an array is parsed whole, and a line is parsed without looking for its end."""
_CUT_OFF = "not valid JSON: it is cut off before its end"
_NEXT_LINE = re.compile(r"\n+([\[{].*)")
# It only finds where a value ends, so it builds no objects and converts no numbers.
_SCANNER = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len)


class _TooLong(Unreadable):
    pass


class _Broken(Unreadable):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.line = line


def json_records(
    text: Iterator[str], file: str, groups: Iterator[int] | None = None
) -> Iterator[Record | Rejected]:
    """Each top-level value, and each item of a top-level array, numbered from `groups`."""
    return _Reader(Window(text), file, groups or count(1)).records()


class _Reader:
    def __init__(self, window: Window, file: str, groups: Iterator[int]) -> None:
        self._window = window
        self._file = file
        self._groups = groups
        self._in_lines = False
        """The last value took up exactly one line."""
        self._usual_size = 1024
        self._size, self._json = 0, b""
        """Those of the last value."""

    def records(self) -> Iterator[Record | Rejected]:
        window = self._window
        while first := window.peek():
            where = f"line {window.line}"
            try:
                value = self._top_value(first)
            except Unreadable as error:
                if first == "[" and not self._is_broken_line(error):
                    yield from self._items()
                else:
                    yield self._skip_value(first, where, error)
                continue
            if isinstance(value, list):
                group, size = next(self._groups), self._size // (len(value) or 1)
                for number, item in enumerate(value, start=1):
                    yield Record(item, self._file, f"{where}, item {number}", group, size)
            else:
                yield Record(value, self._file, where, size=self._size, json=self._json)

    def _top_value(self, first: str) -> Any:
        window = self._window
        if window.indent is not None and (length := window.line_length(_SMALL)):
            try:
                value = self._take(length)
            except Unreadable:
                pass
            else:
                self._in_lines = True
                return value
        if first not in '{["':
            seen = shorten(window.ahead(40).partition("\n")[0]).encode(errors="replace").decode()
            raise Unreadable(f'not valid JSON: it starts "{seen}"')
        try:
            length = self._value_length(min(_SMALL, limits.RECORD_CHARACTERS))
        except _TooLong:
            if first == "[" or window.line_length(limits.RECORD_CHARACTERS) is None:
                raise
            length = self._value_length(limits.RECORD_CHARACTERS)
        if first == "[" and "\n" in window.ahead(length):
            raise _TooLong  # Item by item, so that each has its own line number.
        line = window.line
        value = self._take(length)
        self._in_lines = self._in_lines and window.line == line
        return value

    def _take(self, length: int) -> Any:
        if length > limits.RECORD_CHARACTERS:
            raise _TooLong(limits.oversized())
        try:
            value = loads(text := self._window.ahead(length).encode())
        except UnicodeEncodeError:
            raise Unreadable("it holds bytes that are not UTF-8. Save the file as UTF-8") from None
        except ValueError as error:
            problem = str(error).partition(" at line ")[0]
            raise Unreadable(
                problem if problem.startswith("nested") else f"not valid JSON: {problem}"
            ) from None
        self._window.advance(length)
        self._size, self._json = length, text
        return value

    def _value_length(self, limit: int) -> int:
        """Scans ever longer pieces, so that the work is in proportion to the value."""
        size = min(self._usual_size, limit)
        while True:
            piece = self._window.ahead(size + 1)
            is_last = len(piece) <= size
            try:
                length = _SCANNER.raw_decode(piece)[1]
            except RecursionError:
                raise Unreadable(f"nested deeper than the limit of {MAX_DEPTH} levels") from None
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or error.pos >= len(piece)
                if is_last and unfinished:
                    raise Unreadable(_CUT_OFF) from None
                if is_last or not (unfinished or error.pos > len(piece) - 10):
                    raise self._broken(error) from None
            else:
                if is_last or length < len(piece) - 2 or piece[0] in '{["':
                    self._usual_size = max(1024, min(2 * length, _SMALL))
                    return length
            if size >= limit:
                raise _TooLong(limits.oversized())
            size = min(size * 4, limit)

    def _broken(self, error: json.JSONDecodeError) -> Unreadable:
        self._usual_size = 1024
        line = self._window.line + error.lineno - 1
        if error.doc[error.pos] == "\n":
            return _Broken(f"not valid JSON: a string is cut off on line {line}", line)
        problem = error.msg.removesuffix(" at")
        return _Broken(f"not valid JSON: {problem[0].lower()}{problem[1:]} on line {line}", line)

    def _is_broken_line(self, error: Unreadable) -> bool:
        """Whether an array is a bad line of JSON Lines, and not a file's list with a bad item."""
        window = self._window
        if isinstance(error, _TooLong) or (length := window.line_length(_SMALL)) is None:
            return False
        if self._in_lines and length > 1:
            return True
        following = _NEXT_LINE.match(window.ahead(length + _SMALL), length)
        try:
            return following is not None and loads(following[1]) is not None
        except ValueError:
            return False

    def _skip_value(self, first: str, where: str, error: Unreadable) -> Rejected:
        window = self._window
        if self._in_lines and str(error).startswith("nested") and self._line_is_shallow():
            error = Unreadable(_CUT_OFF)  # The depth was that of many cut-off lines in a row.
        if first == "{" and window.indent is None:
            skip_item(window, ends_at_array_line=True)
        elif first != "{" or (self._in_lines and window.ahead(2) != "{\n"):
            window.skip_line()
        else:
            skip_value(window)
        ran_into_the_next = isinstance(error, _Broken) and error.line >= window.line
        return Rejected(
            self._file, where, _CUT_OFF if ran_into_the_next and window.peek() else str(error)
        )

    def _line_is_shallow(self) -> bool:
        line = self._window.ahead(self._window.line_length(_SMALL) or 0)
        return len(line) > 1 and line.count("{") + line.count("[") < MAX_DEPTH

    def _items(self) -> Iterator[Record | Rejected]:
        window = self._window
        group, number, opened = next(self._groups), 0, window.line
        window.advance(1)
        # Where objects follow the bracket on its line, a "[" in the margin starts another array.
        may_be_line = window.peek() != "[" and window.line == opened
        reported = False
        while (first := window.peek()) and first != "]":
            if may_be_line and first == "[" and window.indent == 0:
                break
            number += 1
            where = f"line {window.line}, item {number}"
            try:
                value = self._take(self._value_length(limits.RECORD_CHARACTERS))
            except Unreadable as error:
                reported = not skip_item(window, ends_at_array_line=may_be_line)
                lost = ". Nothing after it in the list was read" if reported else ""
                yield Rejected(self._file, where, str(error) + lost * (str(error) != _CUT_OFF))
            else:
                yield Record(value, self._file, where, group, self._size, self._json)
        if first == "]":
            window.advance(1)
        elif not reported:
            yield Rejected(self._file, f"line {opened}", "the list is cut off: it never closes")
        self._in_lines = window.line == opened
