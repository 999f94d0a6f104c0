"""Finding the next JSON value after a broken one."""

import re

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
