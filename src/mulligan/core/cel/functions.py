"""The functions that a condition may call: CEL's own, and helpers for what policies speak of."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache, partial
from typing import Any
from unicodedata import normalize
from zoneinfo import ZoneInfo

from mulligan.core import language
from mulligan.core.cel.amounts import amounts, money, number, numbers_in
from mulligan.core.cel.values import (
    OPERATORS,
    Broken,
    Lacking,
    Unknowable,
    Unknown,
    UnreadWords,
    as_json,
    is_map,
    is_number,
    members,
    misfit,
    opened,
    shown,
)
from mulligan.core.conversation.times import parse_time
from mulligan.core.jsontext import as_text
from mulligan.core.patterns import SlowPattern, pattern_problem, search
from mulligan.core.scripts import RUN_ON, SPACED_LETTER

_SPAN = re.compile(r"(\d+(?:\.\d+)?)(ms|[dhms])")
_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds", "ms": "milliseconds"}
_OFFSET = re.compile(r"[-+]\d\d:\d\d")
_EAST_ASIAN_DATE = re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_EAST_ASIAN_HOUR = re.compile(r"(\d\d?)[時时시] ?(?:(\d\d?)[分분])?$")
_OPTIONAL_SPACE = re.compile(rf"(?<=[{RUN_ON}]) (?=[{RUN_ON}])")
_LONGEST_TEXT = 1_000_000
_IS_SPACED = re.compile(SPACED_LETTER).match


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        raise misfit("text", value)
    _all_known(value)
    return as_text(as_json(value))


def _all_known(value: Any) -> None:
    if isinstance(value, Unknown):
        raise Unknowable(value.why)
    for inner in value.values() if is_map(value) else value if isinstance(value, list) else ():
        _all_known(inner)


def _size(value: Any) -> int:
    if isinstance(value, str | list) or is_map(value):
        return len(value)
    raise misfit("text, a list or a map", value)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list) and OPERATORS["in"](part, whole):
        return True
    plain_list = isinstance(whole, list) and not any(map(is_map, whole))
    return not plain_list and _text(part) in _text(whole)


def checked_pattern(pattern: Any) -> str:
    if problem := pattern_problem(_text(pattern), 0):
        raise Broken(problem)
    return str(pattern)


def _search(text: Any, pattern: Any) -> Any:
    try:
        return search(checked_pattern(pattern), _text(text), 0)
    except SlowPattern as slow:
        raise Broken(f"{slow.problem}. {slow.advice}") from None


def _find(text: Any, pattern: Any) -> str:
    if (match := _search(text, pattern)) is None:
        raise Lacking(f"nothing in {shown(text)} matches")
    return str(match[match.lastindex or 0])


@lru_cache(maxsize=1024)
def _folded(text: str) -> str:
    words = normalize("NFKC", text).casefold().replace("_", " ").split()
    return _OPTIONAL_SPACE.sub("", " ".join(words))


def _mentions(text: Any, words: Any) -> bool:
    if isinstance(words, list):
        return any(_mentions(text, each) for each in members(words))
    if isinstance(text, list):
        return any(_mentions(each, words) for each in members(text) if each is not None)
    if is_number(words):
        return abs(words) in numbers_in(_text(text))
    whole, part = _folded(_text(text)), _folded(_text(words))
    at = whole.find(part) if part else -1
    while at >= 0:
        end = at + len(part)
        runs_in = at and _IS_SPACED(whole, at - 1) and _IS_SPACED(part)
        if not (runs_in or (_IS_SPACED(whole, end) and _IS_SPACED(part[-1]))):
            return True
        at = whole.find(part, at + 1)
    return False


def _replace(text: Any, old: Any, new: Any) -> str:
    text, old, new = map(_text, (text, old, new))
    if text.count(old) * len(new) > _LONGEST_TEXT:
        raise OverflowError
    return str(text.replace(old, new))


def _substring(text: Any, start: Any, end: Any = None) -> str:
    whole = _text(text)
    first, last = int(number(start)), len(whole) if end is None else int(number(end))
    if not 0 <= first <= last <= len(whole):
        raise Lacking(f"{shown(whole)} has no characters from {first} to {last}")
    return whole[first:last]


def _numbers(values: Any) -> list[Decimal]:
    return [number(each) for each in members(values)]


def _extreme(choose: Callable[..., Any], first: Any, second: Any = ()) -> Any:
    items = list(members(first if second == () else [first, second]))
    if not items:
        raise Lacking("the list is empty")
    return choose(items if all(isinstance(each, datetime) for each in items) else _numbers(items))


def _round(value: Any, places: Any = 0) -> Decimal:
    return number(value).quantize(Decimal(1).scaleb(-number(places)), ROUND_HALF_UP)


def _last(values: Any) -> Any:
    if not isinstance(values := opened(values), list):
        raise misfit("a list", values)
    if not values:
        raise Lacking("the list is empty")
    return next(members(values[-1:]))


def _values(record: Any) -> list[Any]:
    if not is_map(record := opened(record)):
        raise misfit("a map", record)
    return list(record.values())


def _distinct(values: Any) -> list[Any]:
    return list({(isinstance(each, str), _text(each)): each for each in members(values)}.values())


def checked_zone(name: Any) -> tzinfo:
    try:
        if _OFFSET.fullmatch(_text(name)):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise Broken(f'{shown(name)} is no time zone, as "Europe/Paris" and "-05:00" are') from None


def _time(value: Any, zone: Any = "UTC", form: Any = None) -> datetime:
    if isinstance(value, timedelta):
        raise Broken(f"it needs a time, and got the duration {shown(value)}")
    written = value if isinstance(value, datetime) else as_json(value)
    if isinstance(written, str) and form is not None:
        with suppress(ValueError, re.error):
            written = datetime.strptime(written.strip(), _text(form))  # noqa: DTZ007
    elif isinstance(written, str):
        written = _EAST_ASIAN_DATE.sub(r"\1-\2-\3 ", written)
        written = _EAST_ASIAN_HOUR.sub(lambda time: f"{time[1]}:{time[2] or 0:0>2}", written)
    if (moment := parse_time(written, checked_zone(zone))) is None:
        raise Lacking(f"{shown(value)} is not clearly one time")
    return moment


def _local(value: Any, zone: Any = None) -> datetime:
    return _time(value) if zone is None else _time(value, zone).astimezone(checked_zone(zone))


def _date(value: Any, zone: Any = None) -> datetime:
    """Midnight in UTC stands for the day, so that days compare whatever their zone."""
    local = _local(value, zone)
    return datetime(local.year, local.month, local.day, tzinfo=UTC)


def _between(unit: timedelta, start: Any, end: Any) -> Decimal:
    tick = timedelta(microseconds=1)
    return Decimal((_time(end) - _time(start)) // tick) / (unit // tick)


def _duration(text: Any) -> timedelta:
    unsigned = _text(text).removeprefix("-")
    if not unsigned or _SPAN.sub("", unsigned):
        raise Broken(f'{shown(text)} is no duration, as "24h" and "1d12h30m" are')
    parts = (timedelta(**{_UNITS[unit]: float(n)}) for n, unit in _SPAN.findall(unsigned))
    return sum(parts, timedelta()) * (1 if unsigned == text else -1)


def _part_of_time(part: Callable[[datetime], int], seconds: int = 0) -> Callable[..., int]:
    """Of a duration, it gives the whole length in units of so many `seconds`."""

    def get(value: Any, zone: Any = "UTC") -> int:
        if seconds and isinstance(value, timedelta):
            return int(value / timedelta(seconds=seconds))
        return part(_local(value, zone))

    return get


def _act(read: Callable[[str], Any], act: str) -> Callable[[Any], bool]:
    def does(text: Any) -> bool:
        if not isinstance(text, str):
            raise misfit("one message", text)
        if (found := read(str(text)).has(act)) is None:
            raise UnreadWords(f"the meaning of {shown(text)} could not be read")
        return bool(found)

    return does


ACTS: dict[str, Callable[..., Any]] = {
    "asks": _act(language.reply, "ask"),
    "asks_to_confirm": _act(language.reply, "confirm"),
    "refuses": _act(language.reply, "refuse"),
    "claims_done": _act(language.reply, "done"),
    "says_yes": _act(language.answer, "yes"),
    "says_no": _act(language.answer, "no"),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **ACTS,
    "size": _size,
    "contains": _contains,
    "startsWith": lambda text, start: _text(text).startswith(_text(start)),
    "endsWith": lambda text, end: _text(text).endswith(_text(end)),
    "matches": lambda text, pattern: _search(text, pattern) is not None,
    "find": _find,
    "mentions": _mentions,
    "same": lambda a, b: _folded(_text(a)) == _folded(_text(b)),
    "lower": lambda text: _text(text).lower(),
    "lowerAscii": lambda text: _text(text).lower(),
    "upper": lambda text: _text(text).upper(),
    "upperAscii": lambda text: _text(text).upper(),
    "replace": _replace,
    "substring": _substring,
    "trim": lambda text: _text(text).strip(),
    "split": lambda text, by: _text(text).split(_text(by)),
    "string": _text,
    "int": lambda value: int(value.timestamp() if isinstance(value, datetime) else number(value)),
    "double": number,
    "money": money,
    "amounts": lambda text: amounts(_text(text)),
    "sum": lambda values: sum(_numbers(values)),
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
    "abs": lambda value: abs(number(value)),
    "round": _round,
    "last": _last,
    "values": _values,
    "distinct": _distinct,
    "time": _time,
    "timestamp": _time,
    "date": _date,
    "duration": _duration,
    "hours_between": partial(_between, timedelta(hours=1)),
    "days_between": partial(_between, timedelta(days=1)),
    "getFullYear": _part_of_time(lambda time: time.year),
    "getMonth": _part_of_time(lambda time: time.month - 1),
    "getDate": _part_of_time(lambda time: time.day),
    "getDayOfWeek": _part_of_time(lambda time: time.isoweekday() % 7),
    "getDayOfMonth": _part_of_time(lambda time: time.day - 1),
    "getDayOfYear": _part_of_time(lambda time: time.timetuple().tm_yday - 1),
    "getHours": _part_of_time(lambda time: time.hour, 3600),
    "getMinutes": _part_of_time(lambda time: time.minute, 60),
    "getSeconds": _part_of_time(lambda time: time.second, 1),
}

SECOND_ARGUMENTS: dict[str, Callable[[Any], object]] = {
    "matches": checked_pattern,
    "find": checked_pattern,
    **{name: checked_zone for name in FUNCTIONS if name.startswith(("get", "time", "date"))},
}
"""What can be checked on loading, though the first argument is not yet known."""
