"""What model calls used, and what they cost."""

from dataclasses import dataclass, field

from mulligan.core.data import Data, optional
from mulligan.core.wording import counted, dollars


class Usage(Data):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0
    """In US dollars, of the calls whose price is known."""
    unpriced: int = 0
    """Calls whose price is unknown, which is not zero."""
    cached: int = 0
    """Answers from the disk cache. They cost nothing and are not among `calls`."""
    failed: int = optional(0)
    """Calls that got no answer. The server does not say whether it bills them."""

    @classmethod
    def of_call(cls, read: int, written: int, cost: float | None) -> "Usage":
        """One call's tokens, and its cost if that is known."""
        tokens = cls(calls=1, input_tokens=read, output_tokens=written)
        return tokens + (cls(unpriced=1) if cost is None else cls(known_cost=cost))

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})

    @property
    def cost(self) -> float | None:
        """The whole cost, where every price is known."""
        return None if self.unpriced or self._nothing_known else self.known_cost

    @property
    def _nothing_known(self) -> bool:
        return self.unpriced == self.calls and bool(self.unpriced or self.failed)

    def describe_cost(self) -> str:
        if self._nothing_known:
            return "cost unknown"
        unknown = f" and {counted(self.unpriced, 'call')} of unknown price"
        return dollars(self.known_cost) + unknown * bool(self.unpriced)


@dataclass
class Purse:
    """A budget in US dollars, if there is one, and all that has been used of it."""

    budget: float | None = None
    usage: Usage = field(default_factory=Usage)

    @property
    def left(self) -> float | None:
        """After a call of unknown cost, nobody can say that anything is left."""
        if self.budget is None:
            return None
        return 0 if self.usage.unpriced else max(0, self.budget - self.usage.known_cost)
