"""An agent that is a Python function, on threads and an event loop apart from the runner's."""

import asyncio
import inspect
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any

from mulligan.core.conversation.transcript import chat_messages
from mulligan.core.errors import MulliganError
from mulligan.core.task import Task
from mulligan.evals.agents.faults import AgentFault, HarnessFault
from mulligan.evals.agents.guard import guard
from mulligan.evals.agents.protocol import Agent, TakeTurn
from mulligan.evals.agents.seat import Seat
from mulligan.evals.agents.survey import Survey, survey
from mulligan.evals.replay.episode import Episode
from mulligan.evals.replay.toolbox import Toolbox, TrialOver
from mulligan.marked import interceptor

_BLOCKING_SECONDS = 0.05
_owner: ContextVar[Seat] = ContextVar("mulligan_loop_owner")


class DaemonThreads(ThreadPoolExecutor):
    """A thread for each job, so that a hung one holds up neither other jobs nor Python's exit."""

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
        return future


class AgentLoop:
    """Shared by trials, since an agent's clients are bound to a loop. It times who blocks it."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(DaemonThreads())
        self._blocked = 0.0
        self._running: tuple[Seat | None, float] | None = None
        self._stopped = False
        schedule = self._loop.call_soon

        def call_soon(step: Any, *args: Any, context: Context | None = None) -> asyncio.Handle:
            return schedule(self._timed, step, *args, context=context)

        setattr(self._loop, "call_soon", call_soon)  # noqa: B010  Every step of a task comes by it.
        threading.Thread(target=self._serve, daemon=True).start()

    async def run(self, seat: Seat, turn: Coroutine[Any, Any, str]) -> str:
        context = Context()
        context.run(_owner.set, seat)
        started = context.run(asyncio.run_coroutine_threadsafe, turn, self._loop)
        return await asyncio.wrap_future(started)

    def blocked(self, seat: Seat) -> tuple[float, float]:
        """The seconds for which the loop has been blocked so far: by `seat`, and by others."""
        holder, since = self._running or (None, time.monotonic())
        ongoing = time.monotonic() - since
        own = seat.held_loop + (ongoing if holder is seat else 0)
        return own, self._blocked + ongoing - own

    def stop(self) -> None:
        self._stopped = True
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _timed(self, step: Callable[..., Any], *args: Any) -> None:
        self._running = seat, since = _owner.get(None), time.monotonic()
        try:
            step(*args)
        finally:
            self._running = None
            if (seconds := time.monotonic() - since) > _BLOCKING_SECONDS:
                self._blocked += seconds
                if seat:
                    seat.held_loop += seconds

    def _serve(self) -> None:
        while not self._stopped:
            with suppress(SystemExit, KeyboardInterrupt):  # Raised in one trial's task.
                self._loop.run_forever()
        # One more pass, to close the turns that were given up before the loop could begin them.
        for task in asyncio.all_tasks(self._loop):
            task.cancel()
        self._loop.stop()
        with suppress(SystemExit, KeyboardInterrupt):
            self._loop.run_forever()
        self._loop.close()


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


class FunctionAgent(Agent):
    """Runs the function away from the runner's event loop, which a blocking call would stall.

    Once trials get in each other's way, the rest go to `apart`, or get an event loop each.
    """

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
        seat = Seat(episode.briefing, episode.listing, self._found.mcp_tools, episode.call)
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
