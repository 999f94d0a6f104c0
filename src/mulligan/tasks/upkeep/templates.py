"""Telling a change of instructions from a date or a customer's details filled into them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache

from mulligan.core.tools.identifiers import looks_like_identifier
from mulligan.core.wording import shorten
from mulligan.evals.soundness.checkup import likeness

_BLANK = "_"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_WHO = r"(?:customer|user|client|caller|member|guest|passenger|patient)"
_DETAIL = r"(?:name|id|e-?mail|phone|address|tier|plan|status|city|country|locale|language|balance)"
_DATE = re.compile(
    rf"""(?:\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day,?\s+)?
    \b(?: \d{{4}}-\d\d-\d\d | \d{{1,4}}[/.]\d{{1,2}}[/.]\d{{2,4}}
        | {_DAY}\s+(?:of\s+)?{_MONTH}(?:,?\s+\d{{4}})? | {_MONTH}\s+{_DAY}\b(?:,?\s+\d{{4}})? )
    (?:(?:T|,?\s+(?:at\s+)?)\d{{1,2}}:\d\d[\d:.]*
        (?:Z|[-+]\d[\d:]+|\s?[AaPp][Mm])?(?:\ [A-Z]{{2,3}}T)?)?
    """,
    re.VERBOSE,
)
_FILLED = re.compile(
    rf"""(?P<label>(?i:^[\W_]*(?:{_WHO}(?:'s)?[\ _]?{_DETAIL}?|{_DETAIL})[*"]*\s*[:=]))
            (?:[\ \t]*\S+){{1,6}}[\ \t]*$
      | (?P<cue>(?i:\b(?:{_WHO}|name|(?:speaking|talking|chatting)\ (?:to|with)|helping|serving
            |assisting)(?:\ is)?[:,]?\ ))[^\Wa-z\d_][\w'-]+(?:\ [^\Wa-z\d_][\w'-]+){{0,3}}
      | (?P<clock>(?i:\b(?:time|today|now)(?:\ is|:)\ ))
            (?:\d{{1,2}}:[\d:]+(?:\ ?[AaPp][Mm])?|\w+day)
    """,
    re.VERBOSE | re.MULTILINE,
)
_WORD = re.compile(r"[$€£¥<>=%]|\w+(?:[-.@+:/']\w+)*")
_VALUES_OF_A_SLOT = 3


@lru_cache(maxsize=2048)
def template(text: str) -> tuple[str, ...]:
    """The words of `text`, with a blank for each date, identifier and labelled detail."""
    text = _DATE.sub(f" {_BLANK} ", text)
    text = _FILLED.sub(lambda found: f"{found[found.lastgroup or 0]} {_BLANK} ", text)
    return tuple(_BLANK if looks_like_identifier(word) else word for word in _WORD.findall(text))


@lru_cache(maxsize=8192)
def text_likeness(one: str, other: str) -> float:
    """The share of their words that two texts have in common."""
    ours, theirs = ({word.lower() for word in template(text)} for text in (one, other))
    return likeness(ours, theirs) if ours or theirs else 1


def words_of(values: Iterable[object]) -> frozenset[str]:
    """The words that could be a customer's details. A small number could be anything."""
    words = (word.lower() for value in values for word in _WORD.findall(str(value)))
    return frozenset(word for word in words if not (word.isdigit() and len(word) < 4))


def slots(ours: str, others: Iterable[str]) -> set[int]:
    """The places in `ours` that are filled differently from one conversation to the next."""
    values = defaultdict(set)
    for other in set(others):
        for place, old, new in _edits(ours, other):
            if old and new:
                values[place].add(new)
    return {place for place, seen in values.items() if len(seen) >= _VALUES_OF_A_SLOT}


def first_change(
    ours: str, theirs: str, varying: set[int], details: tuple[frozenset[str], frozenset[str]]
) -> str:
    """The first real difference, in words. `details` holds each side's own customer's words."""
    for place, old, new in _edits(ours, theirs):
        sides = zip((old, new), details, strict=True)
        personal = all({word.lower() for word in side} <= known for side, known in sides)
        if old and new and (personal or place in varying):
            continue
        was, now = (shorten(" ".join(side), 60) for side in (old, new))
        change = f'"{was}" is now "{now}"' if old and new else f'"{was or now}" was '
        change += "" if old and new else "removed" if old else "added"
        lead = " ".join(template(ours)[max(0, place - 4) : place])
        return f'after "{lead}", {change}' if lead else change
    return ""


@lru_cache(maxsize=2048)
def _edits(ours: str, theirs: str) -> list[tuple[int, tuple[str, ...], tuple[str, ...]]]:
    old, new = template(ours), template(theirs)
    if old == new:
        return []
    opcodes = SequenceMatcher(None, old, new).get_opcodes()
    return [(a, old[a:b], new[c:d]) for tag, a, b, c, d in opcodes if tag != "equal"]
