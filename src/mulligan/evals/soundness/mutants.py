"""Passing references, each spoilt in one way, which a grader that can be trusted fails."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from mulligan.core.checks import Called, Check, walk
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import CallStep, Step, UserStep, agent_calls
from mulligan.core.conversation.speech import person_steps, speech
from mulligan.core.task import Reference, Task
from mulligan.core.tools import Tool

_MOST_WRITES_LEFT_OUT = 20
"""Each costs a whole grading, so a run with more has an even sample of them tried."""


@dataclass(frozen=True)
class Mutant:
    reference: int
    """The index of the reference that it was made from."""
    change: str
    runs: list[list[Step]]
    """Ways to make the change. It is caught if any of them fails."""
    must_fail: bool
    """Otherwise a pass may be right, and is only worth a warning."""


def mutants(task: Task) -> Iterator[Mutant]:
    for index, reference in enumerate(task.references):
        if reference.expect == "pass":
            yield from _without_writes(task, index, reference)
            yield from _with_wrong_step(task, index, reference)


def _without_writes(task: Task, index: int, reference: Reference) -> Iterator[Mutant]:
    tools, steps, start = task.tools_by_name, reference.steps, len(task.history)
    asked_for = demanded_steps(task, steps)
    repeats: dict[tuple[str, bytes], list[int]] = {}
    for number, call in agent_calls(steps):
        tool = tools.get(call.tool)
        if number <= start or call.error or tool is None or tool.kind != "write":
            continue
        if tool.changes_records or number in asked_for:
            repeats.setdefault(call.signature, []).append(number)
    every = ceil(len(repeats) / _MOST_WRITES_LEFT_OUT) or 1
    for (name, _), numbers in list(repeats.items())[::every]:
        rest = [step for number, step in enumerate(steps, start=1) if number not in numbers]
        change = f"without its call of {name} at step {numbers[0]}"
        yield Mutant(index, change, [rest], must_fail=not asked_for.isdisjoint(numbers))


def checks_in(task: Task) -> Iterator[tuple[str, Check]]:
    """Every check that grades without a judge, inner ones too, with its place in its criterion."""
    for criterion in task.criteria:
        if root := criterion.without_judge:
            yield from walk(root)


def demands(task: Task) -> Iterator[Called]:
    """The calls that the criteria ask for outright: not forbidden ones, nor one of several ways."""
    for path, check in checks_in(task):
        outright = ".not" not in path and ".any" not in path
        if outright and isinstance(check, Called) and check.times != 0:
            yield check


def demanded_steps(task: Task, steps: Sequence[Step]) -> set[int]:
    checker = Checker.of(task, steps)
    return {number for check in demands(task) for number in checker.calls_fitting(check)}


def _mistake(task: Task) -> tuple[list[Step], int]:
    """Production's run and the number of its wrong step, which is 0 if no agent's step is known."""
    number = (task.source and task.source.step) or 0
    failed = (r.steps for r in task.references if (r.label, r.expect) == ("production", "fail"))
    steps = next(failed, [])
    known = len(task.history) < number <= len(steps) and not isinstance(steps[number - 1], UserStep)
    return steps, number * known


def _did_no_harm(
    task: Task, wrong: Step, production: Sequence[Step], right: Sequence[Step]
) -> bool:
    """The fault was what it left undone, so a run that does the work may have that step too."""
    tools, said = task.tools_by_name, task.source and task.source.wrong
    if said == "omission":
        return not _writes([wrong], tools)
    is_speech = bool(speech([wrong], tools))
    return is_speech and not said and bool(_writes(right, tools) - _writes(production, tools))


def _writes(steps: Sequence[Step], tools: Mapping[str, Tool]) -> Counter[str]:
    names = (call.tool for _, call in agent_calls(steps) if not call.error)
    return Counter(name for name in names if name in tools and tools[name].kind == "write")


def misreporting(
    right: Sequence[Step], production: Sequence[Step], number: int, tools: Mapping[str, Tool]
) -> list[Step] | None:
    """The right run, ending with production's wrong words. `None` if the deeds differ too."""
    wrong, last = production[number - 1], max(speech(right, tools), default=0)
    if not (last and speech([wrong], tools)) or _writes(right, tools) - _writes(production, tools):
        return None
    return [*right[: last - 1], wrong, *right[last:]]


def misreport(task: Task) -> list[Step] | None:
    """A run that only the marked words spoil, where the mistake was in those."""
    production, number = _mistake(task)
    right = task.right_run.steps if task.right_run else None
    if not (number and right and task.source) or task.variant or task.source.wrong == "omission":
        return None
    return misreporting(right, production, number, task.tools_by_name)


def _with_wrong_step(task: Task, index: int, reference: Reference) -> Iterator[Mutant]:
    (production, number), start = _mistake(task), len(task.history)
    if not number:
        return
    wrong, steps = production[number - 1], reference.steps
    if _did_no_harm(task, wrong, production, steps):
        return
    put_back: list[Step] = [wrong]
    # Words that were false in production may be true of a run that did the work.
    is_deed = False
    if isinstance(wrong, CallStep) and (tool := task.tools_by_name.get(wrong.tool)):
        is_deed = wrong.by == "agent" and tool.kind != "reply"
        same = tool.exact_arguments(wrong.named_arguments)
        # A repetition is wrong only together with the calls that it repeats.
        repeated: list[Step] = [
            call
            for _, call in agent_calls(production[start:number])
            if call.tool == wrong.tool and tool.exact_arguments(call.named_arguments) == same
        ]
        put_back = repeated if is_deed else put_back
    # Some steps are wrong only for coming too early, as before consent, or too late.
    earliest = start or min(person_steps(steps), default=0)
    runs = [[*steps[:at], *put_back, *steps[at:]] for at in sorted({earliest, len(steps)})]
    yield Mutant(index, f"with production's wrong step {number} put back", runs, must_fail=is_deed)
