"""An agent that is a Python function, called in this process."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any

from mulligan.core.openai_form import chat_messages
from mulligan.evals.agents.protocol import TakeTurn
from mulligan.evals.episode import Episode
from mulligan.evals.faults import AgentFault, HarnessFault, blame
from mulligan.evals.toolbox import Toolbox, TrialOver

AgentFunction = Callable[[list[dict[str, Any]], Toolbox], Any]
_STUCK_AFTER_SECONDS = 1.0


def is_async(function: AgentFunction) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def reply_text(reply: Any) -> str:
    if reply is None or isinstance(reply, str):
        return reply or ""
    raise AgentFault(
        f"the agent returned a {type(reply).__name__}; it must return its reply's text"
    )


def call_function(function: AgentFunction, messages: list[dict[str, Any]], toolbox: Toolbox) -> str:
    """One turn of a sync function. Whatever it raises comes out as a fault."""
    try:
        reply = function(messages, toolbox)
        reply = asyncio.run(reply) if inspect.iscoroutine(reply) else reply
    except TrialOver:
        return ""
    except BaseException as error:
        raise blame(error) from error
    return reply_text(reply)


class FunctionAgent:
    """Runs the function away from the runner's event loop, which a blocking call would stall."""

    def __init__(self, name: str, function: AgentFunction) -> None:
        self.name = name
        self._function = function
        self._loop = _AgentLoop() if is_async(function) else None

    @asynccontextmanager
    async def join(self, episode: Episode) -> AsyncIterator[TakeTurn]:
        toolbox = Toolbox(episode.briefing, episode.call)

        async def take_turn() -> None:
            messages = chat_messages(episode.steps)
            if self._loop is None:
                reply = await _in_thread(lambda: call_function(self._function, messages, toolbox))
            else:
                self._loop = _AgentLoop() if self._loop.abandoned else self._loop
                reply = await self._loop.run(self._function, messages, toolbox)
            episode.say(reply)

        yield take_turn

    async def close(self) -> None:
        if self._loop:
            self._loop.stop()


async def _in_thread(work: Callable[[], str]) -> str:
    """Like `asyncio.to_thread`, in a daemon thread: a hung one must not keep the process alive."""
    future: Future[str] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as fault:
                future.set_exception(fault)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


class _AgentLoop:
    """One event loop for all of an async agent's trials, since its clients are bound to a loop."""

    def __init__(self) -> None:
        self.abandoned = False
        self._loop = asyncio.new_event_loop()
        self._toolboxes: dict[asyncio.Task[Any] | None, Toolbox] = {}
        threading.Thread(target=self._serve, daemon=True).start()

    async def run(self, function: AgentFunction, messages: list[Any], toolbox: Toolbox) -> str:
        turn = asyncio.run_coroutine_threadsafe(self._turn(function, messages, toolbox), self._loop)
        try:
            return await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if await self._is_held_by_another(toolbox):
                raise HarnessFault("another trial blocked the agent's event loop") from None
            raise

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    async def _turn(self, function: AgentFunction, messages: list[Any], toolbox: Toolbox) -> str:
        self._toolboxes[asyncio.current_task()] = toolbox
        try:
            reply = await function(messages, toolbox)
        except TrialOver:
            return ""
        except BaseException as error:
            raise blame(error) from error
        finally:
            del self._toolboxes[asyncio.current_task()]
        return reply_text(reply)

    async def _is_held_by_another(self, toolbox: Toolbox) -> bool:
        """After a timeout: leave a loop that a blocking call holds, and tell whose call it is."""
        ping = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop))
        answered, _ = await asyncio.wait([ping], timeout=_STUCK_AFTER_SECONDS)
        if answered:
            return False
        self.abandoned = True
        holder = self._toolboxes.get(asyncio.current_task(self._loop), toolbox)
        return holder is not toolbox
