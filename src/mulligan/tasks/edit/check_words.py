"""A check in plain words, for someone who does not read JSON."""

import re
from typing import Any, assert_never

from mulligan.core.checks import (
    Acts,
    AllOf,
    AnyOf,
    Called,
    Check,
    Condition,
    EarlierResult,
    InOrder,
    Not,
    Says,
    Where,
)
from mulligan.core.jsontext import dumps
from mulligan.core.wording import counted, listed

_ACTS = {
    "call": "calls a tool",
    "refuse": "refuses",
    "ask": "asks for something",
    "confirm": "asks for consent",
    "done": "claims that something is done",
    "other": "makes a plain statement",
}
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


def check_in_words(check: Check) -> str:
    return f"The agent {_does(check)}."


def _does(check: Check) -> str:
    match check:
        case Called():
            return _calls(check)
        case Says(says=r"\S" | "."):
            return "says anything at all"
        case Says():
            return f"says {_pattern(check.says)}"
        case Acts(before=None):
            return _acts(check)
        case Acts():
            when = "just before" if check.directly else "before"
            return f"{_acts(check)} {when} it calls {check.before}{_where(check.where)}"
        case InOrder():
            return ", and then ".join(map(_part, check.in_order))
        case AllOf():
            return ", and ".join(map(_part, check.all))
        case AnyOf():
            return ", or ".join(map(_part, check.any))
        case Not(not_=Called(times=None) | Says() | Acts(before=None)):
            return f"never {_does(check.not_)}"
        case Not():
            return f"does anything but this: ({_does(check.not_)})"
        case _:
            assert_never(check)


def _acts(check: Acts) -> str:
    return f"claims to have done the work of {check.tool}" if check.tool else _ACTS[check.acts]


def _part(check: Check) -> str:
    return f"({_does(check)})" if isinstance(check, InOrder | AllOf | AnyOf) else _does(check)


def _calls(check: Called) -> str:
    words = f"calls {check.called}"
    if check.times is not None:
        words += f" exactly {'once' if check.times == 1 else counted(check.times, 'time')}"
    words += _where(check.where)
    if check.unless:
        words += f", not counting calls{' or'.join(map(_where, check.unless))}"
    return words + " (a call that fails counts too)" * check.errors


def _where(where: Where) -> str:
    parts = [f"{name} {_wanted(wanted)}" for name, wanted in where.items()]
    return f" where {listed(parts)}" if parts else ""


def _wanted(wanted: Any) -> str:
    if not isinstance(wanted, Condition):
        return f"is {dumps(wanted)}"
    parts = [] if wanted.equals is None else [f"is {dumps(wanted.equals)}"]
    if wanted.matches is not None:
        parts.append(f"contains {_pattern(wanted.matches)}")
    if wanted.about:
        parts.append(f"names {listed(wanted.about, 'or')} (or no record at all)")
    for name, words in _COMPARED.items():
        bound = getattr(wanted, name)
        if isinstance(bound, EarlierResult):
            parts.append(f"{words} the {bound.field} that {bound.result_of} last returned")
        elif bound is not None:
            parts.append(f"{words} {bound:.15g}")
    return listed(parts)


def _pattern(pattern: str) -> str:
    """The words that a pattern stands for, if it is only words; else the pattern itself."""
    bare = _WORD_EDGE.sub("", pattern).replace(r"\s+", " ")
    choices = re.sub(r"^\((?:\?:)?(.*)\)$", r"\1", bare).split("|")
    if all(map(_LITERAL.fullmatch, choices)):
        return listed(("“" + re.sub(r"\\(\W)", r"\1", each) + "”" for each in choices), "or")
    return f"something that matches /{pattern}/"
