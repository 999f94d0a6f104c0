"""The process in which a sync agent runs, so that a hung one can be stopped.

It speaks JSON Lines with the runner over its standard streams. The task stays with the runner.
"""

import asyncio
import os
import queue
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import ExitStack
from contextvars import Context
from typing import Any

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, load_own, well_formed
from mulligan.evals.agents.faults import AgentFault, HarnessFault
from mulligan.evals.agents.function import call_function, check_function, is_async, prepare
from mulligan.evals.agents.guard import guard
from mulligan.evals.agents.seat import Seat
from mulligan.evals.agents.survey import Survey, survey
from mulligan.evals.replay.toolbox import Answer, TrialOver
from mulligan.marked import MarkedCall, refuse_in_child
from mulligan.plugins import load_plugin
from mulligan.workers.outcome import take_streams


class _Runner:
    """The line to the runner."""

    def __init__(self) -> None:
        incoming, self._out = take_streams()
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._process = os.getpid()
        self._lock = threading.Lock()
        self.turn: Seat | None = None
        """The seat of the turn in progress."""

        def listen() -> None:
            for line in incoming:
                self._lines.put(line)
            # The runner is gone, so a hung agent and its children must not stay behind.
            if sys.platform != "win32" and os.getpgrp() == os.getpid():
                os.killpg(0, signal.SIGKILL)
            os._exit(0)

        threading.Thread(target=listen, daemon=True).start()

    def send(self, **message: Any) -> None:
        self._out.write(dumps(message).encode() + b"\n")
        self._out.flush()

    def receive(self) -> Any:
        return load_own(self._lines.get())

    def seat(self, request: dict[str, Any], found: Survey) -> Seat:
        def call(name: str, arguments: Any) -> Answer:
            if os.getpid() != self._process:  # A fork would talk over its parent.
                refuse_in_child(MarkedCall(name, None, {}))
            with self._lock:
                if self.turn is not seat:  # A thread that outlived its turn.
                    raise TrialOver
                self.send(call=name, arguments=arguments)
                result, error = self.receive()
                return result, error

        seat = Seat(request["briefing"], request["tools"], found.mcp_tools, call)
        return seat

    def end_turn(self, **message: Any) -> None:
        with self._lock:
            self.turn = None
            self.send(**message)


def main(import_path: str, lifeline: str | None = None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the runner's to handle.
    if lifeline:
        _die_with_runner(int(lifeline))
    runner = _Runner()
    guard.start(in_worker=True)
    try:
        function = load_plugin(import_path)
        check_function(import_path, function)
        found = survey(import_path, function, own_process=True)
    except MulliganError as error:
        runner.send(refused=well_formed(str(error)))
        return
    prepare(found)
    runner.send(is_async=is_async(function), survey=found)
    from_import = threading.enumerate()
    loop = asyncio.Runner()  # One for all trials, since the agent's clients are bound to it.

    def run(turn: Coroutine[Any, Any, str]) -> str:
        return loop.run(turn, context=Context())

    with ExitStack() as trial:
        while True:
            request = runner.receive()
            if "briefing" in request:
                seat = runner.seat(request, found)
                trial.enter_context(guard.seating(seat, shared=from_import))
            elif "messages" in request:
                runner.turn = seat
                try:
                    reply = call_function(function, request["messages"], seat, run)
                except (AgentFault, HarnessFault) as fault:
                    agents = isinstance(fault, AgentFault)
                    runner.end_turn(fault=well_formed(str(fault)), agents=agents)
                else:
                    runner.end_turn(reply=well_formed(reply))
            else:
                trial.close()


def _die_with_runner(lifeline: int) -> None:
    """Linux ends this process group when the pipe closes, though C code holds the interpreter."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


if __name__ == "__main__":
    main(*sys.argv[1:])
