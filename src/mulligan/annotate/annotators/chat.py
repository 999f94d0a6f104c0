"""A chat model as an annotator: all failure modes in one call."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import ConfigDict, Field, create_model

from mulligan.annotate.annotator import Annotator, Setup
from mulligan.annotate.annotators.paid import ABOUT_THE_LOG, PaidAnnotator, described, key_of
from mulligan.core.conversation.transcript import quoted
from mulligan.core.findings import Taxonomy
from mulligan.models.model import Meter

if TYPE_CHECKING:
    from mulligan.models.requests.connected import ConnectedModel

LOGPROBS = "+logprobs"

_EDITION = "1"
"""To be raised when the prompts change in meaning, which has every corpus scored again."""
_STATE = (
    "For each failure mode, give the probability from 0 to 1 that it occurs at least once in the "
    "conversation. Of all the times that you say 0.3, about 3 in 10 should be true."
)
_DECIDE = "For each failure mode, say whether it occurs at least once in the conversation."
_Probability = Annotated[float, Field(ge=0, le=1, strict=True)]


async def start_chat(model_name: str, setup: Setup) -> Annotator:
    model = await setup.models.open(model_name.removesuffix(LOGPROBS), cache=True)
    kind = _LogProbabilities if model_name.endswith(LOGPROBS) else _StatedProbabilities
    return kind(model_name, model, setup)


class _StatedProbabilities(PaidAnnotator):
    def __init__(self, name: str, model: "ConnectedModel", setup: Setup) -> None:
        super().__init__(name, _EDITION, setup)
        self._model, self._instructions = model, _instructions(setup.taxonomy, _STATE)
        fields: dict[str, Any] = dict.fromkeys(self._ids, _Probability)
        self._answer = create_model("Scores", __config__=ConfigDict(extra="forbid"), **fields)

    async def _ask(self, log: str, meter: Meter) -> dict[str, float]:
        return dict(
            await self._model.structured(self._answer, self._instructions, log, meter=meter)
        )


class _LogProbabilities(PaidAnnotator):
    def __init__(self, name: str, model: "ConnectedModel", setup: Setup) -> None:
        super().__init__(name, _EDITION, setup)
        self._questions = model.yes_or_no(_instructions(setup.taxonomy, _DECIDE), list(self._ids))

    async def _ask(self, log: str, meter: Meter) -> dict[str, float]:
        return await self._questions.ask(log, meter)


def _instructions(taxonomy: Taxonomy, task: str) -> str:
    """The same for every conversation, so that a provider can cache it."""
    modes = "\n".join(
        quoted({"key": key_of(id)} | described(mode)) for id, mode in sorted(taxonomy.modes.items())
    )
    return (
        f"You check a log for known failure modes. {ABOUT_THE_LOG}\n\n"
        f"<failure_modes>\n{modes}\n</failure_modes>\n\n"
        f"{task} Judge each on its own: several may occur, or none."
    )
