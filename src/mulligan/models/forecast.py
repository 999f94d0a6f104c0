"""What a job would spend, worked out from the size of its prompts with no call."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Literal, Self

from mulligan.core.data import Data, optional
from mulligan.core.progress import Note
from mulligan.core.wording import dollars
from mulligan.models.names import resolve
from mulligan.settings import Settings

_ANSWER_TOKENS = 300
_CHARACTERS_A_TOKEN = 3.5
_SCHEMA_TOKENS = 200

Role = Literal["agent", "person", "judge", "reader", "drafter", "proposer"]
Call = tuple[int, int]
"""The tokens that one call reads and writes."""


def tokens_in(text: str) -> int:
    return round(len(text) / _CHARACTERS_A_TOKEN)


def answer_tokens(schema: type) -> int:
    """A schema whose answers are unusually long says so in `usual_tokens`."""
    return getattr(schema, "usual_tokens", _ANSWER_TOKENS)


def structured_call(prompt: str) -> Call:
    return tokens_in(prompt) + _SCHEMA_TOKENS, _ANSWER_TOKENS


class Bounds(Data):
    least: int = 0
    most: int = 0

    def __add__(self, other: Self) -> "Bounds":
        return Bounds(least=self.least + other.least, most=self.most + other.most)

    def __str__(self) -> str:
        return " to ".join(dict.fromkeys(f"{each:,}" for each in (self.least, self.most)))


class Dollars(Data):
    least: float = 0
    most: float = 0

    def __add__(self, other: Self) -> "Dollars":
        return Dollars(least=self.least + other.least, most=self.most + other.most)

    def __str__(self) -> str:
        return " to ".join(dict.fromkeys(map(dollars, (self.least, self.most))))


class ModelForecast(Data):
    role: Role
    model: str
    calls: Bounds
    tokens: Bounds
    cost: Dollars | None
    """`None` where the price is unknown."""


class DryRun(Data):
    """It is never true, so it cannot pass for a run that lets a release go ahead."""

    dry_run: Literal[True] = True
    tasks: int
    trials: Bounds | None = optional(None)
    models: list[ModelForecast]
    calls: Bounds
    """Those that Mulligan makes."""
    cost: Dollars | None
    """The whole, where every part is known."""
    known_cost: Dollars
    unknown: list[Note]
    """What `known_cost` leaves out."""

    def __bool__(self) -> bool:
        return False


@dataclass
class Forecaster:
    settings: Settings
    unknown: list[Note] = field(default_factory=list)
    _lines: dict[tuple[Role, str], ModelForecast] = field(default_factory=dict)

    def add(
        self,
        role: Role,
        model: str | None,
        fewest: Sequence[Call],
        most: Sequence[Call],
        times: Bounds | None = None,
        spread: int = 1,
    ) -> None:
        """Count the calls of the cheapest and of the dearest way that a piece of work may go.

        It is done so many `times`, and may take `spread` times less or more than those calls.
        """
        if not model or not most:
            return
        from mulligan.models.prices import Tariff

        tariff = Tariff(resolve(model, self.settings, to_price=True), self.settings)
        times = times or Bounds(least=1, most=1)
        low, high = times.least / spread, times.most * spread

        def cost(calls: Iterable[Call]) -> float:
            return sum(tariff.estimate(*call) or 0 for call in calls)

        calls = Bounds(least=ceil(len(fewest) * low), most=len(most) * high)
        tokens = Bounds(least=ceil(size(fewest) * low), most=size(most) * high)
        price = Dollars(least=cost(fewest) * low, most=cost(most) * high)
        if earlier := self._lines.get((role, model)):
            calls, tokens = calls + earlier.calls, tokens + earlier.tokens
            price += earlier.cost or Dollars()
        self._lines[role, model] = ModelForecast(
            role=role,
            model=model,
            calls=calls,
            tokens=tokens,
            cost=price if tariff.known else None,
        )

    def result(self, tasks: int, trials: Bounds | None = None) -> DryRun:
        lines = list(self._lines.values())
        unknown = self.unknown + [
            Note(
                text=f"the price of {model} is unknown",
                advice="Give it under [prices] in mulligan.toml.",
                code="price_unknown",
            )
            for model in dict.fromkeys(line.model for line in lines if line.cost is None)
        ]
        known = sum((line.cost for line in lines if line.cost is not None), Dollars())
        return DryRun(
            tasks=tasks,
            trials=trials,
            models=lines,
            calls=sum((line.calls for line in lines), Bounds()),
            cost=None if unknown else known,
            known_cost=known,
            unknown=unknown,
        )


def size(calls: Iterable[Call]) -> int:
    return sum(map(sum, calls))
