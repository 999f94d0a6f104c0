"""Telling identifiers from other values, by field name and by shape, in any domain."""

import re
from decimal import Decimal
from functools import lru_cache
from itertools import filterfalse
from typing import Any
from unicodedata import normalize

from mulligan.core.jsontext import leaves
from mulligan.core.scripts import RUN_ON

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_IDENTIFYING_WORDS = frozenset(
    {"id", "ids", "uuid", "guid", "number", "numbers", "no", "ref", "reference", "sku", "email"}
)
_QUANTITY_WORDS = frozenset(
    {"amount", "price", "total", "cost", "balance", "cents", "quantity", "count", "limit", "offset"}
)
_REMARK_WORDS = frozenset({"note", "notes", "comment", "reason", "memo", "remark", "explanation"})
_PER_CALL_FIELD = re.compile(
    r"(\w+ )?(idempoten\w+( \w+)?|nonce|(dedup\w*|correlation) (id|key|token)|client request \w+)"
)
_TOKEN = re.compile(r"[$€£¥#]?\w+(?:(?:[-.@+:/]|(?<=\d),(?=\d{3}\b))\w+)*")
_RUN_ON_WORD = re.compile(rf"[{RUN_ON}]{{2}}|\d[円元年月日]")
_NO_IDENTIFIER = re.compile(
    rf"(?<![A-Za-z\d.,#-])\d[\d.,]{{0,20}} ?(?:€|[円元块万年]|ドル|美元)|[{RUN_ON}]+"
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_MEASURE = re.compile(
    r"""[$€£¥].*                                    # money
      | \d+(,\d{3})+(\.\d+)? | \d+\.\d+             # amounts
      | (?=.*[.+])\d+(\.\d+)?([-+/]\d+(\.\d+)?)+   # sums
      | (19|20)\d\d | \d{1,3}                       # years, small counts
      | \d{4}-\d\d(-\d\d)?(T[\d:.]+(Z|[-+][\d:]+)?)? | \d{1,4}([-/.]\d{1,2}){1,2}(\d\d)?  # dates
      | \d{1,2}(:\d\d){1,2}(\+\d|[ap]m)?            # times
      | \d{1,3}(\.\d+)?(-[a-z]+|st|nd|rd|th|[ap]m|[kmgt]b|[kmc]?[gm]|m?l|oz|lbs?|hr?s?|mins?|[sdx])
    """,
    re.VERBOSE | re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The lower-case words of a name, in any spelling: `getOrder`, `get_order`, `get-order`."""
    return tuple(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=4096)
def is_identifier_field(name: str) -> bool:
    """Whether a field's name says that it holds identifiers, as `order_id` and `email` do."""
    words = name_words(name)
    return bool(words) and words[-1] in _IDENTIFYING_WORDS


@lru_cache(maxsize=65536)
def looks_like_identifier(token: str) -> bool:
    """Whether one word is shaped like an identifier, and not like an amount, date or time."""
    if token.isalpha() or len(token) > 200 or not _TOKEN.fullmatch(token):
        return False
    if not token.isascii() and _RUN_ON_WORD.search(token):
        return False
    if _EMAIL.fullmatch(token):
        return True
    has_digit = any(map(str.isdigit, token))
    return has_digit and len(token) >= 3 and not _MEASURE.fullmatch(token)


ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_AMOUNT = re.compile(r"(?<![\w:.-])(?:\d{1,3}(?:,\d{3})+|\d{2,15}|\d(?=\.\d))(?:\.\d+)?(?![\w:-])")


def text_identifiers(text: str) -> set[str]:
    """The identifiers that prose names, without any leading `#`."""
    if not text.isascii():
        text = _NO_IDENTIFIER.sub(" ", normalize("NFKC", text))
    tokens = _TOKEN.findall(" ".join(filterfalse(str.isalpha, text.split())))
    return {token.lstrip("#") for token in tokens if looks_like_identifier(token)}


def is_identifier(field: str, value: Any) -> bool:
    """Whether the scalar `value`, held by `field`, identifies a record."""
    if isinstance(value, str):
        if is_identifier_field(field):
            return bool(value)
        return looks_like_identifier(value) and not _is_quantity(field, value)
    return isinstance(value, int) and not isinstance(value, bool) and is_identifier_field(field)


def identifiers(value: Any) -> set[str]:
    """Every identifier inside a JSON value, its prose included, without any leading `#`."""
    found: set[str] = set()
    for field, leaf in leaves(value):
        if is_identifier(field, leaf):
            found.add(str(leaf).lstrip("#"))
        elif isinstance(leaf, str) and not _is_quantity(field, leaf):
            found |= text_identifiers(leaf)
    return found


def naming_pattern(*names: str) -> str:
    """A pattern for any of `names` as a whole word, so that 1031 is not found in 10318."""
    return rf"(?<![a-z0-9])({'|'.join(re.escape(name) for name in names)})(?![a-z0-9])"


def has_name(text: str, *names: str) -> bool:
    """Whether `text` has any of `names` as a whole word, in any case."""
    return bool(re.search(naming_pattern(*names), text, re.IGNORECASE))


def _is_quantity(field: str, value: str) -> bool:
    """`"amount": "1500"` is shaped like an order number, but its field says otherwise."""
    return value.isdigit() and is_quantity_field(field)


def is_quantity_field(name: str) -> bool:
    return not _QUANTITY_WORDS.isdisjoint(name_words(name)[-1:])


def is_remark_field(name: str) -> bool:
    """Whether a field's name says that it only explains a call, as `note` and `reason` do."""
    return not _REMARK_WORDS.isdisjoint(name_words(name)[-1:])


def is_per_call_field(name: str) -> bool:
    """Whether a field's name alone says that its value is new on every call."""
    return bool(_PER_CALL_FIELD.fullmatch(" ".join(name_words(name))))


_OWNER_FIELD = re.compile(
    r"(\w+ )?(user|customer|client|account|member|patient|guest|owner|contact|employee)s?"
    r"( (ids?|number|name))?|(\w+ )?(e ?mail|phone)( \w+)?|(first|last|full) name|username"
)


@lru_cache(maxsize=4096)
def is_owner_field(name: str) -> bool:
    """Whether a field's name says that it tells whose record this is."""
    return bool(_OWNER_FIELD.fullmatch(" ".join(name_words(name))))


def exact_values(data: Any) -> set[str]:
    """The identifiers, dates and amounts in a result or a text, each in one spelling."""
    found = identifiers(data)
    for _, leaf in leaves(data):
        text = str(leaf)
        found.update(ISO_DATE.findall(text))
        amounts = (Decimal(each.replace(",", "")) for each in _AMOUNT.findall(text))
        found.update(f"{amount.normalize():f}" for amount in amounts if amount)
    return found
