"""Large values are stored as compressed JSON."""

from typing import Any

import zstandard

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps


def pack(value: Any) -> bytes:
    return compress(dumps(value).encode())


def compress(json: bytes) -> bytes:
    # Without a checksum, a damaged byte could pass for a changed word.
    return zstandard.ZstdCompressor(level=3, write_checksum=True).compress(json)


def unpack(body: bytes) -> bytes:
    """The JSON that `pack` was given."""
    try:
        return zstandard.decompress(body)
    except (zstandard.ZstdError, MemoryError):  # A damaged header can claim any size.
        raise MulliganError(
            "a record in the store is damaged.",
            advice="Restore the store from a backup, or import the logs into a new workspace.",
        ) from None
