"""An outpost: a job's own process beside a Dask worker, for work that keeps state.

A Dask worker lives for weeks, and would go on running the user's code as it first imported it. An
outpost imports afresh, may crash without harm to other jobs, and ends with its job or its worker.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from itertools import count
from typing import IO, Any

from mulligan.workers.outcome import raised, returned, take_streams

Handler = Callable[[Any], Awaitable[Any]]
Opening = Callable[[], AbstractAsyncContextManager[Handler]]
"""An outpost's first request. It gives what handles all the others."""

LEASE_SECONDS = 120
"""An outpost that hears nothing for this long takes its caller for dead."""
_CLOSING_SECONDS = 10
_kept: dict[str, "_Process"] = {}


async def begin(name: str, opening: bytes) -> bytes | None:
    """This, `ask` and `end` run on the Dask worker's event loop."""
    _kept[name] = _Process(name)
    return await ask(name, opening)


async def ask(name: str, request: bytes) -> bytes | None:
    """The outcome, or `None` if the outpost is gone. An empty request only renews the lease."""
    if process := _kept.get(name):
        return await asyncio.wrap_future(await asyncio.to_thread(process.send, request))
    return None


async def end(name: str) -> None:
    if process := _kept.get(name):
        await asyncio.to_thread(process.close)


class _Process:
    def __init__(self, name: str) -> None:
        # -P: a file of the user's named like a standard module must not break the outpost itself.
        command = (sys.executable, "-P", "-m", "mulligan.workers.outpost")
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self._in, self._out = self._process.stdin, self._process.stdout
        self._name, self._numbers, self._lock = name, count(), threading.Lock()
        self._waiting: dict[int, Future[bytes | None]] = {}
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, request: bytes) -> Future[bytes | None]:
        outcome: Future[bytes | None] = Future()
        with self._lock:
            self._waiting[number := next(self._numbers)] = outcome
            try:
                _write(self._in, number, request)
            except (OSError, ValueError):
                self._settle(number, None)
        return outcome

    def close(self) -> None:
        with self._lock, suppress(OSError):
            self._in.close()

    def _listen(self) -> None:
        with self._out, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._settle(*pickle.load(self._out))
        self.close()
        for number in list(self._waiting):
            self._settle(number, None)
        self._process.wait()
        _kept.pop(self._name, None)

    def _settle(self, number: int, outcome: bytes | None) -> None:
        with suppress(KeyError, InvalidStateError):  # Nobody waits for it any longer.
            self._waiting.pop(number).set_result(outcome)


def _write(stream: IO[bytes], number: int, body: bytes) -> None:
    stream.write(pickle.dumps((number, body)))
    stream.flush()


async def _serve(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[tuple[int, bytes] | None] = asyncio.Queue()
    handle: Handler | None = None

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                loop.call_soon_threadsafe(inbox.put_nowait, pickle.load(incoming))
        loop.call_soon_threadsafe(inbox.put_nowait, None)
        time.sleep(_CLOSING_SECONDS)
        os._exit(1)

    async def answer(number: int, request: bytes) -> None:
        nonlocal handle
        outcome = returned(None)
        try:
            if request and handle:
                outcome = returned(await handle(pickle.loads(request)))
            elif request:
                handle = await stack.enter_async_context(pickle.loads(request)())
        except Exception as error:
            outcome = raised(error)
        with suppress(OSError):
            _write(outgoing, number, outcome)

    threading.Thread(target=listen, daemon=True).start()
    answering: set[asyncio.Task[None]] = set()
    async with AsyncExitStack() as stack:
        with suppress(TimeoutError):
            while message := await asyncio.wait_for(inbox.get(), LEASE_SECONDS):
                answering.add(task := asyncio.create_task(answer(*message)))
                task.add_done_callback(answering.discard)
    os._exit(0)  # The user's code may have left threads that would be waited for.


if __name__ == "__main__":
    asyncio.run(_serve(*take_streams()))
