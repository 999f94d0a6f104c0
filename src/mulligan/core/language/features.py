"""What the built-in reader sees of a sentence. Training and reading share it."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import sqrt
from unicodedata import normalize

from mulligan.core.scripts import KANA_AND_HAN

_TOKEN = re.compile(rf"([a-z'\u00df-\u024f]+|[{KANA_AND_HAN}?!¿:,、(\"「])|\d(?:[a-z\d.,:/-]*\d)?")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
START, END = "^", "$"
_MOST_CHARACTERS, _LONGEST_WORD = 600, 30


def tokens(sentence: str) -> list[str]:
    """Words, or characters where a script has no spaces; marks; and 0 for any number."""
    if len(sentence) > _MOST_CHARACTERS:
        sentence = f"{sentence[: _MOST_CHARACTERS // 2]} {sentence[-_MOST_CHARACTERS // 2 :]}"
    plain = sentence if sentence.isascii() else normalize("NFKC", sentence)
    return [token or "0" for token in _TOKEN.findall(plain.lower())]


def pieces(token: str) -> list[str]:
    """A word, and the runs of letters that it shares with its other forms."""
    word = f"<{token[:_LONGEST_WORD]}>"
    runs = (
        word[at : at + n] for n in (3, 4, 5) if n < len(word) for at in range(len(word) - n + 1)
    )
    return [word, *dict.fromkeys(runs)]


def pair(first: str, second: str) -> list[str]:
    """Two neighbours. An ending stands for a word's form, as in `have -ed`."""
    return [f"{first} {second}", f"{first} -{second[-2:]}", f"-{first[-2:]} {second}"]


def triples(edged: list[str]) -> Iterator[str]:
    return map(" ".join, zip(edged, edged[1:], edged[2:], strict=False))


def of_sentence(tokens: list[str]) -> list[str]:
    edged = [START, *tokens, END]
    paired = (each for first, second in pairwise(edged) for each in pair(first, second))
    return [*_all_pieces(edged[1:]), *paired, *triples(edged)]


def damping(tokens: list[str]) -> float:
    """Or a long sentence would gather enough weak signs for any label."""
    return sqrt(10 / (len(tokens) + 2))


def spaced(name: str) -> str:
    """A tool's name as words, without the server's prefix of `mcp__shop__getOrder`."""
    return _CAMEL_HUMP.sub(" ", name.rpartition("__")[2])


def of_tool(name: str, description: str = "") -> list[str]:
    """A verb tells most where it stands first or last in the name, or opens the description."""
    named = tokens(spaced(name))
    described = tokens(description)[:30]
    places = {"first": named[:1], "last": named[-1:], "name": named, "opens": described[:1]}
    placed = (f"{place}:{each}" for place, words in places.items() for each in _all_pieces(words))
    return [*placed, *of_sentence(named), *_all_pieces(described[:1]), *described]


def _all_pieces(words: list[str]) -> list[str]:
    return [piece for word in words for piece in pieces(word)]
