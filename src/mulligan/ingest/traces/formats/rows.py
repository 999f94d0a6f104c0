"""What the formats share: one span a row, alone or in a wrapper, and scores as an outcome."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mulligan.core.conversation import Outcome
from mulligan.ingest.reader import BROKEN, Item, reason_for
from mulligan.records.record import Record, Unreadable

_ROWS_TRIED = 5


class RowReader:
    """A reader that rejects a broken row alone."""

    wrappers: tuple[str, ...] = ("spans", "data")
    """The keys under which a record may list its rows."""
    noun = "span"

    def is_row(self, row: dict[str, Any]) -> bool:
        raise NotImplementedError

    def read_row(self, row: dict[str, Any], record: Record) -> Iterable[Item]:
        raise NotImplementedError

    def rows_in(self, value: Any) -> list[Any]:
        if isinstance(value, dict):
            lists = (value[key] for key in self.wrappers if isinstance(value.get(key), list))
            return next(lists, [])
        return value if isinstance(value, list) else []

    def accepts(self, value: Any) -> bool:
        rows = (value, *self.rows_in(value)[:_ROWS_TRIED])
        return any(isinstance(row, dict) and self.is_row(row) for row in rows)

    def read(self, record: Record) -> Iterator[Item]:
        value = record.value
        if isinstance(value, dict) and self.is_row(value):
            yield from self._guarded(value, record)
        else:
            yield from self.read_rows(self.rows_in(value), record, self.noun)

    def read_rows(self, rows: list[Any], record: Record, noun: str) -> Iterator[Item]:
        for number, row in enumerate(rows, start=1):
            where = f"{record.where}, {noun} {number}"
            yield from self._guarded(row, Record(row, record.file, where, record.group))

    def _guarded(self, row: Any, record: Record) -> Iterator[Item]:
        try:
            if not isinstance(row, dict):
                raise Unreadable("it is not an object")
            yield from self.read_row(row, record)
        except BROKEN as error:
            yield record.rejected(reason_for(error))


_THUMBS = re.compile(r"((end )?user |customer )?(feedback|thumbs?( up)?|thumbs? up down)( score)?")
_THUMBS_DOWN = re.compile(r"(user )?thumbs? down")
_SUCCESS = re.compile(r"(is |task |goal )?(success(ful)?|succeeded|pass(ed)?|resolved|solved)")
_GOOD = ("up", "thumbs up", "positive", "good", "like", "liked", "yes", "true", "👍", 1)
_BAD = ("down", "thumbs down", "negative", "bad", "dislike", "disliked", "no", "false", "👎", 0, -1)


def outcome_of(name: str, value: float | str, *, yes_or_no: bool = False) -> Outcome:
    """One score. `yes_or_no` says that it is a boolean about the whole trace."""
    words = _words(name)
    answer = _words(value) if isinstance(value, str) else value
    reward = None
    if _THUMBS.fullmatch(words) or (yes_or_no and _SUCCESS.fullmatch(words)):
        reward = 1.0 if answer in _GOOD else 0.0 if answer in _BAD else None
    elif _THUMBS_DOWN.fullmatch(words) and answer in (1, "true", "yes"):
        reward = 0.0
    return Outcome(reward=reward, scores={name: value})


def _words(text: str) -> str:
    return re.sub(r"[-_/.\s]+|(?<=[a-z])(?=[A-Z])", " ", text).strip().lower()
