"""Counting what calls use, and stopping at a budget."""

from dataclasses import dataclass, field

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps
from mulligan.core.usage import Purse, Usage
from mulligan.core.wording import dollars
from mulligan.models.errors import BudgetSpent
from mulligan.models.journal import ReplyJournal


@dataclass
class Meter:
    """A running total of the calls made for one purpose."""

    usage: Usage = field(default_factory=Usage)
    journal: ReplyJournal | None = None


class Account(Purse):
    """One job's purse, which each of its calls is checked against and charged to."""

    def charge(self, used: Usage, meter: Meter) -> None:
        self.usage += used
        meter.usage += used

    def charge_call(self, read: int, written: int, cost: float | None, meter: Meter) -> None:
        self.charge(Usage.of_call(read, written, cost), meter)

    def refuse_unpriced(self, model_name: str, model: str) -> None:
        """For a model whose price is unknown: only a job with no budget may call it."""
        if self.budget is not None:
            raise MulliganError(
                "this model's price is unknown, so a budget cannot be kept.",
                where=model_name,
                advice="Check the name, or give its input and output prices under "
                f"[prices.{dumps(model)}] in mulligan.toml.",
                code="unknown_price",
            )

    def check(self) -> None:
        if self.budget is None:
            return
        if self.usage.known_cost >= self.budget:
            raise BudgetSpent(f"the budget of {dollars(self.budget)} is spent")
        if self.usage.unpriced:
            raise BudgetSpent("a server did not report its tokens, so the budget cannot be kept")
