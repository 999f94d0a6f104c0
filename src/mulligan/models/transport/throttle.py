"""How many requests one server gets at once."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_GAIN = 0.25


class Throttle:
    """No limit until the server asks for less. Then it halves, and grows with each success."""

    def __init__(self) -> None:
        self.limit = math.inf
        self._active = 0
        self._round = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        """Wait for a turn. The value is for `slow_down`."""
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield self._round
        finally:
            if turn.done() and not turn.cancelled():
                self._active -= 1
                self._admit()

    def slow_down(self, sent_in_round: int) -> None:
        """Requests that were already on their way at the last cut do not cut again."""
        if sent_in_round == self._round:
            self._round += 1
            self.limit = max(1, min(self.limit, self._active) / 2)

    def speed_up(self) -> None:
        self.limit += _GAIN

    def _admit(self) -> None:
        while self._waiting and self._active + 1 <= self.limit:
            if not (turn := self._waiting.popleft()).done():
                self._active += 1
                turn.set_result(None)
