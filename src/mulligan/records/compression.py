"""Gzip and Zstandard, in small steps. Damage raises `Unreadable` after what came before it."""

import zlib
from collections.abc import Iterator

import zstandard

from mulligan.records.record import Unreadable


def gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = None
    try:
        for data in _slices(chunks, 4096):
            while data := data if member else data.lstrip(b"\0"):  # Tapes pad with zeros.
                member = member or zlib.decompressobj(wbits=31)
                yield member.decompress(data)
                data, member = member.unused_data, None if member.eof else member
    except zlib.error as error:
        raise _damaged("gzip", error) from None
    if member:
        raise _cut_off("gzip")


def unzstd(chunks: Iterator[bytes]) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    frame = None
    try:
        for data in _slices(chunks, 512):
            while data:
                frame = frame or decompressor.decompressobj()
                yield frame.decompress(data)
                data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    except zstandard.ZstdError as error:
        raise _damaged("Zstandard", error) from None
    if frame:
        raise _cut_off("Zstandard")


def _slices(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    """Input so short that, at the format's highest ratio, it unpacks to 16 MB at most."""
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]


def _damaged(kind: str, error: Exception) -> Unreadable:
    detail = str(error).rpartition(": ")[2].lower()
    return Unreadable(f"the {kind} data is damaged ({detail}). Copy the file again")


def _cut_off(kind: str) -> Unreadable:
    return Unreadable(f"the {kind} data is cut off. What came before the cut was read")
