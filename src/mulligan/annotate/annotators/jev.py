"""TypeSafe's Jev as an annotator: one yes-or-no question for each failure mode."""

from typing import TYPE_CHECKING

from mulligan.annotate.annotator import Annotator, Setup
from mulligan.annotate.annotators.paid import ABOUT_THE_LOG, PaidAnnotator, described, key_of
from mulligan.core.findings import FailureMode
from mulligan.extras import require
from mulligan.models.spending import Meter

if TYPE_CHECKING:
    from mulligan.models.typesafe import Jev

_EDITION = "1"
"""To be raised when the questions change in meaning, which has every corpus scored again."""


async def start_jev(model_name: str, setup: Setup) -> Annotator:
    require("jev", "Jev")
    from mulligan.models.typesafe import open_jev

    return _JevAnnotator(
        model_name, await open_jev(model_name, setup.settings, setup.models), setup
    )


class _JevAnnotator(PaidAnnotator):
    def __init__(self, name: str, jev: "Jev", setup: Setup) -> None:
        super().__init__(name, f"{_EDITION} {jev.model}", setup)
        self._jev = jev
        self._questions = {key_of(id): _question(m) for id, m in setup.taxonomy.modes.items()}

    async def _ask(self, log: str, meter: Meter) -> dict[str, float]:
        return await self._jev.ask(log, self._questions, meter)


def _question(mode: FailureMode) -> dict[str, str]:
    question = "Does the failure mode described here occur at least once in the conversation?"
    return {"question": question, **described(mode), "note": ABOUT_THE_LOG}
