"""Replacing personal data and secrets with stand-ins, before anything is stored."""

import hmac
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from mulligan.core.conversation import CallStep, Conversation, Step
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, loads
from mulligan.core.patterns import pattern_problem, spans
from mulligan.core.scripts import CJK_MARKS, KANA_AND_HAN
from mulligan.privacy.sensitive import (
    RECOGNISERS,
    FieldKind,
    Kind,
    digits,
    field_kind,
    narrowed,
    normal_form,
)

_STAND_IN = re.compile(
    r"user_[0-9a-f]{14}@redacted\.example|redacted_(?:phone|card|secret|text)_[0-9a-f]{14}"
)
_LABELLED = re.compile(r"redacted_(?:phone|card|secret)_[0-9a-f]{14}")
_OWN_FIELDS = frozenset({"kind", "role", "by", "answered", "gaps", "part", "trial", "reward"})
"""They hold Mulligan's words and numbers, not the log's."""
_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_SCHEMA_KEYS = frozenset({"anyOf", "oneOf", "allOf", "$ref", "description", "title"})
_SCHEMA_VALUES = frozenset({"default", "const", "example", "examples"})
_NUMBER = re.compile(r"\+?[\d\s()./-]{7,30}")
_SCHEME = re.compile(r"(?i:bearer|basic|token) ")
_LONG_NUMBER = re.compile(r"(?<![\w.０-９])[\d０-９]{7,19}(?![\w０-９]|\.\d)", re.ASCII)
_CJK = f"{CJK_MARKS}{KANA_AND_HAN}，："
_WORD = re.compile(rf"""[^\s"'`,;=(){_CJK}]{{3,200}}[^\s"'`,;=().?:{_CJK}]""")
_CACHED_LENGTH = 50_000

Value = TypeVar("Value")
_Scalar = Callable[[str, FieldKind | None], str]


class Redactor:
    """Under one `key`, one value always gets the same stand-in. Redacting twice changes nothing."""

    def __init__(self, key: bytes, patterns: Sequence[str] = ()) -> None:
        self._key, self._patterns = key, patterns
        for pattern in patterns:
            if problem := pattern_problem(pattern, 0):
                advice = "Write it as a Python regular expression."
                raise MulliganError(f"{problem}.", where="[redact] patterns", advice=advice)
        # Every model call repeats the instructions and the history.
        self._cached_prose = lru_cache(maxsize=1024)(self._prose)

    def __reduce__(self) -> tuple[Any, ...]:
        return Redactor, (self._key, self._patterns)  # The cache does not pickle.

    def value(self, value: Value) -> Value:
        """A text or a span, with every text and number inside it redacted."""
        return cast(Value, _rewritten(value, None, self._scalar))

    def conversation(self, conversation: Conversation) -> Conversation:
        redacted = self.value(conversation)
        steps, gold = list(self._spread(redacted.steps)), redacted.gold_calls
        if gold and (known := set(_LABELLED.findall(dumps([steps, gold])))):
            gold = _rewritten(gold, None, partial(self._unlabelled, known))
        return redacted.model_copy(update={"steps": steps, "gold_calls": gold})

    def _spread(self, steps: list[Step]) -> Iterator[Step]:
        """Once a label has given a value away, replace it also where it has none.

        A step must come out the same in every record that repeats it, or the records would not
        merge. So it goes only by earlier steps and by the call that directly answers it.
        """
        known: set[str] = set()
        for index, step in enumerate(steps):
            for near in steps[index : index + 3]:
                if isinstance(near, CallStep):
                    known.update(_LABELLED.findall(dumps(near.arguments)))
                if isinstance(near, CallStep) or (near.kind == "user" and near is not step):
                    break
            yield _rewritten(step, None, partial(self._unlabelled, known)) if known else step
            known.update(_LABELLED.findall(dumps(step)))

    def _scalar(self, text: str, field: FieldKind | None) -> str:
        if _STAND_IN.fullmatch(text):
            return text
        if field == "secret" and text.strip():
            scheme = found[0] if (found := _SCHEME.match(text)) else ""
            secret = text[len(scheme) :]
            return text if _STAND_IN.fullmatch(secret) else scheme + self._stand_in(field, secret)
        if field and _NUMBER.fullmatch(narrowed(text)):
            if field == "reference":
                return self._prose(text, built_in=False)
            if len(digits(text)) >= (12 if field == "card" else 7):
                return self._stand_in(field, text)
        return self._cached_prose(text) if len(text) < _CACHED_LENGTH else self._prose(text)

    def _prose(self, text: str, *, built_in: bool = True) -> str:
        """A replacement can uncover another match. Each takes some of the text, so this ends."""
        while True:
            before = text
            for pattern in self._patterns:
                text = self._replaced("text", spans(pattern, text), text)
            for recogniser in RECOGNISERS if built_in else ():
                text = self._replaced(recogniser.kind, recogniser.spans(text), text)
            if text == before:
                return text

    def _replaced(self, kind: Kind, places: Iterable[tuple[int, int]], text: str) -> str:
        if not (places := list(places)):
            return text
        taken = [found.span() for found in _STAND_IN.finditer(text)]
        parts, done = [], 0
        for start, end in places:
            if start < end and not _cuts(taken, start, end):
                parts += [text[done:start], self._stand_in(kind, text[start:end])]
                done = end
        return "".join([*parts, text[done:]])

    def _unlabelled(self, known: set[str], text: str, field: FieldKind | None) -> str:
        """Matching by stand-in finds a value even if its labelled place was redacted earlier."""

        def swap(kinds: tuple[Kind, ...], match: re.Match[str]) -> str:
            word = match[0]
            # A plain word or a short number is far more often something else.
            if word.isalpha() or (word.isdigit() and len(word) < 6) or _STAND_IN.search(word):
                return word
            stand_ins = (self._stand_in(kind, word) for kind in kinds)
            return next((stand_in for stand_in in stand_ins if stand_in in known), word)

        swapped = _LONG_NUMBER.sub(partial(swap, ("phone", "card")), text)
        if any(stand_in.startswith("redacted_secret") for stand_in in known):
            swapped = _WORD.sub(partial(swap, ("secret",)), swapped)
        return text if swapped == text else self._scalar(swapped, field)

    def _stand_in(self, kind: Kind, value: str) -> str:
        message = f"{kind}:{normal_form(kind, value)}".encode(errors="surrogatepass")
        digest = hmac.digest(self._key, message, "sha256")
        code = f"{digest[0] % 10}{digest[1:].hex()[:13]}"  # The digit makes it an identifier.
        return f"user_{code}@redacted.example" if kind == "email" else f"redacted_{kind}_{code}"


