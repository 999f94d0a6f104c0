"""The built-in reader: linear models that training/build.py learns from examples.

Weights are small whole numbers, so every machine gives the same answer.
"""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path
from zlib import decompress

from mulligan.core.jsontext import loads
from mulligan.core.language import features
from mulligan.core.language.meaning import LABELS, Meaning, Subject

WEIGHTS = Path(__file__).with_name("weights")
ZERO = 128
"""A weight is stored as one byte, with this added."""

_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff\u3005\u3040-\u30ff\u3400-\u9fff]")
_LETTER = re.compile(r"[^\W\d_]")


class LinearModel:
    """It is stored as a JSON header, a line for each feature, an empty line, and their weights."""

    def __init__(self, learnt: bytes) -> None:
        text, _, weights = learnt.partition(b"\n\n")
        header, *names = text.decode().split("\n")
        self._bounds: list[tuple[str, int, int]] = loads(header)["bounds"]
        self._other_from: int = loads(header)["other_language_from"]
        # A feature's weights are lanes of one integer, so that one addition sums them all. The
        # last two lanes are its evidence of another language, and a 1 that counts it.
        self._lanes = struct.Struct(f">{len(self._bounds) + 2}I")
        wide = bytearray(4 * len(weights))
        wide[3::4] = weights
        rows = (int.from_bytes(row) for (row,) in struct.iter_unpack(f"{self._lanes.size}s", wide))
        self._rows = dict(zip(names, rows, strict=True))
        self._of_token = lru_cache(maxsize=50_000)(lambda token: self.total(features.pieces(token)))

    def total(self, seen: Iterable[str]) -> int:
        return sum(map(self._rows.get, seen, repeat(0)))

    def of_tokens(self, tokens: list[str]) -> int:
        return sum(map(self._of_token, tokens)) + self.total(features.phrases(tokens))

    def meaning(self, total: int, damping: float = 1) -> Meaning:
        """A score between a label's two bounds is unknown."""
        sums = self._lanes.unpack(total.to_bytes(self._lanes.size))
        zero = ZERO * sums[-1]
        return _meaning(
            *[
                (label, score >= yes)
                for (label, no, yes), each in zip(self._bounds, sums, strict=False)
                if (score := (each - zero) * damping) > no
            ]
        )

    def is_other_language(self, total: int, damping: float) -> bool:
        *_, signs, count = self._lanes.unpack(total.to_bytes(self._lanes.size))
        return (signs - ZERO * count) * damping > self._other_from


@cache
def _meaning(*sure: tuple[str, bool]) -> Meaning:
    return Meaning([label for label, is_sure in sure if is_sure], dict(sure))


@cache
def _shipped(subject: Subject) -> LinearModel:
    return LinearModel(decompress((WEIGHTS / subject).read_bytes()))


class BuiltInReader:
    def __init__(self, model_of: Callable[[Subject], LinearModel] = _shipped) -> None:
        self._model_of = model_of

    @property
    def name(self) -> str:
        return f"built-in:{(WEIGHTS / 'version').read_text(encoding='utf-8').strip()}"

    def read(self, subject: Subject, sentences: tuple[str, ...]) -> Sequence[Meaning]:
        model = self._model_of(subject)
        if subject == "tool":
            return [model.meaning(model.total(features.of_tool(*sentences)))] * len(sentences)
        tokens = list(map(features.tokens, sentences))
        totals, dampings = list(map(model.of_tokens, tokens)), list(map(features.damping, tokens))
        # The language is the whole text's, since a name or a quotation may be in any.
        in_other = model.is_other_language(sum(totals), min(dampings))
        if in_other or _in_another_script(" ".join(sentences)):
            return [Meaning(unknown=LABELS[subject])] * len(sentences)
        return list(map(model.meaning, totals, dampings))


def _in_another_script(text: str) -> bool:
    return not text.isascii() and 2 * len(_OTHER_SCRIPT.findall(text)) > len(_LETTER.findall(text))
