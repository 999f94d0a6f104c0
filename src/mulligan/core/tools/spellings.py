"""The ways in which one number or one identifier can be written."""

import re
from decimal import Decimal
from typing import Any
from unicodedata import category, normalize

from mulligan.core.jsontext import as_number

_JOINERS = r"[\s#_\u200b-\u200d\u2010-\u2015\ufeff-]*"
_CURRENCY = r"(?:[A-Z]{3}|[A-Z]{0,2}¤|[円元원])"
_AMOUNT = re.compile(
    rf"([-+]?)(?:{_CURRENCY} ?)?([-+]?)(\d(?:[\d.,'’ _]{{0,60}}\d)?)(?: ?{_CURRENCY})?"
)
_THOUSANDS = r"[1-9]\d{0,2}(?P<mark>[.,'’ _])(?:\d{2,3}(?P=mark))*\d{3}"


def numbers_meant(value: Any) -> set[Decimal]:
    """Each number that `value` may stand for: `"$1,200.00"` has one, and `"1,200"` has two."""
    if (plain := as_number(value)) is not None and not isinstance(value, str):
        return {plain}
    if not isinstance(value, str):
        return set()
    text = normalize("NFKC", value).strip().replace("\u2212", "-")
    text = "".join("¤" if category(each) == "Sc" else each for each in text[:100])
    meant = set() if plain is None else {plain}
    if found := _AMOUNT.fullmatch(text):
        sign, digits = "-" * ("-" in found[1] + found[2]), found[3]
        for point in ".,":
            whole, _, fraction = digits.partition(point)
            grouped = whole.isdecimal() or re.fullmatch(_THOUSANDS, whole)
            if grouped and (fraction.isdecimal() or not fraction):
                meant.add(Decimal(sign + re.sub(r"\D", "", whole) + f".{fraction or 0}"))
    return meant


def bare(identifier: object) -> str:
    """An identifier without what its spellings differ in: `#`, case, width, spaces and dashes."""
    return re.sub(_JOINERS, "", normalize("NFKC", str(identifier)).casefold())


def names(text: str, identifier: str) -> bool:
    """Whether `text` has `identifier` as a whole word, in any spelling."""
    spelt = _JOINERS.join(map(re.escape, bare(identifier)))
    plain = normalize("NFKC", text).casefold()
    return bool(spelt and re.search(rf"(?<![a-z0-9]){spelt}(?![a-z0-9])", plain))