def _cuts(taken: list[tuple[int, int]], start: int, end: int) -> bool:
    """Whether a match begins or ends within one of the stand-ins at `taken`."""
    for position in (start, end - 1):
        index = bisect_right(taken, position, key=lambda span: span[0])
        if index and position < taken[index - 1][1]:
            return True
    return False


def _rewritten(value: Any, field: FieldKind | None, scalar: _Scalar) -> Any:
    """`value` with `scalar` applied to every text and number inside it."""
    if isinstance(value, str):
        return _rewritten_string(value, field, scalar)
    if isinstance(value, dict):
        return _rewritten_object(value, field, scalar)
    if isinstance(value, list | tuple):
        return [_rewritten(item, field, scalar) for item in value]
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        text = str(int(value))
        redacted = scalar(text, field) if len(text) > 2 else text
        return value if redacted == text else redacted
    if isinstance(value, BaseModel):
        return value.model_copy(update=_rewritten_fields(value, type(value).model_fields, scalar))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **_rewritten_fields(value, [f.name for f in fields(value)], scalar))
    return value


def _rewritten_fields(value: Any, names: Iterable[str], scalar: _Scalar) -> dict[str, Any]:
    from_the_log = (name for name in names if name not in _OWN_FIELDS)
    return {name: _rewritten(getattr(value, name), None, scalar) for name in from_the_log}


def _rewritten_string(text: str, field: FieldKind | None, scalar: _Scalar) -> str:
    if text.lstrip()[:1] in ("{", "[", '"'):
        with suppress(ValueError, RecursionError):
            inner = loads(text)
            rewritten = dumps(_rewritten(inner, field, scalar))
            return text if rewritten == dumps(inner) else rewritten
    return scalar(text, field)


def _rewritten_object(value: dict[Any, Any], field: FieldKind | None, scalar: _Scalar) -> Any:
    # The schema of a `password` argument describes a secret; only its examples can be one.
    is_schema = value.get("type") in _SCHEMA_TYPES or not _SCHEMA_KEYS.isdisjoint(value)
    label = value.get("name", value.get("key"))
    rewritten: dict[str, Any] = {}
    for key, inner in value.items():
        named = field_kind(label if key == "value" and isinstance(label, str) else str(key))
        inherits = field != "reference" and (not is_schema or key in {*_SCHEMA_VALUES, "value"})
        name = scalar(str(key), None)
        while name in rewritten:  # Two spellings of one email, say.
            name += " (again)"
        rewritten[name] = _rewritten(inner, named or (field if inherits else None), scalar)
    return rewritten
