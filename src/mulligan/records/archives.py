"""The members of a zip archive."""

import copy
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

from mulligan.records.compression import unzstd
from mulligan.records.record import Unreadable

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
