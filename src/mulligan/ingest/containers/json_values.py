"""JSON in any layout, streamed: one value, JSON Lines, values one after another, or an array."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from mulligan.core.jsontext import MAX_DEPTH, loads, well_formed
from mulligan.ingest.records import Record, Rejected

MAX_RECORD_CHARACTERS = 256 * 1024 * 1024
_CHUNK = 1024 * 1024
_NEXT_TOKEN = re.compile(r"[^\s,\ufeff\x1a\x1e]")
_BRACKET_OR_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')
_SCANNER = json.JSONDecoder()


class _TooLarge(Exception):
    pass


class _Window:
    """The part of a text that is being read."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.text = ""
        self.at = 0
        self.line = 1
        self.indent: str | None = ""
        """What precedes the position on its line, if that is only white space."""

    def grow(self) -> bool:
        """Read more, and forget what is behind the position. False at the end of the text."""
        held = len(self.text) - self.at
        if held > MAX_RECORD_CHARACTERS:
            raise _TooLarge
        more = self._stream.read(max(_CHUNK, min(held, MAX_RECORD_CHARACTERS + 1 - held)))
        self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def advance(self, to: int) -> None:
        newline = self.text.rfind("\n", self.at, to)
        if newline >= 0:
            self.line += self.text.count("\n", self.at, to)
            self.at, self.indent = newline + 1, ""
        if self.indent is not None:
            passed = self.text[self.at : min(to, self.at + 200)]
            self.indent = None if passed.strip() else self.indent + passed
        self.at = to

    def peek(self) -> str:
        """Move to the next value or bracket and give its first character; none at the end."""
        while not (token := _NEXT_TOKEN.search(self.text, self.at)):
            self.advance(len(self.text))
            if not self.grow():
                return ""
        self.advance(token.start())
        return token.group()


def json_records(stream: TextIO, file: str) -> Iterator[Record | Rejected]:
    """Each top-level value, and each item of a top-level array."""
    window = _Window(stream)
    arrays, item = 0, None
    try:
        while first := window.peek():
            if first == "[" and item is None:
                arrays, item = arrays + 1, 0
                window.advance(window.at + 1)
            elif first == "]" and item is not None:
                item = None
                window.advance(window.at + 1)
            elif first == "[" and item and window.indent == "" and arrays > 1:
                yield Rejected(file, f"line {window.line - 1}", "the list is never closed")
                item = None
            else:
                item = None if item is None else item + 1
                where = f"line {window.line}" + (f", item {item}" if item else "")
                yield _next_value(window, file, where, group=arrays if item else 0)
    except _TooLarge:
        limit = f"{MAX_RECORD_CHARACTERS // 2**20} MB"
        reason = f"a record is over the limit of {limit}, so reading stopped. Split it up"
        yield Rejected(file, f"line {window.line}", reason)
        return
    if item is not None:
        yield Rejected(file, f"line {window.line}", "the file is cut off: its list never closes")


def _next_value(window: _Window, file: str, where: str, group: int) -> Record | Rejected:
    line_end = window.text.find("\n", window.at)
    if not group and line_end > 0 and window.text[line_end - 1] == "}":
        try:  # JSON Lines, which is the common case and needs no search for the value's end.
            line = window.text[window.at : line_end]
            line.encode()
            value = loads(line)
        except ValueError:
            pass
        else:
            window.advance(line_end)
            return Record(value, file, where)
    try:
        end = _end_of_value(window)
    except ValueError as error:
        _skip_broken_value(window, in_array=bool(group))
        return Rejected(file, where, str(error))
    text = window.text[window.at : end]
    window.advance(end)
    if well_formed(text) != text:
        return Rejected(file, where, "it holds bytes that are not UTF-8. Save the file as UTF-8")
    try:
        return Record(loads(text), file, where, group)
    except ValueError as error:
        return Rejected(file, where, f"not valid JSON: {error}")


def _end_of_value(window: _Window) -> int:
    while True:
        try:
            return _SCANNER.raw_decode(window.text, window.at)[1]
        except RecursionError:
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels") from None
        except json.JSONDecodeError as error:
            ran_out = error.pos > len(window.text) - 10 or error.msg.startswith("Unterminated")
            line = window.line + window.text.count("\n", window.at, error.pos)
            if ran_out and window.grow():
                continue
            if ran_out:
                raise ValueError("not valid JSON: it is cut off before its end") from None
            problem = error.msg.removesuffix(" at").lower()
            raise ValueError(f"not valid JSON: {problem} on line {line}") from None


def _skip_broken_value(window: _Window, *, in_array: bool) -> None:
    """Move to the next value: by indentation where values start their lines, else by brackets."""
    if in_array and window.indent is None:
        _skip_brackets(window)
        return
    start = re.compile(rf"\n{window.indent or ''}[{{\[]" + (r"|\n\]" if in_array else ""))
    while not (found := start.search(window.text, window.at)):
        window.advance(max(window.at, len(window.text) - 256))
        if not window.grow():
            window.advance(len(window.text))
            return
    window.advance(found.start())


def _skip_brackets(window: _Window) -> None:
    while True:
        depth = 0
        for token in _BRACKET_OR_STRING.finditer(window.text, window.at):
            depth += (token.group() in "[{") - (token.group() in "]}")
            if depth <= 0:
                window.advance(token.end())
                return
        if not window.grow():
            window.advance(len(window.text))
            return
