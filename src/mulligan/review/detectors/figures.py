"""Amounts and dates as each language writes them, and the totals that one result gives."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any
from unicodedata import normalize

from mulligan.core.jsontext import as_number
from mulligan.core.tools.identifiers import is_identifier_field, name_words

# Starting with the digit, and not the look back, makes it far faster.
_NUMBER = re.compile(
    r"\d(?<![\w.]\d)(?:\d{0,2}(?:,\d{3}){1,4}|\d{0,11})"
    r"(?!\.\d{3}(?:,\d\d|\.\d{3})(?!\d))"  # In 1.350,00 and 1.350.000, a point parts thousands.
    r"(?:\.\d{1,20})?(?!\w)",
    re.ASCII,
)
_CONTINENTAL = re.compile(
    r"\d(?<![\w.,]\d)(?:\d{0,2}(?:[. '’]\d{3}){1,4}(?:,\d\d?)?|\d{0,11},\d\d?)(?![.,]?\d)", re.ASCII
)
_FIGURE = r"\d{1,12}(?:[.,'’ ]\d{3}(?!\d)){0,4}(?:[.,]\d{1,20})?"
_SIGN_FIRST = re.compile(rf"[$€£¥] ?({_FIGURE})(?!\w|[.,]\d)", re.ASCII)
_MONEY = re.compile(rf"{_SIGN_FIRST.pattern}|(?<![\w.,])({_FIGURE}) ?[$€£円元](?!\d)", re.ASCII)

_DIGITS = dict(zip("〇一二三四五六七八九零两", [*range(10), 0, 2], strict=True))
_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "億": 10**8, "亿": 10**8}
_NUMERAL_PART = re.compile(rf"\d[\d,]{{0,12}}(?:\.\d{{1,4}})?|[{''.join([*_DIGITS, *_UNITS])}]")
_NUMERAL = re.compile(rf"(?:{_NUMERAL_PART.pattern}){{1,16}}+(?=(.?))", re.ASCII)
_HAS_NUMERAL = re.compile(f"[{''.join([*_DIGITS, *_UNITS])}]")

_RELATIVE = re.compile(
    r"\b(today|tonight|tomorrow|yesterday|weekend|(mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(next|following|same|previous) (day|week|month)|(day|week|month)s? (after|before|later"
    r"|earlier|from)"
    r"|heute|(über)?morgen|(vor)?gestern|wochen?(ende)?|monat(en)?|tage?n?(?= (später|früher))"
    r"|(mon|diens|donners|frei|sams|sonn)tag|mittwoch"
    r"|hoy|mañana|ayer|semanas?|mes(es)?|días? (después|antes|siguiente)"
    r"|lunes|martes|miércoles|jueves|viernes|sábado|domingo"
    r"|aujourd['’]hui|(len)?demain|hier|week-end|semaines?|mois|jours? (plus|après|avant|suivant)"
    r"|(lun|mar|mercre|jeu|vendre|same)di|dimanche"
    r"|hoje|amanhã|ontem|mês|dias? (depois|antes|seguinte)|segunda|terça|quarta|quinta|sexta)\b"
    r"|[今明昨本翌前後后][日天晚夜]|曜|[今来先翌][週月]|[週周]末|星期|[下上本这]个?[周月]|周\d|周[一二三四五六日]"
    r"|[日天週周]間?[後后前]"
)
_MOST_PARTS = 6
"""Any few of so many prices may be added up. Of more, nearly any number could be made."""
_COUNTS = frozenset({"quantity", "qty", "count", "nights", "menge", "anzahl", "cantidad"})


def plain(text: str) -> str:
    """With plain digits and spaces: 1万2千円 is 12000円."""
    if text.isascii():
        return text
    text = normalize("NFKC", text)
    return _NUMERAL.sub(_in_digits, text) if _HAS_NUMERAL.search(text) else text


def _in_digits(numeral: re.Match[str]) -> str:
    has_unit = not _UNITS.keys().isdisjoint(numeral[0])
    # Elsewhere a numeral on its own is most often part of a word.
    if not (has_unit or (numeral[0] in _DIGITS and numeral[1] in set("円元块日号月"))):
        return numeral[0]
    total = group = digits = 0.0
    for part in _NUMERAL_PART.findall(numeral[0]):
        if part not in _UNITS:
            digits = _DIGITS[part] if part in _DIGITS else float(part.replace(",", ""))
        elif _UNITS[part] < 10**4:
            group, digits = group + (digits or 1) * _UNITS[part], 0
        else:
            total, group, digits = total + ((group + digits) or 1) * _UNITS[part], 0, 0
    return f"{total + group + digits:.2f}".removesuffix(".00")


def money(text: str) -> dict[str, list[int]]:
    """Each amount that has a currency's sign, with what it may be in cents: 1.093 is two things."""
    if text.isascii() and "$" not in text:
        return {}
    found = (_SIGN_FIRST if text.isascii() else _MONEY).finditer(plain(text))
    return {each[0]: _readings(each[each.lastindex or 0]) for each in found}


