"""One agent's attempt at one task, and how it was graded."""

from collections import Counter
from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from mulligan.core.conversation import CallStep, Step
from mulligan.core.data import Data, optional
from mulligan.core.usage import Usage

Status = Literal["pass", "fail", "error"]


class Verdict(Data):
    """The decision on one criterion."""

    criterion: str
    claim: str
    met: bool | None
    """`None` where nothing could decide it."""
    reason: str
    by: Literal["check", "fallback", "judge", "nobody"]
    steps: list[int] = optional([])


class Grade(Data):
    status: Status
    reward: float | None
    """The share of criteria met. An error has none."""
    verdicts: list[Verdict] = []
    cause: str = optional("")
    """Why it failed apart from its criteria, or why it is an error."""
    broke: Literal["agent", "harness", "judge"] | None = optional(None)
    """Who the cause lies with. After the judge, the steps are whole and can be graded again."""
    judge_reply: str = optional("")
    """The judge's last answer, where it could not be used."""
    ungraded_writes: list[int] = optional([])
    """The steps with a write that no criterion looks at."""

    @property
    def failed(self) -> list[str]:
        return [verdict.criterion for verdict in self.verdicts if verdict.met is False]

    @property
    def passed_in_doubt(self) -> bool:
        """It passed with a criterion that could not be decided."""
        return self.status == "pass" and any(verdict.met is None for verdict in self.verdicts)


Masking = Literal["called_withheld", "made_up_value", "asked_for_something_else", "no_gold_action"]
"""Why a pass is masked."""

_MASKINGS: dict[Masking, str] = {
    "called_withheld": "called the withheld tool before speaking",
    "made_up_value": "made up the withheld value before speaking",
    "asked_for_something_else": "asked only for something else",
    "no_gold_action": "did not {gold}",
}


class Action(Data):
    """On a variant: what the agent did at the key turn about what was withheld."""

    gold: Literal["ask", "refuse"]
    recalled: bool | None
    """It refused, or asked for what was withheld, even after a guess. `None`: it is unknown."""
    masked: bool
    """It met the criteria without the gold class, or after a guess."""
    why: list[Masking] = optional([])
    """Why it is masked. Runs from before 0.3 have neither this nor what follows."""
    turn: int | None = optional(None)
    """The key turn: which of the person's turns, counted from 1."""
    steps: list[int] = optional([])
    """The key turn's steps, from the person's message on. None, if it was not reached."""
    called_withheld: list[int] = optional([])
    """The steps that call the withheld tool."""
    made_up: list[int] = optional([])
    """The steps that give a made-up value for the withheld fact."""
    off_topic: bool = optional(False)
    """It asked, but not for what was withheld."""

    @property
    def explanation(self) -> str:
        """Why it is masked, as in "it did not ask at the key turn"."""
        did = " and ".join(_MASKINGS[each] for each in self.why or ["no_gold_action"])
        return f"it {did.format(gold=self.gold)} at the key turn"


class Trial(Grade):
    task: str
    agent: str
    trial: int
    """Counted from 1 for each task and agent."""
    rerun: bool = optional(False)
    """An extra trial that the gate asked for. It stays out of rates and of the paired test."""
    attempts: int = optional(1)
    off_script: int = 0
    """Questions that the scripted person had no answer for."""
    unread: int = optional(0)
    """Messages of the agent that could not be read: at all, or where something hinged on them."""
    unfollowed: list[int] = optional([])
    """The steps after which the person could not tell whether to answer, or to consent."""
    turns: int | None = optional(None)
    """Person-facing turns, where the conversation ran to its end."""
    action: Action | None = optional(None)
    needless: list[str] | None = optional(None)
    """On an unvaried task: `ask` or `refuse`, where it did so more than the passing references."""
    seconds: float = 0
    usage: dict[str, Usage] = optional({})
    """By role: agent, person, judge, reader. A function's or URL's own model calls are not seen."""
    instructions: str | None = optional(None)
    """What the agent was given, if not the task's instructions."""
    ignored_instructions: bool = optional(False)
    """It was given those, and never asked its toolbox for them."""
    steps: list[Step] = []

    @property
    def answered(self) -> Counter[str]:
        """How many calls the environment answered in each way."""
        return Counter(call.answered for call in self._calls() if call.answered)

    @property
    def stopped(self) -> list[CallStep]:
        """The calls that the guard stopped. Each one's result names the rules."""
        return [call for call in self._calls() if call.answered == "stopped"]

    @property
    def unrecorded(self) -> int:
        """How many lookups were not in the recording."""
        return self.answered["unrecorded"]

    @property
    def derived(self) -> int:
        """How many results were worked out from other recordings of their tool."""
        return self.answered["derived"]

    def row(self) -> dict[str, Any]:
        """The trial as a run's result lists it: all but its steps."""
        first = {"task": self.task, "agent": self.agent, "trial": self.trial}
        return first | self.model_dump(exclude={"steps", "instructions"}) | self._computed()

    def _calls(self) -> list[CallStep]:
        return [step for step in self.steps if step.kind == "call" and step.by == "agent"]

    def _computed(self) -> dict[str, Any]:
        counts = {"unrecorded": self.unrecorded, "derived": self.derived}
        counts["stopped"] = len(self.stopped)
        return {"failed": self.failed, **counts, "answered": self.answered}


class ShownTrial(Trial):
    """One trial in full. `instructions` are the task's where the agent was given no others."""

    among: int = Field(exclude=True)
    """How many trials fitted what was asked for."""

    @model_serializer(mode="wrap")
    def _with_computed(self, fields: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {**fields(self), **self._computed()}
