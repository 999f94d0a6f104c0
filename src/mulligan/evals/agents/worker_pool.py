"""`module:function`: a sync function in worker processes, one for each trial in progress."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, loads
from mulligan.core.openai_form import chat_messages
from mulligan.evals.agents.function import FunctionAgent
from mulligan.evals.agents.protocol import Agent, TakeTurn
from mulligan.evals.episode import Episode
from mulligan.evals.faults import AgentFault, HarnessFault
from mulligan.plugins import load_plugin

_IMPORT_SECONDS = 300
_LONGEST_LINE = 2**28


async def start_function(reference: str) -> Agent:
    """An async function then runs in this process, where hundreds of trials can share it."""
    worker = await _Worker.start(reference)
    if not worker.is_async:
        return WorkerPool(reference, worker)
    await worker.stop()
    return FunctionAgent(reference, load_plugin(reference))


class WorkerPool:
    def __init__(self, reference: str, first: "_Worker") -> None:
        self.name = reference
        self._idle = [first]

    @asynccontextmanager
    async def join(self, episode: Episode) -> AsyncIterator[TakeTurn]:
        try:
            worker = self._idle.pop() if self._idle else await _Worker.start(self.name)
        except (MulliganError, OSError) as error:
            raise HarnessFault(f"no worker could be started: {error}") from error
        try:
            worker.send({"briefing": episode.briefing})
            yield lambda: worker.take_turn(episode)
        finally:
            if worker.busy:
                await worker.stop()
            else:
                self._idle.append(worker)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().stop()


class _Worker:
    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._in, self._out = process, process.stdin, process.stdout
        self.is_async = False
        self.busy = False

    @classmethod
    async def start(cls, reference: str) -> "_Worker":
        # -P: a file of the user's named like a standard module must not break the worker itself.
        command = (sys.executable, "-P", "-m", "mulligan.evals.agents.worker", reference)
        worker = cls(
            await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=_LONGEST_LINE
            )
        )
        try:
            hello = await asyncio.wait_for(worker._receive(), _IMPORT_SECONDS)
        except (AgentFault, TimeoutError) as error:
            hello = {"refused": f"{reference}: its import never finished. {error}"}
        if "refused" in hello:
            await worker.stop()
            raise MulliganError(hello["refused"])
        worker.is_async = hello["is_async"]
        return worker

    def send(self, message: Any) -> None:
        self._in.write(dumps(message).encode() + b"\n")

    async def take_turn(self, episode: Episode) -> None:
        self.busy = True
        self.send({"messages": chat_messages(episode.steps)})
        while "call" in (message := await self._receive()):
            self.send(episode.call(message["call"], message["arguments"]))
        self.busy = False
        if "fault" in message:
            raise (AgentFault if message["agents"] else HarnessFault)(message["fault"])
        episode.say(message["reply"])

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        self._in.close()
        await self._process.wait()

    async def _receive(self) -> Any:
        line = await self._out.readline()
        if not line.endswith(b"\n"):
            raise AgentFault(f"the agent's process ended with status {await self._process.wait()}")
        return loads(line)
