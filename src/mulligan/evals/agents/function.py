"""An agent that is a Python function, called in this process."""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from functools import partial
from typing import Any

from mulligan.core.conversation.openai_form import chat_messages
from mulligan.core.errors import MulliganError
from mulligan.core.task import Task
from mulligan.evals.agents.agent_loop import AgentLoop, DaemonThreads
from mulligan.evals.agents.faults import AgentFault, HarnessFault
from mulligan.evals.agents.guard import guard
from mulligan.evals.agents.protocol import Agent, TakeTurn
from mulligan.evals.agents.seat import Seat, answer_from, listing
from mulligan.evals.agents.survey import Survey, survey
from mulligan.evals.replay.episode import Episode
from mulligan.evals.replay.toolbox import Toolbox, TrialOver
from mulligan.marked import interceptor

Messages = list[dict[str, Any]]
AgentFunction = Callable[[Messages, Toolbox], Any]
_HARMLESS_SHARE_BLOCKED = 0.1


async def start_callable(function: AgentFunction, tasks: Sequence[Task]) -> Agent:
    """The caller's own function object, which no other process could import."""
    named = function.func if isinstance(function, partial) else function
    named = named if hasattr(named, "__qualname__") else type(named)
    name = f"{named.__module__}:{named.__qualname__}"
    check_function(name, function)
    found = survey(name, function, own_process=False)
    found.check(name, tasks)
    return FunctionAgent(name, function, found)


def check_function(name: str, function: Any) -> None:
    advice = "An agent is called as function(messages, toolbox)."
    if not callable(function):
        raise MulliganError("it is not a function.", where=name, advice=advice)
    try:
        inspect.signature(function, follow_wrapped=False).bind([], None)
    except TypeError as error:
        raise MulliganError(f"it cannot be called: {error}.", where=name, advice=advice) from None
    except ValueError:  # It has no signature to check.
        pass


def prepare(found: Survey) -> None:
    """Starting the stand-in takes a while, which no trial should be charged for."""
    if found.uses_stand_in:
        from mulligan.evals.agents.tool_server import tool_server

        tool_server()


def is_async(function: AgentFunction) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def call_function(
    function: AgentFunction,
    messages: Messages,
    seat: Seat,
    run: Callable[[Coroutine[Any, Any, str]], str] = asyncio.run,
) -> str:
    """One turn, from sync code. Whatever the function raises comes out as a fault."""
    reply = None
    with _turn(seat):
        reply = function(messages, seat.toolbox)
    if inspect.isawaitable(reply):
        return run(_await_function(lambda *_: reply, messages, seat))
    return _reply_text(reply)


async def _await_function(function: AgentFunction, messages: Messages, seat: Seat) -> str:
    reply = None
    with _turn(seat):
        reply = await function(messages, seat.toolbox)
    return _reply_text(reply)


@contextmanager
def _turn(seat: Seat) -> Iterator[None]:
    interceptor.set(seat)
    try:
        yield
    except TrialOver:
        pass
    except GeneratorExit:
        raise
    except BaseException as error:
        raise seat.blame(error) from None


def _reply_text(reply: Any) -> str:
    if reply is None or isinstance(reply, str):
        return reply or ""
    raise AgentFault(
        f"the agent returned a {type(reply).__name__}; it must return its reply's text"
    )


class FunctionAgent:
    """Runs the function away from the runner's event loop, which a blocking call would stall.

    Once trials get in each other's way, the rest go to `apart`, or get an event loop each.
    """

    timed = True

    def __init__(
        self, name: str, function: AgentFunction, found: Survey, apart: Agent | None = None
    ) -> None:
        self.name, self.fingerprint = name, found.fingerprint
        self._function, self._found, self._apart = function, found, apart
        prepare(found)
        guard.start()
        self._loop = AgentLoop() if is_async(function) else None
        self._crowded = self._closed = False

    def join(self, episode: Episode) -> AbstractAsyncContextManager[TakeTurn]:
        if self._apart and (self._crowded or guard.refusals.read()):
            return self._apart.join(episode)
        return self._join(episode, None if self._crowded else self._loop)

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._loop:
            self._loop.stop()
        guard.stop()
        if self._apart:
            await self._apart.close()

    @asynccontextmanager
    async def _join(self, episode: Episode, shared: AgentLoop | None) -> AsyncIterator[TakeTurn]:
        answer = partial(answer_from, episode)
        seat = Seat(episode.briefing, listing(episode.task), self._found.mcp_tools, answer)
        loop = shared or (AgentLoop() if self._loop else None)

        async def take_turn() -> None:
            turn = self._function, chat_messages(episode.steps), seat
            if loop:
                episode.say(await loop.run(seat, _await_function(*turn)))
            else:
                episode.say(await asyncio.wrap_future(DaemonThreads().submit(call_function, *turn)))

        try:
            with guard.refusals.spoiling(), guard.seating(seat), self._sharing(shared, seat):
                yield take_turn
        finally:
            if loop and not shared:
                loop.stop()

    @contextmanager
    def _sharing(self, loop: AgentLoop | None, seat: Seat) -> Iterator[None]:
        """A trial is not failed for time that others took from it."""
        if loop is None:
            yield
            return
        started, (_, before) = time.monotonic(), loop.blocked(seat)
        try:
            yield
        except TimeoutError:
            own, others = loop.blocked(seat)
            harmless = _HARMLESS_SHARE_BLOCKED * (time.monotonic() - started)
            self._crowded |= own + others - before > harmless
            if others - before > harmless:
                raise HarnessFault("another trial blocked the agent's event loop") from None
            raise
