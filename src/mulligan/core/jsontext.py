"""Reading, writing and comparing JSON values."""

import ast
import hashlib
import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import orjson
from pydantic_core import from_json, to_json

MAX_DEPTH = 200
"""The parser's own limit on nesting."""

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?\s*")


def loads(text: str | bytes) -> Any:
    """Parse JSON, keeping long integers whole. Raises `ValueError`."""
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels") from None
        if isinstance(error, ValueError) and not re.search("surrogate|hex escape", str(error)):
            raise
    # Loggers that cut text short leave half an emoji, which only the standard parser accepts.
    try:
        whole = json.dumps(json.loads(text), ensure_ascii=False)
    except RecursionError:
        raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels") from None
    return loads(well_formed(whole))


def load_own(text: str | bytes) -> Any:
    """Parse JSON that Mulligan wrote, in which a value at the depth limit lies deeper still."""
    try:
        return from_json(text)
    except ValueError:
        return json.loads(text)


def well_formed(text: str) -> str:
    """`text` with any half of a surrogate pair replaced, so that it can be written as UTF-8."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def dumps(value: Any, *, indent: int | None = None) -> str:
    """JSON text for plain values and data types alike."""
    return to_json(value, indent=indent, inf_nan_mode="null").decode()


def unwrap(value: Any) -> Any:
    """The object or list that a string holds as JSON, at any depth of quoting; else `value`."""
    if not isinstance(inner := value, str):
        return value
    while isinstance(inner, str) and inner.lstrip()[:1] in ("{", "[", '"'):
        try:
            inner = loads(inner)
        except ValueError:
            break
    return inner if isinstance(inner, (dict, list)) else value


def python_literal(text: str) -> Any:
    """The value that Python's `repr` spelled as `text`, else `None`. Nothing is evaluated."""
    if len(text) >= 100_000:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # Of unknown escapes such as "\d".
            return loads(dumps(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def as_text(value: Any) -> str:
    """A string as it is; anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def as_number(value: Any) -> Decimal | None:
    """The number that `value` is or spells out ("12.50"), if any."""
    if isinstance(value, bool) or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, int | float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return Decimal(str(value).strip())
    return None


class Canonical:
    """A value in canonical form. It stands for that value inside another, at no further cost."""

    __slots__ = ("has_long_integer", "text")

    def __init__(self, text: bytes, has_long_integer: bool) -> None:
        self.text = text
        self.has_long_integer = has_long_integer
        """One of more than 64 bits, which only the standard encoder writes."""

    @classmethod
    def of(cls, value: Any) -> "Canonical":
        plain = _whole_floats_as_ints(value)
        try:
            return cls(orjson.dumps(plain, _as_fragment, orjson.OPT_SORT_KEYS), False)
        except TypeError:
            text = json.dumps(plain, sort_keys=True, separators=(",", ":"), default=_as_value)
            return cls(text.encode(), True)

    @classmethod
    def of_list(cls, items: Sequence["Canonical"]) -> "Canonical":
        text = b"[%b]" % b",".join([item.text for item in items])
        return cls(text, any(item.has_long_integer for item in items))


def _as_fragment(value: Any) -> orjson.Fragment:
    if not isinstance(value, Canonical) or value.has_long_integer:
        raise TypeError
    return orjson.Fragment(value.text)


def _as_value(value: Any) -> Any:
    if not isinstance(value, Canonical):
        raise TypeError(f"{type(value).__name__} is no JSON value")
    return json.loads(value.text)


def canonical(value: Any) -> bytes:
    """Bytes that are equal for equal values, whatever their key order and number form."""
    return Canonical.of(value).text


def digest(*values: Any, size: int = 8) -> str:
    """A stable hash of `values`: `size` bytes, in hex."""
    return hashlib.blake2b(canonical(list(values)), digest_size=size).hexdigest()


def is_index(key: str, value: Any) -> bool:
    """Whether `key`, a part of a dotted path, is the place of one of `value`'s items."""
    return isinstance(value, list) and key.isdecimal() and len(key) < 10 and int(key) < len(value)


def is_deeper(value: Any, levels: int) -> bool:
    """Whether objects and lists lie more than `levels` deep in `value`."""
    if not isinstance(value, dict | list):
        return False
    inside = value.values() if isinstance(value, dict) else value
    return not levels or any(is_deeper(inner, levels - 1) for inner in inside)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar inside `value`, with the name of the nearest field that holds it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if isinstance(inner, (dict, list)):
                yield from leaves(inner, name)
            else:  # A generator for each scalar would double the time.
                yield name, inner
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, key)
    else:
        yield key, value


def _whole_floats_as_ints(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_floats_as_ints(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_whole_floats_as_ints(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
