"""One trial beside production, as its page and a report show it."""

from dataclasses import dataclass

from mulligan.core.conversation import CallStep, agent_calls
from mulligan.core.task import Reference, Task
from mulligan.core.trial import Trial
from mulligan.evals.results.difference import Difference, first_difference, production
from mulligan.report.grid import Kind, kind_of, name_of

_WAYS = {
    "unrecorded": "Nobody recorded this lookup, so the agent was told that and given no result.",
    "invalid": "An unknown tool or unfit arguments, so the agent was given an error.",
    "exact": "The recorded result, after the very same writes as in the recording.",
    "assumed": "The recorded result. The writes before it differ, but none seems to touch it.",
    "approximate": "The recorded result of a lookup with nearly the same wording.",
    "injected": "A result that was damaged on purpose. No tool ever gave it.",
    "borrowed": "A result that was recorded in another conversation.",
    "accepted": "A write that was not recorded. It was acknowledged, and nothing was changed.",
    "live": "The real tool was run.",
}


@dataclass(frozen=True)
class AnsweredCalls:
    """The calls that were answered in one way."""

    way: str
    meaning: str
    calls: list[tuple[int, CallStep]]


@dataclass(frozen=True)
class TrialView:
    trial: Trial
    name: str
    kind: Kind
    task: Task | None
    """`None` where the run's copy of its tasks cannot be read."""
    reference: Reference | None
    difference: Difference | None
    answers: list[AnsweredCalls]

    @classmethod
    def of(cls, trial: Trial, task: Task | None) -> "TrialView":
        reference = production(task) if task else None
        difference = (
            first_difference(task, reference.steps, trial.steps) if task and reference else None
        )
        calls = list(agent_calls(trial.steps))
        answers = [
            AnsweredCalls(way, meaning, own)
            for way, meaning in _WAYS.items()
            if (own := [(number, call) for number, call in calls if call.answered == way])
        ]
        return cls(trial, name_of(trial), kind_of(trial), task, reference, difference, answers)

    def unmet_at(self, step: int) -> list[str]:
        """The criteria that name this step as a reason for failing."""
        return [v.criterion for v in self.trial.verdicts if v.met is False and step in v.steps]
