"""What the built-in reader sees of a sentence. Training and reading share it."""

import re
from itertools import chain
from math import sqrt
from unicodedata import normalize

_SPACELESS = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[a-z'\u00df-\u024f]+|[{_SPACELESS}]|\d[\w.,:/-]*\w|\d|[?!¿:,、(\"「]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_MOST_CHARACTERS = 600


def tokens(sentence: str) -> list[str]:
    """Words, or characters where a script has no spaces; marks; and 0 for any number."""
    if len(sentence) > _MOST_CHARACTERS:
        sentence = f"{sentence[: _MOST_CHARACTERS // 2]} {sentence[-_MOST_CHARACTERS // 2 :]}"
    found = _TOKEN.findall(normalize("NFKC", sentence).lower())
    return ["0" if token[0].isdigit() else token for token in found]


def pieces(token: str) -> list[str]:
    """A word, and the runs of letters that it shares with its other forms."""
    word = f"<{token}>"
    runs = (
        word[at : at + n] for n in (3, 4, 5) if n < len(word) for at in range(len(word) - n + 1)
    )
    return [word, *runs]


def phrases(tokens: list[str]) -> list[str]:
    """Neighbours, the sentence's edges included. An ending stands for a form, as in `have -ed`."""
    edged = ["^", *tokens, "$"]
    later, endings = edged[1:], [f"-{token[-2:]}" for token in edged]
    runs = chain(
        zip(edged, later, strict=False),
        zip(edged, later, edged[2:], strict=False),
        zip(edged, endings[1:], strict=False),
        zip(endings, later, strict=False),
    )
    return list(map(" ".join, runs))


def damping(tokens: list[str]) -> float:
    """Or a long sentence would gather enough weak signs for any label."""
    return sqrt(10 / (len(tokens) + 2))


def of_tool(name: str, description: str) -> list[str]:
    """A verb tells most where it stands first or last in the name, or opens the description."""
    named = tokens(_CAMEL_HUMP.sub(" ", name.rpartition("__")[2]))
    described = tokens(description)[:30]
    places = {"first": named[:1], "last": named[-1:], "name": named, "opens": described[:1]}
    placed = (f"{place}:{each}" for place, words in places.items() for each in _all_pieces(words))
    anywhere = _all_pieces([*named, *described[:1]])
    return [*placed, *anywhere, *described, *phrases(named), *phrases(described[:6])]


def _all_pieces(words: list[str]) -> list[str]:
    return [piece for word in words for piece in pieces(word)]
