"""A trial in progress: its steps so far, and the limit on them."""

import threading
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep
from mulligan.core.conversation.speech import without_thought
from mulligan.core.jsontext import well_formed
from mulligan.core.task import Task
from mulligan.evals.agents.faults import HarnessFault
from mulligan.evals.replay.environment import Environment
from mulligan.evals.replay.toolbox import Answer, Briefing, Listing, TrialOver
from mulligan.models.model import Meter


@dataclass(frozen=True)
class Message:
    text: str
    last: bool = False
    """The person has nothing more to raise, though they may still answer a question."""


class Episode:
    """Safe to use from any thread, since agents call tools from theirs."""

    def __init__(self, task: Task, environment: Environment, max_steps: int, meter: Meter) -> None:
        self.task = task
        self.instructions = task.instructions
        self.meter = meter
        self.steps: list[Step] = list(task.history)
        self.last_turn = not task.person.turns
        self.out_of_steps = False
        self._environment = environment
        self._max_steps = max_steps + len(task.history)
        self.fault: HarnessFault | None = None
        """A live tool broke. It is kept here, since the agent may swallow the exception."""
        self._ended = False
        self._lock = threading.Lock()

    @property
    def briefing(self) -> Briefing:
        tools = [tool.as_function() for tool in self.task.tools]
        return {"instructions": self.instructions, "now": self.task.now, "tools": tools}

    @property
    def listing(self) -> Listing:
        """The tools, as the tool server offers them."""
        return [tool.as_function() | {"read_only": tool.kind == "read"} for tool in self.task.tools]

    def hear(self, message: Message) -> None:
        with self._lock:
            self.steps.append(UserStep(text=message.text))
            self.last_turn = message.last

    def say(self, text: str) -> None:
        if (text := without_thought(text)).strip():
            with self._lock:
                self._claim_step()
                self.steps.append(AgentStep(text=well_formed(text)))

    def call(self, name: str, arguments: dict[str, Any] | str) -> Answer:
        """The result is a copy that the agent is free to change."""
        step = self.answer(name, arguments)
        return deepcopy(step.result), step.error

    def answer(self, name: str, arguments: dict[str, Any] | str) -> CallStep:
        with self._lock:
            self._claim_step()
            try:
                step = self._environment.answer(name, arguments)
            except HarnessFault as fault:
                self.fault, self._ended = fault, True
                raise TrialOver from None
            self.steps.append(step)
        return step

    def end(self) -> None:
        """From now on an agent that is still running can change nothing."""
        with self._lock:
            self._ended = True

    def _claim_step(self) -> None:
        if not self._ended and len(self.steps) >= self._max_steps:
            self.out_of_steps = True
        if self._ended or self.out_of_steps:
            raise TrialOver
