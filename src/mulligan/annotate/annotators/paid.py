"""What the paid annotators share: one request a conversation, and no score from a failure."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from mulligan.annotate.annotator import Setup
from mulligan.annotate.annotators.showing import Logs, key_of
from mulligan.core.conversation import Conversation
from mulligan.core.scores import Scored
from mulligan.models.errors import ContextTooLong, ModelFailure
from mulligan.models.spending import Meter


class PaidAnnotator(ABC):
    batch = 1

    def __init__(self, name: str, edition: str, setup: Setup) -> None:
        self.name, self.edition = name, edition
        self._ids = {key_of(id): id for id in sorted(setup.taxonomy.modes)}
        self._logs = Logs(setup)

    @abstractmethod
    async def _ask(self, log: str, meter: Meter) -> dict[str, float]:
        """A probability under every mode's key, or `ModelFailure`."""

    async def score(self, conversations: Sequence[Conversation]) -> list[Scored]:
        return [await self._score(conversation) for conversation in conversations]

    async def _score(self, conversation: Conversation) -> Scored:
        id, meter = conversation.id, Meter()
        try:
            answer = await self._ask(self._logs.whole(conversation), meter)
        except ContextTooLong:
            # The server's words count tokens, so no two reasons would be counted together.
            return Scored(conversation=id, unscored=f"too long for {self.name}", usage=meter.usage)
        except ModelFailure as failure:
            return Scored(conversation=id, unscored=str(failure), retry=True, usage=meter.usage)
        scores = {mode: answer[key] for key, mode in self._ids.items()}
        return Scored(conversation=id, scores=scores, usage=meter.usage)
