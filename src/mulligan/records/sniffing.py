"""Telling a container from its first bytes."""

import re
from dataclasses import dataclass
from typing import Literal

from mulligan.core.wording import counted, shorten
from mulligan.files import unicode_encoding
from mulligan.records.compression import OFFICE_DOCUMENT
from mulligan.records.record import Notice
from mulligan.records.tables import Layout, layout_of
from mulligan.records.text import PADDING, decoded

HEAD_BYTES = 64 * 1024

Container = Literal["json", "gzip", "zstd", "zip", "parquet"]


@dataclass(frozen=True)
class Foreign:
    """No known container."""

    reason: str


def _not_a_log(seen: str) -> Foreign:
    return Foreign(f"this is {seen}. Logs are read from JSON, JSON Lines, CSV or Parquet")


def _packed_as(kind: str) -> Foreign:
    return Foreign(f"this is {kind} archive. Unpack it first, or use gzip, zstd or zip")


_SIGNATURES: list[tuple[bytes, Container | Foreign]] = [
    (rb"\x1f\x8b", "gzip"),
    (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "zstd"),
    (
        rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetypeapplication/vnd\.oasis)"
        rb"|\xd0\xcf\x11\xe0",
        Foreign(OFFICE_DOCUMENT),
    ),
    (rb"PK(\x03\x04|\x05\x06)", "zip"),
    (rb"PAR1", "parquet"),
    (rb"%PDF-", _not_a_log("a PDF document")),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", _not_a_log("an image")),
    (rb"SQLite format 3\0", _not_a_log("a SQLite database")),
    (rb"ARROW1\0", _not_a_log("an Arrow file")),
    (rb"\{\\rtf", _not_a_log("a rich text document")),
    (rb".{257}ustar(\0|  \0)", _packed_as("a tar")),
    (rb"BZh\d1AY", _packed_as("a bzip2")),
    (rb"\xfd7zXZ", _packed_as("an xz")),
    (rb"7z\xbc\xaf", _packed_as("a 7-Zip")),
    (rb"Rar!\x1a", _packed_as("a RAR")),
    (
        rb"version https://git-lfs",
        Foreign("this is a Git LFS pointer, not the file itself. Run: git lfs pull"),
    ),
]
_JSON_START = re.compile(
    r"""\{\s*(["}]|\Z) | \[\s*([\[{"\]]|\Z|(-?[\d.]+|null|true|false)\s*,) | "[\[{\s]+\\["n]""",
    re.VERBOSE,
)
_REMARKS = re.compile(r"\A((```|//).*\n\s*)+")
_JSON_LINE = re.compile(r'\[?\{\s*"[^"]+"\s*:')
_PYTHON_START = re.compile(r"[\[\s]*\{\s*'")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_LOG_NAME = re.compile(r"\.(json|jsonl|ndjson|[ct]sv|parquet|eval|gz|zstd?|zip)$", re.IGNORECASE)


def sniff(head: bytes, name: str) -> Container | Layout | Foreign:
    """What a file holds. Its name only lends the benefit of the doubt to an untidy table."""
    for signature, kind in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return kind
    text = "".join(decoded([head], unicode_encoding(head)))
    whole = len(head) < HEAD_BYTES
    start = text.lstrip(PADDING)
    if not start and (whole or "\0" not in text):
        return Foreign("the file is empty") if whole else "json"
    if _JSON_START.match(_REMARKS.sub("", start)) or _mostly_json_lines(start):
        return "json"
    undecodable = text.count("\ufffd") - head.count("\ufffd".encode())
    if len(_CONTROL.findall(text)) + undecodable > len(text) / 100:
        return _not_a_log(f"binary data that starts with the bytes {head[:8].hex(' ')}")
    if start.startswith("<"):
        is_page = re.search(r"<(!doctype html|html|head|body)\b", start, re.IGNORECASE)
        return _not_a_log("an HTML page" if is_page else "XML or HTML")
    if _PYTHON_START.match(start):
        return Foreign("this is Python's spelling, with single quotes. Write it with json.dumps")
    if start.startswith("{"):
        return "json"
    expected = bool(re.search(r"\.[ct]sv\b", name, re.IGNORECASE))
    first_line = shorten(start.partition("\n")[0], 40).encode(errors="replace").decode()
    return layout_of(text, whole=whole, expected=expected) or _not_a_log(
        f'plain text that starts "{first_line}"'
    )


def _mostly_json_lines(text: str) -> bool:
    """JSON Lines under a banner, or with the first line's start cut off."""
    lines = [line for line in text.split("\n") if line.strip()]
    return 0 < len(lines) <= 2 * sum(bool(_JSON_LINE.match(line)) for line in lines)


def named_as_log(name: str) -> bool:
    return bool(_LOG_NAME.search(name))


def is_no_log(head: bytes, name: str) -> bool:
    """Whether a file among others can be passed over. A broken `.jsonl` cannot."""
    return not named_as_log(name) and isinstance(sniff(head, name), Foreign)


def passed_over(place: str, names: list[str]) -> Notice:
    shown = ", ".join(names[:5]) + (", …" if len(names) > 5 else "")
    files = counted(len(names), "file that is no log", "files that are no logs")
    return Notice(f"{place}: passed over {files}: {shown}")