def _readings(figure: str) -> list[int]:
    # Swiss thousands are parted by an apostrophe; a space may also part two numbers.
    spellings = (re.sub("['’ ]", "", figure), *figure.split())
    forms = ((_NUMBER, _cents), (_CONTINENTAL, _continental_cents))
    found = (read(each) for each in spellings for form, read in forms if form.fullmatch(each))
    return list(dict.fromkeys(found))


def gives(text: str, digits: str, cents: int) -> bool:
    """Whether a number in `text` that starts with `digits` is the amount, in units or in cents."""
    start = text.find(digits)
    while start >= 0:
        if (found := _NUMBER.match(text, start)) and _cents(found[0]) in (cents, cents * 100):
            return True
        start = text.find(digits, start + 1)
    return False


def numbers_in(text: str) -> frozenset[int]:
    """In cents, each in every way that it can be read."""
    text = plain(text)
    continental = map(_continental_cents, set(_CONTINENTAL.findall(text)))
    return frozenset([*map(_cents, set(_NUMBER.findall(text))), *continental])


def _cents(digits: str) -> int:
    return round(float(digits.replace(",", "")) * 100)


def _continental_cents(digits: str) -> int:
    return _cents(re.sub("[.'’ ]", "", digits).replace(",", "."))


def totals(result: Any) -> Iterator[int]:
    """In cents, the sums of numbers that stand together: in a list, column, record or text."""
    for group in _groups(result):
        yield sum(group)
        if len(group) <= _MOST_PARTS:
            for size in range(2, len(group)):
                yield from map(sum, combinations(group, size))


def _groups(result: Any) -> Iterator[list[int]]:
    waiting = [result]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            found = (_SIGN_FIRST if value.isascii() else _MONEY).finditer(plain(value))
            yield [cents for each in found for cents in _readings(each[each.lastindex or 0])[:1]]
        elif isinstance(value, dict | list):
            fields = value if isinstance(value, dict) else dict(enumerate(value))
            waiting += fields.values()
            yield list(_amounts(fields).values())
            rows = [_amounts(row) for row in fields.values() if isinstance(row, dict)]
            for column in {name for row in rows for name in row}:
                yield [row[column] for row in rows if column in row]
                for count in {name for row in rows for name in row if _is_a_count(name)} - {column}:
                    yield [row.get(column, 0) * row.get(count, 100) // 100 for row in rows]


def _amounts(record: dict[Any, Any]) -> dict[str, int]:
    found = {}
    for name, value in record.items():
        if is_identifier_field(str(name)):
            continue
        if (number := as_number(value)) is not None and number.adjusted() < 15:
            found[str(name)] = round(number * 100)
        elif isinstance(value, str) and len(prices := list(money(value).values())) == 1:
            found[str(name)] = next(iter(prices[0]), 0)
    return found


def _is_a_count(field: str) -> bool:
    return not _COUNTS.isdisjoint(name_words(field))


def has_date(text: str, year: str, month: int, day: int) -> bool:
    """Whether `text` has that date in a local form: 22.04.2031, 4月22日, 22 de abril de 2031."""
    if str(day) not in (text := plain(text)):
        return False
    d, m = f"0?{day}", f"0?{month}"
    forms = (
        rf"({d}[./-]{m}|{m}/{d})[./-]({year}|{year[2:]})|{year}[./]{m}[./]{d}|{m}月 ?{d}"
        rf"|{d}(\.|er|º)? (de )?[^\W\d]{{3,10}}\.? (de )?{year}|[^\W\d]{{3,9}}\.? {d}, {year}"
    )
    return bool(re.search(rf"(?<!\d)({forms})(?!\d)", text))


def implies_a_day(words: str, day: int) -> bool:
    """Whether a person's words name that day of a month, or a day such as tomorrow."""
    words = plain(words).lower()
    return bool(re.search(rf"(?<!\d)0?{day}(?!\d)", words) or _RELATIVE.search(words))
