"""Dates as people write them, and the words that make one a date of birth."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from mulligan.privacy.personal.letters import Span, any_of, plain

_MONTHS = {
    "en": "january february march april may june july august september october november december",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre "
    "noviembre diciembre",
    "pt": "janeiro fevereiro março abril maio junho julho agosto setembro outubro "
    "novembro dezembro",
    "de": "januar februar märz april mai juni juli august september oktober november dezember",
}
_CALENDARS = {language: months.split() for language, months in _MONTHS.items()}
_CALENDARS["short"] = [month[:3] for month in _CALENDARS["en"]]
_NUMBERS = {plain(name): at for each in _CALENDARS.values() for at, name in enumerate(each, 1)}
MONTHS = frozenset(" ".join(_MONTHS.values()).split())

_MONTH = any_of({*MONTHS, *_NUMBERS})
_DAY = r"\d\d?(?:st|nd|rd|th|er|º)?"
_DATE = re.compile(
    r"(?<![a-z\d])(?:(?P<y>\d{4})(?:[-/.]|年 ?)(?P<m>\d\d?)(?:[-/.]|月 ?)(?P<d>\d\d?)"
    r"|(?P<d4>\d\d?)\. ?(?P<m4>\d\d?)\. ?(?P<y4>\d{4})"
    r"|(?P<m1>\d\d?)[-/](?P<d1>\d\d?)[-/](?P<y1>\d{4})"
    rf"|(?P<m2>{_MONTH})\.? (?P<d2>{_DAY}),? (?P<y2>\d{{4}})"
    rf"|(?P<d3>{_DAY})\.? (?:of |de )?(?P<m3>{_MONTH}),? (?:del? )?(?P<y3>\d{{4}}))(?!\d)",
    re.I,
)
_BORN = re.compile(
    r"\b(?:born|dob|birth\w*|geboren|geb\.?|geburts\w+|na(?:s?c[ií]\w*|sceu|issance)|née? le)"
    r"(?!\w)[^\d\n.]{0,40}\Z|(?:生年月日|誕生日|出生|生日)[^\d\n。]{0,6}\Z",
    re.I,
)
_BORN_THEN = re.compile(r" geboren|[日号號]? ?(?:生まれ|出?生)")


def dates(text: str) -> Iterator[tuple[date, dict[str, Span]]]:
    """Each way to read each date in `text`, with the places of its "y", "m" and "d"."""
    for match in _DATE.finditer(text) if re.search(r"\d{4}", text) else ():
        at = {name[0]: match.span(name) for name, part in match.groupdict().items() if part}
        either_way = match["m1"] or (match["m4"] and int(match["m4"]) > 12)
        for places in [at, at | {"m": at["d"], "d": at["m"]}] if either_way else [at]:
            year, month, day = (plain(text[slice(*places[part])]) for part in "ymd")
            with suppress(ValueError):
                number = _NUMBERS.get(month) or int(month)
                yield date(int(year), number, int(re.sub(r"\D", "", day))), places


def births_in(text: str) -> Iterator[date]:
    for day, places in dates(text):
        start, end = min(places.values())[0], max(places.values())[1]
        if _BORN.search(text[max(0, start - 60) : start]) or _BORN_THEN.match(text, end):
            yield day


def written_like(day: date, text: str, places: dict[str, Span]) -> Iterator[tuple[Span, str]]:
    """Each part of `day`, in the layout and language of the date at these `places`."""
    is_german = text[places["d"][1] :].startswith(". ")
    for part, number in zip("ymd", (day.year, day.month, day.day), strict=True):
        real = text[slice(*places[part])]
        if real.isdecimal():
            padded = real[0] == "0" or (places["y"] < places["m"] and "年" not in text)
            yield places[part], str(number).zfill(len(real) if padded else 1)
        elif part == "m":
            calendars = [_CALENDARS["de"]] * is_german + list(_CALENDARS.values())
            month = next(each for each in calendars if plain(real) in map(plain, each))[number - 1]
            yield places[part], month if real.islower() else month.title()
        else:
            endings = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
            is_english = not real.lower().endswith(("er", "º"))
            yield places[part], f"{number}{endings.get(number, 'th') * is_english}"
