"""What a model's tokens cost: by the user's word, else by the table in genai-prices."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import genai_prices
from genai_prices.types import AbstractUsage, PriceCalculation

from mulligan.models.names import Target
from mulligan.settings import Settings


class Tariff:
    def __init__(self, target: Target, settings: Settings) -> None:
        prefix, prices = target.model_name.partition(":")[0], settings.prices
        self._own = prices.get(f"{prefix}:{target.model}") or prices.get(target.model)
        self._listed = None if self._own else _look_up(target)

    @property
    def known(self) -> bool:
        return bool(self._own or self._listed)

    def cost(self, usage: AbstractUsage) -> float | None:
        """In US dollars; `None` where the price is unknown."""
        if price := self._own:
            cached = getattr(usage, "cache_read_tokens", 0) or 0
            fresh = max(0, (getattr(usage, "input_tokens", 0) or 0) - cached)
            written = getattr(usage, "output_tokens", 0) or 0
            cached_price = price.input if price.cached_input is None else price.cached_input
            return (fresh * price.input + cached * cached_price + written * price.output) / 1e6
        if listed := self._listed:
            with suppress(ValueError):  # The server's counts contradict each other.
                prices = listed.model.get_prices(datetime.now(UTC))
                return float(prices.calc_price(usage)["total_price"])
        return None

    def estimate(self, input_tokens: int, output_tokens: int) -> float | None:
        """What one call of this size costs."""
        return self.cost(genai_prices.Usage(input_tokens=input_tokens, output_tokens=output_tokens))


def _look_up(target: Target) -> PriceCalculation | None:
    """A host that the table does not know is taken for a proxy to the API's own vendor."""
    sample = genai_prices.Usage(input_tokens=1, output_tokens=1)
    sellers: list[dict[str, Any]] = [
        {"provider_api_url": target.address},
        {"provider_id": target.vendor},
    ]
    for seller in sellers:
        with suppress(LookupError):
            found: PriceCalculation = genai_prices.calc_price(sample, target.model, **seller)
            # An entry without prices is not a free model.
            if found.total_price:
                return found
    return None
