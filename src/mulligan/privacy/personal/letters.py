"""Words and their edges, where scripts with and without spaces meet."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

from mulligan.core import scripts

Span = tuple[int, int]

HAN = scripts.HAN + "\u3005\uf900-\ufaff\U00020000-\U0003ffff"
HIRAGANA = "\u3041-\u3096"
KATAKANA = "\u30a1-\u30fa\u30fc\uff66-\uff9f"
UNSPACED = HAN + HIRAGANA + KATAKANA
HAS_UNSPACED = re.compile(f"[{UNSPACED}]")

_CASED = "A-Za-zªºÀ-ÖØ-öø-\u02af\u0300-\u052f\u1e00-\u1eff"
LETTER = f"[{_CASED}]"
"""Latin, Greek or Cyrillic. A class of all other letters takes long to compile."""
ALNUM = f"[0-9{_CASED}]"
IN_WORD = f"[0-9_{_CASED}]"
"""In the place of `\\w`, since Japanese and Chinese stand right against a name or a number."""
CAPITALISED = f"(?![a-zß-ÿºª]){LETTER}++"
NOT_AN_ESCAPE = r"(?:(?<=\\[nrt])|(?<!\\)|(?![nrt]))"
WORD = rf"[^\W\d_{UNSPACED}]++(?:[\u0300-\u036f]{LETTER}*+)?"
"""Of any script that has spaces."""

_WORD = re.compile(NOT_AN_ESCAPE + WORD)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(maxsize=16384)
def plain(text: str) -> str:
    """In lower case and without accents, which people leave off."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare)


def word_spans(text: str) -> Iterator[Span]:
    """The runs of letters in `text`, with `MiaLi` as two."""
    for match in _WORD.finditer(text):
        start, word = match.start(), match[0]
        if not (word[1:].islower() or word.isupper()):
            for at in range(1, len(word)):
                if word[at].isupper() and word[at - 1].islower():
                    yield start, match.start() + at
                    start = match.start() + at
        yield start, match.end()


def any_of(patterns: Iterable[str]) -> str:
    """The longest comes first, and with none nothing matches."""
    return "|".join(sorted(patterns, key=lambda each: (-len(each), each))) or "(?!)"
