"""A tool's arguments and result as JSON, taken at once, since the host may change them later."""

import dataclasses
import json
import math
import numbers
from collections.abc import Mapping, Sequence, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, SecretBytes, SecretStr

_MAX_DEPTH = 100
_WRITTEN_AS_TEXT = Decimal | UUID | PurePath | timedelta | AnyUrl | SecretStr | SecretBytes


def snapshot(value: Any) -> str:
    """JSON text, or an exception. No iterator is consumed: it is the host's to read."""
    return json.dumps(_plain(value, 0))


def _plain(value: Any, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise ValueError("it holds itself, or is nested too deeply")
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return f"[{len(value)} bytes]"
    if isinstance(value, Mapping):
        return {_key(key): _plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, Sequence | Set):
        return [_plain(inner, depth + 1) for inner in value]
    if isinstance(value, BaseModel):
        return _plain(value.model_dump(by_alias=True, warnings=False), depth + 1)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: _plain(getattr(value, name), depth + 1) for name in names}
    return _scalar(value)


def _scalar(value: Any) -> Any:
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, _WRITTEN_AS_TEXT):
        return str(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _key(key: Any) -> str:
    plain = _plain(key, 0)
    return plain if isinstance(plain, str) else json.dumps(plain)
