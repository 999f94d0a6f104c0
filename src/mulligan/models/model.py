"""A model as the stages see it. Importing this loads no provider's code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pydantic import BaseModel

from mulligan.core.conversation import Step
from mulligan.core.tools import ToolDefinition
from mulligan.models.spending import Meter

if TYPE_CHECKING:
    from mulligan.models.cache import Cache
    from mulligan.models.requests.logprobs import YesOrNo
    from mulligan.models.transport.line import Line

__all__ = ["Chat", "Meter", "Model", "Reply", "ToolCall"]

T = TypeVar("T", bound=BaseModel)


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | str
    """An object; or the raw text, where the model wrote something else."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: list[ToolCall]


class Chat(Protocol):
    """A conversation that grows. Its replies are never cached."""

    def add_message(self, text: str) -> None:
        """Add the person's words."""

    def add_result(self, call: ToolCall, result: Any) -> None:
        """Answer a call. Each one needs its result before the next reply."""

    async def reply(self) -> Reply:
        """The model's next move. Raises `ModelFailure` or `BudgetSpent`."""


class Model:
    """Made by `Models.open`."""

    def __init__(self, line: "Line", cache: "Cache | None") -> None:
        from mulligan.models.requests.structured import Asker

        self.name = line.target.model_name
        self._line, self._cache = line, cache
        self._asker = Asker(line, cache)

    def chat(
        self,
        instructions: str,
        tools: Sequence[ToolDefinition],
        *,
        meter: Meter,
        history: Sequence[Step] = (),
    ) -> Chat:
        from mulligan.models.requests.chat import WireChat

        return WireChat(self._line, instructions, tools, meter, history)

    async def structured(
        self,
        schema: type[T],
        instructions: str,
        prompt: str,
        *,
        meter: Meter,
        check: Callable[[T], None] | None = None,
        salt: str = "",
    ) -> T:
        """An answer that fits `schema` and passes `check`, or `ModelFailure`.

        `check` raises `ValueError` with words for the model, which then tries again. Requests that
        differ only in `salt` do not share a cached answer.
        """
        return await self._asker.ask(schema, instructions, prompt, meter, check, salt)

    def yes_or_no(self, instructions: str, keys: Sequence[str]) -> "YesOrNo":
        """Questions to be answered by log probabilities; `MulliganError` where there are none."""
        from mulligan.models.requests.logprobs import YesOrNo

        return YesOrNo(self._line, self._cache, instructions, keys)

    def estimate(self, input_tokens: int, output_tokens: int) -> float | None:
        """What one call of this size costs in US dollars; `None` where the price is unknown."""
        return self._line.tariff.estimate(input_tokens, output_tokens)
