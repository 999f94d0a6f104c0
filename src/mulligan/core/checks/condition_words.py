"""What an argument or a message must be like, in plain words."""

import re
from typing import Any

from mulligan.core.checks import Condition, EarlierResult
from mulligan.core.conversation.outline import value_in_words
from mulligan.core.jsontext import dumps
from mulligan.core.wording import listed

_COMPARED = {
    "eq": "equals",
    "ne": "is not",
    "lt": "is less than",
    "lte": "is at most",
    "gt": "is more than",
    "gte": "is at least",
}
_WORD_EDGE = re.compile(r"(?<!\\)\\b|\(\?<?!\[a-z0-9\]\)")
_LITERAL = re.compile(r"(?:[^\\.^$*+?{}\[\]()|]|\\\W)+")


def wanted_in_words(wanted: Any) -> str:
    if not isinstance(wanted, Condition):
        return f"is {quoted(wanted)}"
    parts = [] if wanted.equals is None else [f"is {quoted(wanted.equals)}"]
    if wanted.one_of is not None:
        parts.append(f"is {listed(map(quoted, wanted.one_of), 'or')}")
    if wanted.other_than is not None:
        parts.append(f"is not {quoted(wanted.other_than)}")
    if wanted.shown:
        parts.append("names only records that the conversation has shown")
    if wanted.matches is not None:
        parts.append(f"contains {pattern_in_words(wanted.matches)}")
    if wanted.about:
        parts.append(f"names {listed(wanted.about, 'or')} (or no record at all)")
    for name, words in _COMPARED.items():
        bound = getattr(wanted, name)
        if isinstance(bound, EarlierResult):
            parts.append(f"{words} the {bound.field} that {bound.result_of} last returned")
        elif bound is not None:
            parts.append(f"{words} {bound:.15g}")
    return listed(parts)


def quoted(value: Any) -> str:
    return f"({value_in_words(value)})" if isinstance(value, dict | list) else dumps(value)


def pattern_in_words(pattern: str) -> str:
    """The words that a pattern stands for, if it is only words; else the pattern itself."""
    if phrases := phrases_of(pattern):
        return listed((f"“{each}”" for each in phrases), "or")
    return f"something that matches /{pattern}/"


def phrases_of(pattern: str) -> list[str]:
    """Those that a pattern chooses among. There are none if it is more than words."""
    bare = _WORD_EDGE.sub("", pattern).replace(r"\s+", " ")
    choices = re.sub(r"^\((?:\?:)?(.*)\)$", r"\1", bare).split("|")
    if not all(map(_LITERAL.fullmatch, choices)):
        return []
    return [re.sub(r"\\(\W)", r"\1", each) for each in choices]
