"""The built-in reader: linear models that training/build.py learns from examples.

Weights are small whole numbers, so every machine gives the same answer.
"""

import re
import struct
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from zlib import decompress

from mulligan.core.jsontext import loads
from mulligan.core.language import features
from mulligan.core.language.meaning import KINDS, LABELS, Meaning, Subject
from mulligan.core.language.negation import after_reassurance, beside_inaction
from mulligan.core.scripts import KANA_AND_HAN

WEIGHTS = Path(__file__).with_name("weights")
OTHER_LANGUAGE = "other language"
GLANCE = "glance"
"""Learnt from single words, to rule out cheaply that a sentence claims anything."""
ZERO = 128
"""A weight is stored as one byte, with this added."""

_FEWEST_TO_TELL_A_LANGUAGE = 3
_OF_A_CLAIM = frozenset({"done", "own", *KINDS})
_OTHER_SCRIPT = re.compile(rf"[^\W\d_\x00-\u024f\u1e00-\u1eff\u3005{KANA_AND_HAN}]")
_LETTER = re.compile(r"[^\W\d_]")


class LinearModel:
    """It is stored as each label's bounds, a line for each feature, an empty line, and weights."""

    def __init__(self, stored: bytes) -> None:
        text, _, weights = stored.partition(b"\n\n")
        header, *names = text.decode().split("\n")
        self._bounds: list[tuple[str, int, int]] = loads(header)
        # A feature's weights are lanes of one integer, so that one addition sums them all. The
        # last lane is a 1, which counts the features.
        self._lanes = struct.Struct(f">{len(self._bounds) + 1}I")
        wide = bytearray(4 * len(weights))
        wide[3::4] = weights
        rows = (row for (row,) in struct.iter_unpack(f"{self._lanes.size}s", wide))
        self._rows = dict(zip(names, map(int.from_bytes, rows), strict=True))
        self._glance_bound = self._bounds.pop()[1] if self._bounds[-1][0] == GLANCE else 0
        self._at_a_glance = lru_cache(20_000)(self._glance)
        self._of_token = lru_cache(10_000)(lambda token: self.total(features.pieces(token)))
        self._of_pair = lru_cache(30_000)(
            lambda first, second: self.total(features.pair(first, second)) + self._of_token(second)
        )

    def total(self, seen: Iterable[str]) -> int:
        return sum(filter(None, map(self._rows.get, seen)))

    def read(self, tokens: list[str]) -> Meaning:
        """By the total of `features.of_sentence`, most of which other sentences have left."""
        edged = [features.START, *tokens, features.END]
        total = sum(map(self._of_pair, edged, edged[1:])) + self.total(features.triples(edged))
        found = self.meaning(total, features.damping(tokens))
        if found and not any(token[0].isalpha() and f"<{token}>" in self._rows for token in tokens):
            # Without one known word, only its shortness or its letters spoke for it.
            return Meaning(found & {OTHER_LANGUAGE}, found | found.unknown)
        return found

    def may_claim(self, sentence: str) -> bool:
        words = sentence.split()
        return sum(map(self._at_a_glance, words)) * features.damping(words) > self._glance_bound

    def _glance(self, word: str) -> int:
        total = sum(map(self._of_token, features.tokens(word)))
        *_, weights, count = self._lanes.unpack(total.to_bytes(self._lanes.size))
        return int(weights - ZERO * count)

    def meaning(self, total: int, damping: float = 1) -> Meaning:
        """A score between a label's two bounds is unknown."""
        sums = self._lanes.unpack(total.to_bytes(self._lanes.size))
        zero = ZERO * sums[-1]
        return _meaning(
            self._bounds[0][0] == "read",
            *[
                (label, score >= yes)
                for (label, no, yes), each in zip(self._bounds, sums, strict=False)
                if (score := (each - zero) * damping) > no
            ],
        )


@cache
def _meaning(is_tool: bool, *sure: tuple[str, bool]) -> Meaning:
    """A kind is that of an action, so it goes only with a claim, a request or a write."""
    found = dict(sure)
    if not ("done" in found or "request" in found or (is_tool and not found.get("read"))):
        found = {label: is_sure for label, is_sure in sure if label not in KINDS}
    if "own" in found and not found.get("done"):
        found["own"] = False
    return Meaning([label for label, is_sure in found.items() if is_sure], found)


@cache
def _model(subject: Subject) -> LinearModel:
    return LinearModel(decompress((WEIGHTS / subject).read_bytes()))


class BuiltInReader:
    @property
    def name(self) -> str:
        return f"built-in:{(WEIGHTS / 'version').read_text(encoding='utf-8').strip()}"

    def may_claim(self, sentence: str) -> bool:
        """A tenth of the work of reading it. In doubt, or in another language, it may."""
        return not sentence.isascii() or _model("reply").may_claim(after_reassurance(sentence))

    def read(self, subject: Subject, sentences: tuple[str, ...]) -> Sequence[Meaning]:
        model = _model(subject)
        if subject == "tool":
            return [model.meaning(model.total(features.of_tool(*sentences)))] * len(sentences)
        if subject == "reply":
            sentences = tuple(map(after_reassurance, sentences))
        tokens = list(map(features.tokens, sentences))
        meanings = list(map(model.read, tokens))
        if subject == "reply":
            meanings = list(map(_without_inaction, sentences, meanings))
        # The language is the whole text's, since a name or a quotation may be in any.
        other = [len(t) for t, m in zip(tokens, meanings, strict=True) if OTHER_LANGUAGE in m]
        in_other = 2 * sum(other) > sum(map(len, tokens)) >= _FEWEST_TO_TELL_A_LANGUAGE
        if in_other or _in_another_script(" ".join(sentences)):
            return [Meaning(unknown=LABELS[subject])] * len(sentences)
        return [Meaning(m - {OTHER_LANGUAGE}, m.unknown) for m in meanings] if other else meanings


def _without_inaction(sentence: str, found: Meaning) -> Meaning:
    """A claim must stand without the clauses that say that nothing was done."""
    if found.has("done") is False or not (beside := beside_inaction(sentence)):
        return found
    rest, keeps = beside
    claims = bool(rest) and _model("reply").read(features.tokens(rest)).has("done")
    if claims:
        return found
    if claims is None or keeps:
        return Meaning(found - {"done", "own"}, found.unknown | (found & {"done", "own"}))
    return Meaning(found - _OF_A_CLAIM, found.unknown - _OF_A_CLAIM)


def _in_another_script(text: str) -> bool:
    return not text.isascii() and 2 * len(_OTHER_SCRIPT.findall(text)) > len(_LETTER.findall(text))
