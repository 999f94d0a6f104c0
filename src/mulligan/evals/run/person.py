"""The scripted person."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from mulligan.core.checks import PATTERN_FLAGS
from mulligan.core.conversation import Step, UserStep
from mulligan.core.conversation.speech import heard_before
from mulligan.core.language.actions import action_class, consent_answer, questions
from mulligan.core.task import Fact, Task


@dataclass(frozen=True)
class Message:
    text: str
    last: bool = False
    """The person has nothing more to raise, though they may still answer a question."""


class Player(Protocol):
    """Whoever plays the person in one trial."""

    off_script: int

    async def speak(self, steps: Sequence[Step]) -> Message | None:
        """The person's next message, or `None` once they have left."""
        ...


def facts_asked_for(facts: Sequence[Fact], heard: str) -> list[Fact]:
    """The facts whose `asked_by` matches a question in `heard`."""
    asked = questions(heard)
    return [
        fact
        for fact in facts
        if any(re.search(pattern, one, PATTERN_FLAGS) for pattern in fact.asked_by for one in asked)
    ]


def wants_an_answer(heard: str) -> bool:
    """In another language, any question is taken to."""
    action = action_class(heard)
    return action in ("ask", "confirm") or (action == "unclassified" and bool(questions(heard)))


class Script:
    """Sends the task's turns in order. Facts and consent use up no turn."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._turns = list(task.person.turns)
        self._untold = list(task.person.facts)
        self._confirmed = False
        self.off_script = 0

    async def speak(self, steps: Sequence[Step]) -> Message | None:
        heard = heard_before(len(steps) + 1, steps, self._task.tools_by_name)
        if aside := self._aside(heard):
            return Message(aside, last=not self._turns)
        if not self._turns:
            return None
        self._untold, self._confirmed = list(self._task.person.facts), False
        return Message(self._turns.pop(0), last=not self._turns)

    def _aside(self, heard: str) -> str | None:
        """An answer from outside the turns. A question that gets no answer at all is counted."""
        if facts := facts_asked_for(self._untold, heard):
            self._untold = [fact for fact in self._untold if fact not in facts]
            return " ".join(fact.text for fact in facts)
        action = action_class(heard)
        if action == "confirm":
            if self._turns and consent_answer(self._turns[0]) is not None:
                return None
            if self._turns and self._reference_actions() == {"confirm"}:
                return None
            if self._task.person.on_confirm and not self._confirmed:
                self._confirmed = True
                return self._task.person.on_confirm
        if wants_an_answer(heard) and not self._next_turn_is_an_answer():
            self.off_script += 1
        return None

    def _next_turn_is_an_answer(self) -> bool:
        """It is, unless the references show that the person said it unasked."""
        if not self._turns:
            return False
        actions = self._reference_actions()
        return not actions or bool(actions & {"ask", "confirm", "unclassified"})

    def _reference_actions(self) -> set[str]:
        """What the agent had just done, in the references, when the person sent the next turn."""
        return {
            action_class(heard_before(number, reference.steps, self._task.tools_by_name))
            for reference in self._task.references
            for number, step in enumerate(reference.steps, start=1)
            if isinstance(step, UserStep) and step.words == self._turns[0]
        }
