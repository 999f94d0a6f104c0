"""Large values are stored as compressed JSON."""

from typing import Any

import zstandard

from mulligan.core.jsontext import dumps


def pack(value: Any) -> bytes:
    return compress(dumps(value).encode())


def compress(json: bytes) -> bytes:
    return zstandard.compress(json, level=3)


def unpack(body: bytes) -> bytes:
    """The JSON that `pack` was given."""
    return zstandard.decompress(body)
