"""Models for another process, whose calls are made by the one that has the keys and the budget."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from mulligan.core.conversation import Step
from mulligan.core.jsontext import as_text
from mulligan.core.tools import ToolDefinition
from mulligan.core.usage import Usage
from mulligan.models.errors import BudgetSpent, ModelFailure
from mulligan.models.model import Chat, Meter, Model, Reply, T, ToolCall
from mulligan.workers.outcome import raised, returned


@dataclass(frozen=True)
class _ChatStart:
    instructions: str
    tools: Sequence[ToolDefinition]
    history: Sequence[Step]


@dataclass(frozen=True)
class ReplyRequest:
    role: str
    after: _ChatStart | int
    """The number that came with the chat's last reply, once there has been one."""
    added: Sequence[tuple[ToolCall | None, str]]
    """Since then: the results of calls, and the person's messages."""


@dataclass(frozen=True)
class StructuredRequest:
    role: str
    schema: type[BaseModel]
    instructions: str
    prompt: str
    salt: str
    check: Callable[[Any], None] | None = field(compare=False)


Request = ReplyRequest | StructuredRequest
Relay = Callable[[Request], Awaitable[Any]]


class RelayedModel:
    """A `Model` whose `schema` and `check` must pickle; `meter` is not charged."""

    def __init__(self, name: str, role: str, relay: Relay) -> None:
        self.name, self._role, self._relay = name, role, relay

    def chat(
        self,
        instructions: str,
        tools: Sequence[ToolDefinition],
        *,
        meter: Meter,
        history: Sequence[Step] = (),
    ) -> Chat:
        return _RelayedChat(self._role, _ChatStart(instructions, tools, history), self._relay)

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
        request = StructuredRequest(self._role, schema, instructions, prompt, salt, check)
        answer: T = await self._relay(request)
        return answer


class _RelayedChat:
    def __init__(self, role: str, start: _ChatStart, relay: Relay) -> None:
        self._role, self._relay = role, relay
        self._after: _ChatStart | int = start
        self._added: list[tuple[ToolCall | None, str]] = []

    def add_message(self, text: str) -> None:
        self._added.append((None, text))

    def add_result(self, call: ToolCall, result: Any) -> None:
        self._added.append((call, as_text(result)))

    async def reply(self) -> Reply:
        request = ReplyRequest(self._role, self._after, self._added)
        answer: tuple[int, Reply] = await self._relay(request)
        (self._after, reply), self._added = answer, []
        return reply


class RelayedAnswers:
    """Makes one piece of work's calls, and keeps what came of them in case it must begin again."""

    def __init__(self, models: Mapping[str, Model]) -> None:
        """`models` are by role."""
        self._models, self._meters = models, {role: Meter() for role in models}
        self._kept: list[tuple[Request, bytes]] = []
        self._unclaimed: list[tuple[Request, bytes]] = []
        self._chats: list[Chat] = []

    @property
    def usage(self) -> dict[str, Usage]:
        """By role: all that was paid for, once, whether or not the last attempt had use for it."""
        return {role: m.usage for role, m in self._meters.items() if m.usage != Usage()}

    def begin_again(self) -> None:
        """Each kept answer will be given once more, to a request equal to its own."""
        self._unclaimed = list(self._kept)

    async def outcome(self, request: Request) -> bytes:
        for place, (earlier, _) in enumerate(self._unclaimed):
            if earlier == request:
                return self._unclaimed.pop(place)[1]
        try:
            outcome = returned(await self._call(request))
        except (ModelFailure, BudgetSpent) as failure:
            outcome = raised(failure)
        self._kept.append((request, outcome))
        return outcome

    async def _call(self, request: Request) -> Any:
        model, meter = self._models[request.role], self._meters[request.role]
        if isinstance(request, StructuredRequest):
            asked = request.schema, request.instructions, request.prompt
            return await model.structured(
                *asked, meter=meter, check=request.check, salt=request.salt
            )
        if isinstance(start := request.after, int):
            chat = copy(self._chats[start])  # A later attempt may go on from there another way.
        else:
            chat = model.chat(start.instructions, start.tools, meter=meter, history=start.history)
        for call, text in request.added:
            if call:
                chat.add_result(call, text)
            else:
                chat.add_message(text)
        reply = await chat.reply()
        self._chats.append(chat)
        return len(self._chats) - 1, reply
