"""Where in a conversation a search's words are, judged as the index judges them."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from mulligan.core.conversation import Conversation
from mulligan.core.data import Data
from mulligan.store.search.words import (
    UNSPACED,
    spellings,
    texts_of,
    whole_and_start,
    words_of_texts,
)

# It ends between words where it can, and not within a telephone number.
_STRETCH = re.compile(r".{1,200}(?:$|(?<![\d)])[ ,])|.{200}")
_BEFORE_A_FIELD = re.compile(r'["}\]]{0,9},(?= ?["{\[])')
_PUNCTUATION = dict.fromkeys(map(ord, '"{}[]'), " ")
_PIECE = re.compile(
    r"([A-Za-z]*\d[-\d .()]{2,}\d(?![A-Za-z\d])"
    rf"|{UNSPACED}|(?:(?!{UNSPACED})[0-9A-Za-z\x80-\U0010ffff])+)"
)


class SearchExcerpt(Data):
    step: int
    parts: list[tuple[str, bool]]
    """A few lines of the step, in pieces, each with whether it was searched for."""


class _Terms(NamedTuple):
    whole: set[str]
    starts: set[str]

    def count_in(self, *texts: str) -> int:
        words = f" {words_of_texts(texts)} "
        whole = {word for word in self.whole if f" {word} " in words}
        return len(whole | {start for start in self.starts if f" {start}" in words})


def excerpts(
    conversation: Conversation, query: str, most: int | None = None
) -> list[SearchExcerpt]:
    """Of each step that holds any of the words: first those with more of them."""
    terms = _Terms(set(), set())
    for whole, starts in map(whole_and_start, filter(None, spellings(query))):
        terms.whole.update(whole)
        terms.starts.update(starts)
    if not any(terms):
        return []
    texts = {n: texts_of(vars(step)) for n, step in enumerate(conversation.steps, start=1)}
    counts = {number: terms.count_in(*each) for number, each in texts.items()}
    holding = sorted(filter(counts.get, counts), key=lambda number: -counts[number])[:most]
    return [
        SearchExcerpt(step=n, parts=_parts(_shown(texts[n]), terms, counts[n])) for n in holding
    ]


def _shown(texts: Sequence[str]) -> str:
    """A message as it is. A call's parts lose JSON's punctuation, which no search looks at."""
    if len(texts) == 1:
        return texts[0]
    text = _BEFORE_A_FIELD.sub(", ", " ".join(texts)).replace('":', ": ")
    return text.translate(_PUNCTUATION)


def _parts(text: str, terms: _Terms, held: int) -> list[tuple[str, bool]]:
    text = " ".join(text.split())
    best, start, end = -1, 0, 0
    for stretch in _STRETCH.finditer(text):
        if (count := terms.count_in(stretch[0])) > best:
            best, (start, end) = count, stretch.span()
        if best >= held:
            break
    pieces = _PIECE.split("…" * (start > 0) + f" {text[start:end]} " + "…" * (end < len(text)))
    runs = groupby(filter(None, pieces), lambda piece: terms.count_in(piece) > 0)
    return [("".join(run), is_wanted) for is_wanted, run in runs]
