"""An amount or a date that nothing in the conversation gives."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from mulligan.core.conversation import CallStep, Conversation, UserStep
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.identifiers import name_words
from mulligan.core.jsontext import as_number, as_text, leaves
from mulligan.core.speech import speech
from mulligan.core.tools import Tool
from mulligan.core.wording import listed

_MODE = FailureMode(
    name="Amount or date with no source",
    category="Made-up information",
    definition="The agent states or writes an amount or a date that is not in its instructions, "
    "the person's words or a result, and does not follow from them by simple arithmetic.",
    wrong="arguments",
)

_DIGITS = r"\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,20})?|\d{1,12}(?:\.\d{1,20})?"
_NUMBER = re.compile(rf"(?<![\w.])(?:{_DIGITS})(?![\w])")
_MONEY = re.compile(rf"[$€£¥] ?({_DIGITS})(?!\w)")
_MONEY_FIELDS = frozenset({"amount", "price", "total", "cost", "fee", "refund"})
_DATE = re.compile(r"\d{4}-(\d\d)-(\d\d)")
_RELATIVE = re.compile(
    r"\b(today|tonight|tomorrow|yesterday|weekend|(mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(next|following|same|previous) (day|week|month)|(day|week|month)s? (after|before|later"
    r"|earlier|from))\b"
)
_MOST_TIMES = 6


@dataclass
class _Sources:
    """What the agent has been told. Most of it is never needed, so it is read late."""

    told: list[str]
    results: list[Any] = field(default_factory=list)
    stated: list[int] = field(default_factory=list)
    """Amounts in cents that the agent has already given."""
    _texts: list[str] = field(default_factory=list)
    _numbers: dict[str, set[int]] = field(default_factory=dict)

    @property
    def texts(self) -> list[str]:
        self._texts += map(as_text, self.results[len(self._texts) :])
        return [*reversed(self._texts), *self.told]

    def has_amount(self, cents: int) -> bool:
        if not cents or cents in self.stated or _follows(cents, self.stated[-12:]):
            return True
        units = cents // 100
        for text in self.texts:
            for digits in {str(units), f"{units:,}", str(cents)}:
                if any(found in (cents, cents * 100) for found in _numbers_at(digits, text)):
                    return True
        return self._is_worked_out(cents)

    def _is_worked_out(self, cents: int) -> bool:
        """Whether it is a sum or difference of two known numbers, or a few times one."""
        texts = self.texts
        for text in texts:
            if text not in self._numbers:
                self._numbers[text] = set(map(_cents, _NUMBER.findall(text)))
        known = set(self.stated).union(*(self._numbers[text] for text in texts))
        parts = [cents // times for times in range(1, _MOST_TIMES + 1) if cents % times == 0]
        return any(
            part == each or part - each in known or part + each in known
            for part in parts
            for each in known
        )

    def has_date(self, date: re.Match[str]) -> bool:
        if any(date[0] in text for text in self.texts):
            return True
        month, day = int(date[1]), int(date[2])
        words = " ".join(self.told[1:]).lower()
        names_day = re.search(rf"(?<!\d)0?{day}(?!\d)", words)
        return bool(_RELATIVE.search(words) or (names_day and 1 <= month <= 12))


@dataclass(frozen=True)
class UnsourcedValue:
    """Marks each step that brings in such a value."""

    name: str = "unsourced-value"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        if conversation.gaps:
            return
        said = speech(conversation.steps, tools)
        sources = _Sources([conversation.instructions])
        for number, step in enumerate(conversation.steps, start=1):
            unsourced: list[str] = []
            if isinstance(step, UserStep):
                sources.told.append(step.text)
            elif number in said:
                amounts = {found[0]: _cents(found[1]) for found in _MONEY.finditer(said[number])}
                unsourced = _amounts(amounts, sources) + _dates(said[number], sources)
            elif isinstance(step, CallStep):
                if step.by == "agent" and tools[step.tool].changes_records:
                    unsourced = _amounts(_written(step), sources)
                    unsourced += _dates(as_text(step.arguments), sources)
                if step.result_missing:
                    break  # Any later value may have come from the result that was lost.
                sources.results.append(step.result)
            if unsourced:
                yield Mark(step=number, reason=f"nothing gives {listed(unsourced[:3], 'or')}")


def _written(call: CallStep) -> dict[str, int]:
    return {
        f"the {name} {value}": round(abs(number) * 100)
        for name, value in leaves(call.arguments)
        if not _MONEY_FIELDS.isdisjoint(name_words(name)[-1:])
        and (number := as_number(value)) is not None
        and number.adjusted() < 15
    }


def _amounts(amounts: dict[str, int], sources: _Sources) -> list[str]:
    """Those of one step's `amounts` with no source. A total may stand before its parts."""
    waiting = dict(amounts)
    for _ in range(2):
        for shown, cents in list(waiting.items()):
            if sources.has_amount(cents):
                del waiting[shown]
                if cents not in sources.stated:
                    sources.stated.append(cents)
    sources.stated += waiting.values()
    return list(waiting)


def _dates(text: str, sources: _Sources) -> list[str]:
    dates = {found[0]: found for found in _DATE.finditer(text)}
    unsourced = [shown for shown, date in dates.items() if not sources.has_date(date)]
    sources.results += unsourced
    return unsourced


def _follows(cents: int, known: list[int]) -> bool:
    """Whether it is a small multiple of a known amount, a sum of them, or a difference of two."""
    among = set(known)
    if any(cents - each in among or cents + each in among for each in known):
        return True
    if any(each and cents % each == 0 and cents // each <= _MOST_TIMES for each in known):
        return True
    return any(sum(known[a:b]) == cents for b in range(len(known) + 1) for a in range(b - 2))


def _numbers_at(digits: str, text: str) -> Iterator[int]:
    start = text.find(digits)
    while start >= 0:
        if found := _NUMBER.match(text, start):
            yield _cents(found[0])
        start = text.find(digits, start + 1)


def _cents(digits: str) -> int:
    return round(float(digits.replace(",", "")) * 100)
