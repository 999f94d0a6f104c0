"""Where a trial first parts from the run that its task was made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from mulligan.core.conversation import CallStep, Step, UserStep, agent_calls
from mulligan.core.jsontext import canonical, unwrap
from mulligan.core.task import Reference, Task

Numbered = Sequence[tuple[int, object]]


@dataclass(frozen=True)
class Difference:
    of: Literal["calls", "steps"]
    reference_step: int | None
    trial_step: int | None
    """`None` on the side that has no further call, or no further step."""


def production(task: Task) -> Reference | None:
    """The reference that is labelled so, or else the task's first."""
    return min(task.references, key=lambda each: each.label != "production", default=None)


def first_difference(
    task: Task, reference: Sequence[Step], trial: Sequence[Step]
) -> Difference | None:
    """Two runs seldom use the same words, so a difference in their calls is looked for first."""
    tools = task.tools_by_name

    def deed(call: CallStep) -> object:
        free = tools[call.tool].free_text if call.tool in tools else []
        fixed = {name: value for name, value in call.named_arguments.items() if name not in free}
        return call.tool, canonical(fixed if call.named_arguments else call.arguments)

    def calls(steps: Sequence[Step]) -> Numbered:
        return [(number, deed(call)) for number, call in agent_calls(steps)]

    def parted(view: Callable[[Sequence[Step]], Numbered]) -> tuple[int | None, int | None] | None:
        pairs = zip_longest(view(reference), view(trial), fillvalue=(None, None))
        return next(((was[0], now[0]) for was, now in pairs if was[1] != now[1]), None)

    if numbers := parted(calls):
        return Difference("calls", *numbers)
    return Difference("steps", *numbers) if (numbers := parted(_contents)) else None


def _contents(steps: Sequence[Step]) -> Numbered:
    # A sub-agent's calls are never replayed, and a last end marker is no message.
    return [
        (number, _content(step))
        for number, step in enumerate(steps, start=1)
        if not (isinstance(step, CallStep) and step.by == "sub-agent")
        and not (isinstance(step, UserStep) and not step.words)
    ]


def _content(step: Step) -> object:
    if isinstance(step, CallStep):
        return step.signature, canonical(unwrap(step.result)), step.error
    return step.kind, step.words if isinstance(step, UserStep) else step.text.strip()
