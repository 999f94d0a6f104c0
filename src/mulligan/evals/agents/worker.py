"""The process in which a sync agent runs, so that a hung one can be stopped.

It speaks JSON Lines with the runner over its standard streams. The task stays with the runner.
"""

import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, loads, well_formed
from mulligan.evals.agents.function import call_function, is_async
from mulligan.evals.faults import AgentFault, HarnessFault
from mulligan.evals.toolbox import Toolbox, TrialOver
from mulligan.plugins import load_plugin


class _Runner:
    """The line to the runner. The agent's own prints go to stderr, and its input is empty."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        incoming = os.fdopen(os.dup(0), "rb")
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        sys.stdout = sys.stderr
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self.turn: Toolbox | None = None
        """The toolbox of the turn in progress."""

        def listen() -> None:
            for line in incoming:
                self._lines.put(line)
            os._exit(0)  # The runner is gone, so a hung agent must not stay behind.

        threading.Thread(target=listen, daemon=True).start()

    def send(self, **message: Any) -> None:
        self._out.write(dumps(message).encode() + b"\n")
        self._out.flush()

    def receive(self) -> Any:
        return loads(self._lines.get())

    def caller(self, owner: Callable[[], Toolbox]) -> Callable[[str, Any], Any]:
        def call(name: str, arguments: Any) -> Any:
            with self._lock:
                if self.turn is not owner():  # A thread that outlived its turn.
                    raise TrialOver
                self.send(call=name, arguments=arguments)
                return self.receive()

        return call

    def end_turn(self, **message: Any) -> None:
        with self._lock:
            self.turn = None
            self.send(**message)


def main(reference: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the runner's to handle.
    runner = _Runner()
    try:
        function = load_plugin(reference)
        if not callable(function):
            raise MulliganError("it is not a function.", where=reference)
    except MulliganError as error:
        runner.send(refused=str(error))
        return
    runner.send(is_async=is_async(function))
    while True:
        request = runner.receive()
        if "briefing" in request:
            toolbox = _toolbox(runner, request["briefing"])
            continue
        runner.turn = toolbox
        try:
            reply = call_function(function, request["messages"], toolbox)
        except (AgentFault, HarnessFault) as fault:
            runner.end_turn(fault=well_formed(str(fault)), agents=isinstance(fault, AgentFault))
        else:
            runner.end_turn(reply=well_formed(reply))


def _toolbox(runner: _Runner, briefing: Any) -> Toolbox:
    toolbox: Toolbox = Toolbox(briefing, runner.caller(lambda: toolbox))
    return toolbox


if __name__ == "__main__":
    main(sys.argv[1])
