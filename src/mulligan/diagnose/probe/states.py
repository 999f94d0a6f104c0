"""Each call's hidden states: taken from the model once, and kept on disk."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from mulligan.core.conversation import CallStep, Conversation
from mulligan.core.jsontext import digest
from mulligan.diagnose.probe.text import Context, call_text, piece_of, pieces
from mulligan.files import file_error


class HiddenStates(NamedTuple):
    states: NDArray[np.float32]
    """A row a layer, at the call's last token. Row 0 is that token's embedding."""
    log_probability: float
    """The mean over the call's tokens."""


class StateSource(Protocol):
    """A causal language model."""

    identity: str
    """Differs between any two sets of weights."""
    window: int

    def count(self, piece: str) -> int:
        """The tokens of one piece."""

    def read(self, text: Sequence[str], wanted: Sequence[int]) -> Iterator[HiddenStates]:
        """A reading of each wanted piece, in order. What the last text began with costs nothing."""


Place = tuple[Conversation, int, CallStep]
"""A call, as made or in place of the one made, at a step of a conversation."""


class _Pass(NamedTuple):
    text: list[str]
    keys: dict[int, str]
    """The cache key of each piece that is wanted."""
    tokens: int


class Extraction:
    """The passes through a model that some calls still need."""

    def __init__(
        self, reader: StateSource, places: Sequence[Place], context: Context, cache: Path
    ) -> None:
        self._reader = reader
        self._folder = cache / digest(reader.identity)
        self._keys: list[str | None] = [None] * len(places)
        self._passes: list[_Pass] = []
        self._planned: set[str] = set()
        together = defaultdict(list)
        for index, place in enumerate(places):
            together[id(place[0])].append((index, place))
        for members in together.values():
            self._plan(members, context)

    @property
    def tokens(self) -> int:
        """How many the model has yet to read."""
        return sum(each.tokens for each in self._passes)

    def run(
        self, advance: Callable[[int], object] = lambda tokens: None
    ) -> list[HiddenStates | None]:
        """A reading for each place; `None` where the call ends beyond the model's window."""
        for text, keys, tokens in self._passes:
            wanted = sorted(keys)
            for piece, reading in zip(wanted, self._reader.read(text, wanted), strict=True):
                self._keep(keys[piece], reading)
            advance(tokens)
        return [self._kept(key) if key else None for key in self._keys]

    def _plan(self, members: list[tuple[int, Place]], context: Context) -> None:
        text = pieces(members[0][1][0], context)
        starts = [0, *np.cumsum([self._reader.count(piece) for piece in text]).tolist()]
        made: dict[int, str] = {}
        branches = []
        for index, (_, step, call) in members:
            piece, written = piece_of(step), call_text(call)
            length = self._reader.count(written)
            if starts[piece] + length > self._reader.window:
                continue
            key = self._keys[index] = digest(text[:piece], written, size=16)
            if key in self._planned or self._kept(key):
                continue
            self._planned.add(key)
            if written == text[piece]:
                made[piece] = key
            else:
                branches.append(_Pass([*text[:piece], written], {piece: key}, length + 1))
        read = starts[max(made) + 1] if made else 0
        if made:
            self._passes.append(_Pass(text[: max(made) + 1], made, read))
        # The latest first, since a branch throws away what was read after it.
        for branch in sorted(branches, key=lambda each: -len(each.text)):
            start = starts[len(branch.text) - 1]
            self._passes.append(branch._replace(tokens=branch.tokens + max(start - 1 - read, 0)))
            read = start

    def _kept(self, key: str) -> HiddenStates | None:
        try:
            with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as kept:
                return HiddenStates(kept["states"], float(kept["log_probability"]))
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return None

    def _keep(self, key: str, reading: HiddenStates) -> None:
        partial = self._folder / f".{secrets.token_hex(6)}.partial"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                np.savez(file, states=reading.states, log_probability=reading.log_probability)
            partial.replace(self._folder / f"{key}.npz")
        except OSError as error:
            raise file_error(error, self._folder) from None
