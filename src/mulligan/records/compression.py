"""Gzip, Zstandard and zip, in small steps. Damage raises `Unreadable` after what could be read."""

import copy
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import zstandard

from mulligan.records.record import Unreadable


def gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    start = partial(zlib.decompressobj, wbits=31)
    return _frames("gzip", start, _slices(chunks, 4096), padding=b"\0")  # Tapes pad with zeros.


def unzstd(chunks: Iterator[bytes]) -> Iterator[bytes]:
    return _frames("Zstandard", zstandard.ZstdDecompressor().decompressobj, _slices(chunks, 512))


def _frames(
    kind: str, start: Callable[[], Any], slices: Iterator[bytes], padding: bytes = b""
) -> Iterator[bytes]:
    """In both formats frames may follow one another, and each needs a decompressor of its own."""
    frame = None
    try:
        for data in slices:
            while data := data if frame else data.lstrip(padding):
                frame = frame or start()
                yield frame.decompress(data)
                data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    except (zlib.error, zstandard.ZstdError) as error:
        detail = str(error).rpartition(": ")[2].lower()
        raise Unreadable(f"the {kind} data is damaged ({detail}). Copy the file again") from None
    if frame:
        raise Unreadable(f"the {kind} data is cut off. What came before the cut was read")


def _slices(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    """Input so short that, at the format's highest ratio, it unpacks to 16 MB at most."""
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]


OFFICE_DOCUMENT = "this is an Excel workbook or another office document. Save it as CSV"

_ZSTANDARD = 93
_ENCRYPTED = 1
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    chunks: Iterator[bytes]


def members(file: IO[bytes]) -> Iterator[Member]:
    """The visible files in the archive's order, but for Inspect's header.json, which is first."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE:
        raise Unreadable("the zip archive is cut off or damaged. Copy the file again") from None
    with archive:
        # A name that was written twice was updated: the last one counts.
        entries = {entry.filename: entry for entry in archive.infolist()}
        if "[Content_Types].xml" in entries:
            raise Unreadable(OFFICE_DOCUMENT)
        for name in sorted(entries, key=lambda name: name.rpartition("/")[2] != "header.json"):
            if not name.endswith("/") and not any(map(_is_hidden, name.split("/"))):
                yield Member(name, entries[name].file_size, _content(archive, entries[name]))


def _is_hidden(part: str) -> bool:
    return part == "__MACOSX" or (part.startswith(".") and part not in (".", ".."))


def _content(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    if entry.flag_bits & _ENCRYPTED:
        raise Unreadable("it is encrypted. Unpack the archive with its password first")
    if entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        yield from _chunks(archive, entry)
    elif entry.compress_type == _ZSTANDARD:
        yield from _zstandard_content(archive, entry)
    else:  # zipfile would unpack bzip2 and LZMA with no bound on memory.
        method = zipfile.compressor_names.get(entry.compress_type, entry.compress_type)  # type: ignore[attr-defined]
        raise Unreadable(f"it is compressed by the method {method}. Unpack the archive first")


def _zstandard_content(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    """Before Python 3.14 zipfile lacks the method, so it is asked for the bytes as stored."""
    stored = copy.copy(entry)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, entry.compress_size
    del stored.CRC
    checksum = 0
    for chunk in unzstd(_chunks(archive, stored)):
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    if checksum != entry.CRC:
        raise Unreadable("the zip member is damaged (wrong checksum). Copy the file again")


def _chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    try:
        with archive.open(entry) as member:
            yield from iter(partial(member.read, 256 * 1024), b"")
    except _DAMAGE:
        raise Unreadable("the zip member is cut off or damaged. Copy the file again") from None
