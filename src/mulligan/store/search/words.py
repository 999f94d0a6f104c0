"""The words by which a conversation is found. Stored text and queries are cut up alike.

The index forgets a conversation by being given its words again, so a change to how they are
made needs a migration that builds the index afresh.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from mulligan.core.jsontext import as_text, load_own, unwrap
from mulligan.store.packing import unpack

_LONGEST_BYTES = 64
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_ASCII_FOLDED = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
# Accents, Hebrew and Arabic vowel points, the soft hyphen and variation selectors.
_IGNORED = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u00ad\ufe00-\ufe0f]")
# Unicode does not take these apart into a letter and its accent.
_STROKED = str.maketrans("øłđħ\u0131", "oldhi")
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean: spaces do not mark off their words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\U00020000-\U0003ffff]+"
)


def words_in(text: str) -> list[str]:
    """The words of `text` in order, without case or accents."""
    return [word[:_LONGEST_BYTES].decode(errors="ignore") for word in _split(text)]


def stored_words(body: bytes) -> str:
    """Each word of a stored conversation once, with spaces between."""
    words = set(_split(" ".join(_texts(load_own(unpack(body))))))
    return b" ".join([word[:_LONGEST_BYTES] for word in words]).decode(errors="ignore")


def _texts(conversation: dict[str, Any]) -> Iterator[str]:
    yield conversation["id"]
    yield from conversation.get("tags", [])
    for step in conversation["steps"]:
        if step["kind"] == "call":
            yield step["tool"]
            yield from _unescaped(step.get("arguments"))
            yield from _unescaped(step.get("result"))
        else:
            yield step["text"]


def _unescaped(value: Any) -> Iterator[str]:
    """The text in a value. JSON's escapes would hide words, so JSON with any is taken apart."""
    waiting = [] if value is None else [value]
    while waiting:
        text = as_text(value := waiting.pop())
        value = unwrap(value) if "\\" in text else text
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list):
            waiting += value
        else:
            yield text


def _split(text: str) -> list[bytes]:
    if not text.isascii():
        text = _BEYOND_ASCII.sub(lambda run: _folded(run[0]), text)
    return text.encode().translate(_ASCII_FOLDED).split()


def _folded(text: str) -> str:
    letters = "".join(map(_folded_character, text))
    return _UNSPACED.sub(_in_ones_and_twos, unicodedata.normalize("NFC", letters))


@lru_cache(maxsize=2**14)
def _folded_character(character: str) -> str:
    if unicodedata.category(character)[0] == "S":  # Or the trade mark sign would join its word.
        return " "
    parts = _IGNORED.sub("", unicodedata.normalize("NFKD", character)).casefold()
    kept = (part if unicodedata.category(part)[0] in "LMN" else " " for part in parts)
    return "".join(kept).translate(_STROKED)


def _in_ones_and_twos(match: re.Match[str]) -> str:
    run = match[0]
    return " ".join(["", *run, *(run[at : at + 2] for at in range(len(run) - 1)), ""])
