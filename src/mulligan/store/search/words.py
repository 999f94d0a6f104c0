"""The words by which a conversation is found. Stored text and queries are cut up alike.

The index forgets a conversation by being given its words again, so a change to how they are
made needs a migration that builds the index afresh.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from mulligan.core.conversation import Conversation
from mulligan.core.jsontext import as_text, dumps, load_own, unwrap
from mulligan.core.scripts import RUN_ON, SPACELESS_DIGITS
from mulligan.store.packing import unpack

_LONGEST_BYTES = 64
_AS_CROSSES = bytes(byte if byte == ord(" ") else ord("x") for byte in range(256))
# Digits as people group them. Ids and telephone numbers are often looked for without the rest.
_NUMBER = re.compile(rb"0[-0 .()]{2,}0")
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)  # One first byte is found twice as fast as ten.
_SHORTEST_PART = 4
_JOINED_DIGITS = range(7, 21)
_MOST_JOINED = 20
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_ASCII_FOLDED = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
# Accents, Hebrew and Arabic vowel points, the soft hyphen and variation selectors.
_IGNORED = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u00ad\ufe00-\ufe0f]")
# Unicode does not take these apart into a letter and its accent.
_STROKED = str.maketrans("øłđħ\u0131", "oldhi")
UNSPACED = f"[{RUN_ON}{SPACELESS_DIGITS}]"
_UNSPACED_RUN = re.compile(f"{UNSPACED}+")
# A shorter start fits so many words that it is slow, and narrows nothing down.
_SHORTEST_START = 3


def words_in(text: str) -> list[str]:
    """The words of `text` in order, without case or accents."""
    return [word[:_LONGEST_BYTES].decode(errors="ignore") for word in _split(_plain(text))]


def spellings(query: str) -> list[list[str]]:
    """Its words; and, if it has a number in groups, its words with that number in one piece."""
    plain = _plain(query)
    for number in _numbers(plain)[:_MOST_JOINED]:
        if len(digits := b"".join(_split(number))) in _JOINED_DIGITS:
            plain = plain.replace(number, digits, 1)
    typed, other = words_in(query), words_in(plain.decode())
    return [typed] if other == typed else [typed, other]


def whole_and_start(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Of a query's words, the last need only be a word's start."""
    return (words[:-1], words[-1:]) if len(words[-1]) >= _SHORTEST_START else (words, [])


def words_of(conversation: Conversation) -> str:
    """Its words, with spaces between. Repeats are left to the index, which drops them faster."""
    return _words([conversation.id, *conversation.tags], map(vars, conversation.steps))


def stored_words(body: bytes) -> str:
    """`words_of` a stored conversation, without the cost of building it."""
    stored = load_own(unpack(body))
    return _words([stored["id"], *stored.get("tags", [])], stored["steps"])


def _words(texts: list[str], steps: Iterable[Mapping[str, Any]]) -> str:
    for step in steps:
        texts += texts_of(step)
    return words_of_texts(texts)


def texts_of(step: Mapping[str, Any]) -> Sequence[str]:
    if step["kind"] == "call":
        return step["tool"], _text_in(step.get("arguments")), _text_in(step.get("result"))
    return (step["text"],)


def words_of_texts(texts: Iterable[str]) -> str:
    plain = b"\n".join([_plain(text) for text in texts])
    digits = chain.from_iterable(map(_bare_digits, set(_numbers(plain))))
    words = b" ".join([plain.translate(_ASCII_FOLDED), *digits])
    if b"x" * _LONGEST_BYTES in words.translate(_AS_CROSSES):
        words = b" ".join([word[:_LONGEST_BYTES] for word in words.split()])
    return words.decode(errors="ignore")


def each_once(words: str) -> str:
    return " ".join(set(words.split()))


def _bare_digits(number: bytes) -> list[bytes]:
    """Its long groups, which may be the end of a word, and its groups joined.

    They are joined from each one on, since a country's or an area's code may be left out.
    """
    if number.isdigit():
        return [number]
    groups = _split(number)
    found = [group for group in groups if len(group) >= _SHORTEST_PART]
    digits = b"".join(groups)
    if len(digits) < _JOINED_DIGITS.stop:
        for group in groups:
            if len(digits) < _JOINED_DIGITS.start:
                break
            found.append(digits)
            digits = digits[len(group) :]
    if b" " in number:  # It may be several.
        found += [
            each for part in _numbers(number.replace(b" ", b",")) for each in _bare_digits(part)
        ]
    return found


def _numbers(plain: bytes) -> list[bytes]:
    return [plain[at.start() : at.end()] for at in _NUMBER.finditer(plain.translate(_AS_ZEROS))]


def _text_in(value: Any) -> str:
    """The same for a value as for its JSON read back, in which NaN has become null."""
    if isinstance(value, str):
        return "\n".join(_unescaped(value)) if "\\" in value else value
    if "\\" in (json := dumps(value)):
        return "\n".join(_unescaped(load_own(json)))
    return "" if json == "null" else json


def _unescaped(value: Any) -> Iterator[str]:
    """The text in a value. JSON's escapes would hide words, so JSON with any is taken apart."""
    waiting = [value]
    while waiting:
        text = as_text(value := waiting.pop())
        value = unwrap(value) if "\\" in text else text
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list):
            waiting += value
        else:
            yield text


def _plain(text: str) -> bytes:
    if not text.isascii():
        text = _BEYOND_ASCII.sub(lambda run: _folded(run[0]), text)
    return text.encode()


def _split(plain: bytes) -> list[bytes]:
    return plain.translate(_ASCII_FOLDED).split()


def _folded(text: str) -> str:
    letters = "".join(map(_folded_character, text))
    return _UNSPACED_RUN.sub(_in_ones_and_twos, unicodedata.normalize("NFC", letters))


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
