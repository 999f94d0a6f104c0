"""An amount or a date that nothing in the conversation gives."""

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, starmap

from mulligan.core import language
from mulligan.core.conversation import CallStep, Conversation
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.jsontext import as_number, as_text, leaves
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import name_words
from mulligan.core.wording import listed
from mulligan.review.detectors import figures
from mulligan.review.detectors.reading import Reading, Undecided, Verdicts, if_they_write, reading

_MONEY_FIELDS = frozenset({"amount", "price", "total", "cost", "fee", "refund"})
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_MONTH = re.compile(r"-\d\d-")
_MOST_TIMES = 6


@dataclass
class _Sources:
    """What the agent has been told. Most of it is never needed, so it is read late."""

    read: Reading
    told: list[str] = field(default_factory=list)
    """By the person."""
    calls: list[tuple[int, CallStep]] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    """Those with no source, which are marked only once."""
    stated: list[int] = field(default_factory=list)
    """Amounts in cents that the agent has already given."""
    _numbers: set[int] = field(default_factory=set)
    _counted: set[str] = field(default_factory=set)
    _totals: set[int] = field(default_factory=set)
    _totalled: int = 0

    def _texts(self) -> Iterator[str]:
        """All but the instructions, the likeliest first."""
        yield from starmap(self.read.result_text, reversed(self.calls))
        yield from self.told
        yield from self.dates

    def has_amount(self, cents: int) -> bool:
        if not cents or cents in self.stated:
            return True
        units = cents // 100
        spellings = {str(units), f"{units:,}", str(cents)}
        for text in chain(self._texts(), [self.read.conversation.instructions]):
            for digits in spellings:
                if digits in text and figures.gives(text, digits, cents):
                    return True
        if _follows(cents, self.stated[-12:]) or self._is_worked_out(cents):
            return True
        # A total is not built on further until the agent has stated it.
        for _, call in self.calls[self._totalled :]:
            self._totals.update(figures.totals(call.result))
        self._totalled = len(self.calls)
        return cents in self._totals

    def _is_worked_out(self, cents: int) -> bool:
        """Whether it is a sum or difference of two known numbers, or a few times one."""
        known = self._numbers
        known.update(self.stated, _instructed(self.read.conversation.instructions))
        parts = [cents // times for times in range(1, _MOST_TIMES + 1) if cents % times == 0]
        if _is_made_of(parts, known, known):
            return True
        for text in self._texts():
            if text not in self._counted:
                self._counted.add(text)
                known |= (new := figures.numbers_in(text) - known)
                if _is_made_of(parts, new, known):
                    return True
        return False

    def has_date(self, date: re.Match[str]) -> bool:
        texts = [*self._texts(), self.read.conversation.instructions]
        if any(date[0] in text for text in texts):
            return True
        year, month, day = date[1], int(date[2]), int(date[3])
        return 1 <= month <= 12 and (
            figures.implies_a_day(" ".join(self.told), day)
            or any(figures.has_date(text, year, month, day) for text in texts)
        )


class UnsourcedValue:
    """Marks each step that brings in such a value."""

    name = "unsourced-value"
    mode = FailureMode(
        name="Amount or date with no source",
        category="Made-up information",
        definition="The agent states or writes an amount or a date that is not in its "
        "instructions, the person's words or a result, and does not follow from them by "
        "simple arithmetic.",
        wrong="arguments",
    )

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Verdicts:
        if conversation.gaps:
            return
        sources = _Sources(reading(conversation, tools))
        said = sources.read.said
        for number, step in enumerate(conversation.steps, start=1):
            amounts: list[str] = []
            dates: list[str] = []
            writers: list[Tool] = []
            if number in said:
                amounts = _amounts(figures.money(said[number]), sources)
                dates = _dates(said[number], sources)
            elif step.kind == "user":
                sources.told.append(step.text)
            elif step.kind == "call":
                if step.by == "agent" and tools[step.tool].changes_records:
                    writers = [tools[step.tool]]
                    amounts = _amounts(_written(step), sources)
                    dates = _dates(as_text(step.arguments), sources)
                if step.result_missing:
                    break  # Any later value may have come from the result that was lost.
                sources.calls.append((number, step))
            if dates and not all(map(language.is_covered, sources.told)):
                dates = []  # The person may have said "tomorrow".
                yield Undecided.WORDS
            if unsourced := amounts + dates:
                reason = f"nothing gives {listed(unsourced[:3], 'or')}"
                yield if_they_write(Mark(step=number, reason=reason), writers)


def _written(call: CallStep) -> dict[str, list[int]]:
    return {
        f"the {name} {value}": [round(abs(number) * 100)]
        for name, value in leaves(call.arguments)
        if not _MONEY_FIELDS.isdisjoint(name_words(name)[-1:])
        and (number := as_number(value)) is not None
        and number.adjusted() < 15
    }


def _amounts(amounts: dict[str, list[int]], sources: _Sources) -> list[str]:
    """Those of one step's `amounts` with no source. A total may stand before its parts."""
    if not amounts:
        return []
    waiting = {shown: readings for shown, readings in amounts.items() if readings}
    for _ in range(2):
        for shown, readings in list(waiting.items()):
            if (cents := next(filter(sources.has_amount, readings), None)) is not None:
                del waiting[shown]
                if cents not in sources.stated:
                    sources.stated.append(cents)
    sources.stated += [readings[0] for readings in waiting.values()]
    return list(waiting)


def _dates(text: str, sources: _Sources) -> list[str]:
    if not _MONTH.search(text):  # Far faster to look for than a whole date.
        return []
    dates = {found[0]: found for found in _DATE.finditer(text)}
    unsourced = [shown for shown, date in dates.items() if not sources.has_date(date)]
    sources.dates += unsourced
    return unsourced


def _follows(cents: int, known: list[int]) -> bool:
    """Whether it is a small multiple of a known amount, a sum of them, or a difference of two."""
    among = set(known)
    if any(cents - each in among or cents + each in among for each in known):
        return True
    if any(each and cents % each == 0 and cents // each <= _MOST_TIMES for each in known):
        return True
    return any(sum(known[a:b]) == cents for b in range(len(known) + 1) for a in range(b - 2))


def _is_made_of(parts: list[int], some: Set[int], known: set[int]) -> bool:
    """Whether a part is one of `some`, or the sum or difference of one and a known number."""
    return any(
        part == each or abs(part - each) in known or part + each in known
        for part in parts
        for each in some
    )


_instructed = lru_cache(maxsize=64)(figures.numbers_in)
