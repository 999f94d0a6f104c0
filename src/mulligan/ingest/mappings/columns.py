"""What the fields of some records look like, whatever they are called."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from statistics import fmean
from typing import Any

from mulligan.core.scripts import SPACELESS
from mulligan.ingest.fields import Json, is_blank
from mulligan.ingest.mappings.paths import fields_in, is_within, spread

_MOST_ROWS = 300
_MOST_PATHS = 200
_MOST_LISTS = 12
_IDENTIFIER = re.compile(r"[^\W\d][\w./:-]{1,80}")
_UNSPACED = re.compile(f"[{SPACELESS}]{{3}}")


class SampleRows:
    """The rows that records make, if `messages` is their list of messages."""

    def __init__(self, records: Sequence[Any], messages: str | None) -> None:
        self.messages = messages
        self.values = _spread(records, messages)
        self.rows = [_filled(value) for value in self.values]
        self.labels = {path for path, own in columns_of(self.rows).items() if _are_labels(own)}
        """Fields such as an event's name, which may look like words and are nobody's."""
        self.lists = {
            path: [
                {p: v for p, v in _filled(item).items() if is_within(p, path) and p != path}
                for item in _spread(self.values, path)
            ]
            for path in lists_in(self.values, messages or "", depth=1)
        }
        """The rows of each list that a message holds."""


def columns_of(rows: Iterable[Json]) -> dict[str, list[Any]]:
    columns = defaultdict(list)
    for row in rows:
        for path, value in row.items():
            columns[path].append(value)
    return columns


def lists_in(values: Sequence[Any], within: str = "", depth: int = 3) -> list[str]:
    """The paths of lists of objects, also of those inside the items of others."""
    found = dict.fromkeys(
        path
        for value in values
        for path, inner in fields_in(value).items()
        if isinstance(inner, list) and inner and isinstance(inner[0], dict)
        if not within or is_within(path, within)
    )
    paths = list(found)[:_MOST_LISTS]
    inner = (lists_in(_spread(values, path)[:30], path, depth - 1) for path in paths if depth > 1)
    return [*paths, *chain.from_iterable(inner)][:_MOST_LISTS]


def _spread(values: Sequence[Any], path: str | None) -> list[Any]:
    rows = chain.from_iterable(spread(value, path) for value in values) if path else values
    return list(islice(rows, _MOST_ROWS))


def _filled(value: Any) -> Json:
    fields = islice(fields_in(value).items(), _MOST_PATHS)
    return {path: inner for path, inner in fields if not is_blank(inner)}


def share(values: Iterable[Any], test: Callable[[Any], Any]) -> float:
    return fmean([bool(test(value)) for value in values] or [0])


def is_prose(value: Any) -> bool:
    if not isinstance(value, str) or not (" " in value.strip() or _UNSPACED.search(value)):
        return False
    return sum(map(str.isalpha, value[:60])) > sum(map(str.isdigit, value[:60]))


def is_identifier(value: Any) -> bool:
    return isinstance(value, str) and bool(_IDENTIFIER.fullmatch(value))


def _are_labels(values: list[Any]) -> bool:
    if not all(isinstance(value, str) for value in values) or len(set(values)) > len(values) / 3:
        return False
    return not any(len(value.split()) > 4 or is_sentence(value) for value in values)


def is_data(value: Any) -> bool:
    return isinstance(value, dict | list)


def is_sentence(value: str) -> bool:
    return value.endswith(tuple(".?!。？！"))


def is_question(value: Any) -> bool:
    return isinstance(value, str) and not {"?", "？", "؟"}.isdisjoint(value)


def wordings(values: Iterable[Any]) -> int:
    """How many different things are said. A program's notices differ only in their numbers."""
    return len({re.sub(r"\d+", "", str(value)[:200]) for value in values})
