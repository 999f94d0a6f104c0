"""`module:function`: a sync function in worker processes, one for each trial in progress."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from mulligan.core.conversation.transcript import chat_messages
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, load_own
from mulligan.core.task import Task
from mulligan.evals.agents.faults import AgentFault, HarnessFault
from mulligan.evals.agents.function import FunctionAgent
from mulligan.evals.agents.guard import Refusals, guard
from mulligan.evals.agents.protocol import Agent, TakeTurn
from mulligan.evals.agents.survey import Survey
from mulligan.evals.replay.episode import Episode
from mulligan.marked import UNDER_RUN
from mulligan.plugins import load_plugin

_IMPORT_SECONDS = 300
_LONGEST_LINE = 2**28
_KILLED_FROM_OUTSIDE = (-9, -15)  # As when the machine runs out of memory.


async def start_function(import_path: str, tasks: Sequence[Task]) -> Agent:
    """An async function then runs in this process, where hundreds of trials can share it."""
    worker = await _Worker.start(import_path)
    found, pool = worker.found, WorkerPool(import_path, worker)
    try:
        found.check(import_path, tasks)
    except MulliganError:
        await pool.close()
        raise
    if not worker.is_async:
        return pool
    await pool.close()
    guard.start()
    try:
        return FunctionAgent(import_path, load_plugin(import_path), found, apart=pool)
    finally:
        guard.stop()


class WorkerPool(Agent):
    def __init__(self, import_path: str, first: "_Worker") -> None:
        self.name = import_path
        self.fingerprint = first.found.fingerprint
        self._idle = [first]

    @asynccontextmanager
    async def join(self, episode: Episode) -> AsyncIterator[TakeTurn]:
        worker = await self._free_worker()
        try:
            with worker.refusals.spoiling():
                worker.send({"briefing": episode.briefing, "tools": episode.listing})
                yield lambda: worker.take_turn(episode)
        finally:
            # After a refusal, a thread of an earlier trial may be at large in it.
            if worker.busy or worker.refusals.read():
                await worker.stop()
            else:
                worker.send({"over": True})
                self._idle.append(worker)

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        await asyncio.gather(*(worker.stop() for worker in idle))

    async def _free_worker(self) -> "_Worker":
        while self._idle:
            if (worker := self._idle.pop()).alive:
                return worker
            await worker.stop()
        try:
            worker = await _Worker.start(self.name)
        except (MulliganError, OSError) as error:
            raise HarnessFault(f"no worker could be started: {error}") from error
        if worker.found.fingerprint != self.fingerprint:
            await worker.stop()
            raise HarnessFault("the agent's source files changed during the run")
        return worker


class _Worker:
    found: Survey
    is_async: bool

    def __init__(self, process: Process, refusals: Refusals, lifeline: int) -> None:
        assert process.stdin and process.stdout
        self._process, self._in, self._out = process, process.stdin, process.stdout
        self._lifeline = lifeline
        self.refusals = refusals
        self.busy = False

    @classmethod
    async def start(cls, import_path: str) -> "_Worker":
        worker = await cls._spawn(import_path)
        try:
            try:
                hello = await asyncio.wait_for(worker._receive(), _IMPORT_SECONDS)
            except (AgentFault, HarnessFault, TimeoutError) as error:
                hello = {"refused": f"{import_path}: its import never finished. {error}"}
            if "refused" in hello:
                raise MulliganError(hello["refused"])
        except BaseException:
            await worker.stop()
            raise
        worker.is_async, worker.found = hello["is_async"], Survey(**hello["survey"])
        return worker

    @classmethod
    async def _spawn(cls, import_path: str) -> "_Worker":
        refusals, (theirs, ours) = Refusals(), os.pipe()
        passed = [theirs] if sys.platform == "linux" else []
        # -P: a file of the user's named like a standard module must not break the worker itself.
        command = (sys.executable, "-P", "-m", "mulligan.evals.agents.worker", import_path)
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                *map(str, passed),
                stdin=PIPE,
                stdout=PIPE,
                limit=_LONGEST_LINE,
                env=os.environ | {UNDER_RUN: str(refusals.path)},
                pass_fds=passed,
                start_new_session=True,  # So that its children can be stopped with it.
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        return cls(process, refusals, ours)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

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
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            elif self.alive:
                os.killpg(self._process.pid, signal.SIGKILL)
        os.close(self._lifeline)
        self.refusals.discard()
        self._in.close()
        await self._process.wait()

    async def _receive(self) -> Any:
        line = await self._out.readline()
        if not line.endswith(b"\n"):
            status = await self._process.wait()
            fault = HarnessFault if status in _KILLED_FROM_OUTSIDE else AgentFault
            raise fault(f"the agent's process ended with status {status}")
        return load_own(line)
