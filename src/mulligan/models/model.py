"""A model as the stages see it. Importing this loads no provider's code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel

from mulligan.core.conversation import Step
from mulligan.core.tools import ToolDefinition
from mulligan.models.spending import Meter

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


class Model(Protocol):
    """What a trial, a review or a draft needs of a model, wherever its calls are made."""

    name: str

    def chat(
        self,
        instructions: str,
        tools: Sequence[ToolDefinition],
        *,
        meter: Meter,
        history: Sequence[Step] = (),
    ) -> Chat: ...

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
