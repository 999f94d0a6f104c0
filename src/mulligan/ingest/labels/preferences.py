"""A team's choices between pairs of runs, from CSV, JSON Lines or JSON."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mulligan.core.data import refusal
from mulligan.core.errors import MulliganError
from mulligan.core.wording import shorten
from mulligan.records import files_in
from mulligan.records.record import Notice, Record, Rejected, Unreadable

_ADVICE = (
    "Each row has two ids, a and b, and a winner: a, b, tie or one of the ids. "
    "Or it has the ids as chosen and rejected."
)
_SIDES = (("a", "b"), ("left", "right"), ("first", "second"), ("1", "2"))
_RANKED = (("chosen", "rejected"), ("winner", "loser"), ("preferred", "other"))
_VERDICTS = ("winner", "preferred", "preference", "choice", "chosen", "better", "label")
_TIES = {"tie", "draw", "equal", "same", "both", "neither", "no preference", "tie bothbad"}
_FILLER = {"id", "conversation", "trace", "run", "trial", "response", "option", "model"}


class Choice(NamedTuple):
    chosen: str
    other: str
    tie: bool


def read_preferences(path: Path) -> tuple[list[Choice], list[str]]:
    """The choices, and warnings. Nothing is measured on a part of a bad file."""
    choices, warnings, problems, unrated = [], [], [], 0
    for item in (item for file in files_in([path]) for item in file.records()):
        if isinstance(item, Notice):
            warnings.append(item.text)
        elif isinstance(item, Rejected):
            problems.append(f"{item.where}: {item.reason}")
        else:
            for where, row in _rows(item):
                try:
                    if choice := _choice(row):
                        choices.append(choice)
                    else:
                        unrated += 1
                except Unreadable as error:
                    problems.append(f"{where}: {error}")
    if problems:
        raise refusal(problems, where=str(path), advice=_ADVICE, most=5)
    if not choices:
        raise MulliganError("it holds no rated pair.", where=str(path), advice=_ADVICE)
    if unrated:
        warnings.append(f"pairs left out for having no winner: {unrated:,}.")
    return choices, warnings


def _rows(record: Record) -> Iterator[tuple[str, Any]]:
    """The record itself, or the rows of its one list, as in `{"pairs": […]}`."""
    values = record.value.values() if isinstance(record.value, dict) else ()
    lists = [each for each in values if isinstance(each, list) and each]
    if len(lists) == 1 and isinstance(lists[0][0], dict) and not _columns(record.value)[1]:
        yield from ((f"pair {number}", row) for number, row in enumerate(lists[0], start=1))
    else:
        yield record.where, record.value


def _columns(row: dict[str, Any]) -> tuple[dict[str, str], tuple[str, str] | None]:
    """The cells by plain name, and the names of the two that hold the ids."""
    # Beside conversation_a, model_a is a model's name and not an id.
    cells = {_plain(key): _text(v) for key, v in row.items() if "model" not in key.casefold()}
    return cells, next((pair for pair in _SIDES + _RANKED if cells.keys() >= set(pair)), None)


def _choice(row: Any) -> Choice | None:
    cells, names = _columns(row) if isinstance(row, dict) else ({}, None)
    if not names:
        raise Unreadable("it does not name two runs.")
    one, other = cells[names[0]], cells[names[1]]
    if not (one and other) or one == other:
        raise Unreadable("a pair needs two different ids.")
    if names in _RANKED:
        return Choice(one, other, cells.get("tie", "").casefold() in ("true", "yes", "1"))
    if (verdict := next((cells[name] for name in _VERDICTS if name in cells), None)) is None:
        raise Unreadable("it has no winner column.")
    if not verdict:
        return None
    word = _plain(verdict)
    # Labels count from 0 as often as from 1, so a number is a side only where the columns say so.
    sides = [pair for pair in _SIDES if pair == names or not word.isdigit()]
    first = verdict == one or any(word == pair[0] for pair in sides)
    second = verdict == other or any(word == pair[1] for pair in sides)
    if first != second:
        return Choice(one, other, False) if first else Choice(other, one, False)
    if word in _TIES:
        return Choice(one, other, True)
    raise Unreadable(f'the winner "{shorten(verdict, 40)}" is not clearly one side, or a tie.')


def _plain(name: str) -> str:
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return " ".join(word for word in words if word not in _FILLER)


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()
