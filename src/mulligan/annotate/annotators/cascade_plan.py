"""What a cascade is expected to send on, cost and find."""

from mulligan.annotate.annotators.cascade_band import THRESHOLD, Tally
from mulligan.core.data import Data
from mulligan.core.wording import counted


class Quality(Data):
    precision: float | None
    recall: float
    f1: float

    @classmethod
    def of(cls, tally: Tally) -> "Quality":
        return cls(precision=tally.precision, recall=tally.recall, f1=tally.f1)

    def __str__(self) -> str:
        precision = "unknown" if self.precision is None else f"{self.precision:.0%}"
        return f"recall {self.recall:.0%}, precision {precision}, F1 {self.f1:.0%}"


class Plan(Data):
    cheap: str
    strong: str
    low: float
    high: float
    conversations: int
    """The reviewed conversations that both have scored."""
    present: int
    """Their labels that say a mode is present."""
    suspects: int
    """Those that were reviewed for looking suspect."""
    share: float
    """Of conversations, expected to go to the strong annotator."""
    cost: float | None
    """US dollars still to pay; `None` where a price is unknown."""
    expected: Quality
    cheap_alone: Quality
    strong_alone: Quality
    recall: float | None
    budget: float | None

    def lines(self) -> list[str]:
        upper = "up" if self.high > 1 else f"to under {self.high:g}"
        band = f"for scores from {self.low:g} {upper}" if self.low < self.high else "for nothing"
        cost = "cost unknown" if self.cost is None else f"${self.cost:,.4f} still to pay"
        lines = [
            f"{self.cheap} goes first, and {self.strong} is asked {band}.",
            f"Expected: {self.share:.0%} of conversations sent on, {cost}.",
            f"At a threshold of {THRESHOLD}, on {counted(self.conversations, 'conversation')} "
            f"with {counted(self.present, 'failure')}:",
            f"  the cascade, cross-validated: {self.expected}",
            f"  {self.cheap} alone: {self.cheap_alone}",
            f"  {self.strong} alone: {self.strong_alone}",
        ]
        if self.recall is not None and self.expected.recall < self.recall:
            within = " within the budget" * (self.budget is not None)
            lines.append(f"The target recall of {self.recall:.0%} is not expected{within}.")
        if self.budget is not None and self.cost is not None and self.cost > self.budget:
            lines.append(f"The budget of ${self.budget:g} is not expected to cover it all.")
        if self.suspects:
            lines.append(f"{self.suspects:,} were picked as suspects, so the corpus may differ.")
        return lines
