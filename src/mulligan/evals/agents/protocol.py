"""What the runner needs of an agent, and what an agent is given of its tools."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from mulligan.evals.replay.episode import Episode

Answer = tuple[Any, bool]
"""A call's result, and whether it is an error."""
Listing = list[dict[str, Any]]
TakeTurn = Callable[[], Awaitable[None]]
"""Answers the person's latest message, by `Episode.call` and `Episode.say`.

It raises `AgentFault` or `HarnessFault`, and can be cancelled.
"""


class Agent(Protocol):
    name: str
    fingerprint: str
    """Changes when the agent does, so that a resumed run never mixes two."""
    timed: bool
    """Whether the time limit applies to its turns."""

    def join(self, episode: Episode) -> AbstractAsyncContextManager[TakeTurn]:
        """Take part in one trial."""
        ...

    async def close(self) -> None: ...
