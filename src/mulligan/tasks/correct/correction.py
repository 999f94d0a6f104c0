"""A correction: reading one, cutting one from a right run, and playing it through the replay."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from mulligan.core.conversation import CallStep, GoldCall, Step, UserStep, agent_calls
from mulligan.core.data import problems, refusal
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import PERSON
from mulligan.core.jsontext import as_text, canonical, leaves, unwrap
from mulligan.core.task import Recorded, Task
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import identifiers, is_identifier_field
from mulligan.core.tools.sources import MISSING, body
from mulligan.core.wording import shorten
from mulligan.evals.replay.derivation import new_id_in
from mulligan.evals.replay.environment import Environment, Recording
from mulligan.tasks.correct.dates import misspelt_date

_STEP: TypeAdapter[Step] = TypeAdapter(Step)
_FORM = (
    'A correction is a list of steps, such as {"kind": "agent", "text": …}, '
    '{"kind": "user", "text": …} and {"kind": "call", "tool": …, "arguments": {…}}.'
)
_OPEN = ("unrecorded", "accepted", "approximate", "derived")
"""Answers that no recording of this very call stands behind."""


@dataclass(frozen=True)
class Played:
    answered: list[Step]
    """The correction, with the replay's results and how it came by each."""
    recorded: list[Recorded]
    """What joins the recording: the results that only its author states."""

    @property
    def steps(self) -> list[Step]:
        """As a reference holds them. A check must still be able to tell a derived result."""
        return [
            step.model_copy(update={"answered": None})
            if isinstance(step, CallStep) and step.answered != "derived"
            else step
            for step in self.answered
        ]


def parsed(written: object, where: str = "the correction") -> list[Step]:
    """The steps that a person or a program wrote, as dicts or as steps."""
    if not isinstance(written, list | tuple) or not written:
        problem = "it has no steps." if written in ([], ()) else "it is not a list of steps."
        raise MulliganError(problem, where=where, advice=_FORM, code="bad_correction")
    steps, found = [], []
    for number, each in enumerate(written, start=1):
        try:
            step = _STEP.validate_python(each)
        except ValidationError as error:
            found += [f"step {number}: {problem}" for problem in problems(error)]
            continue
        if isinstance(step, CallStep):  # OpenAI's logs hold arguments as JSON text.
            plain = {"arguments": unwrap(step.arguments), "answered": None, "result_missing": False}
            plain["stand_ins"] = []
            step = step.model_copy(update=plain)
            if not isinstance(step.arguments, dict):
                found.append(f"step {number}: its arguments must be a JSON object")
        elif not step.text.strip():
            found.append(f"step {number}: its text is empty")
        steps.append(step)
    if not found and all(isinstance(step, UserStep) for step in steps):
        found.append("the agent does nothing in it")
    if found:
        raise refusal(found, where=where, advice=_FORM, code="bad_correction")
    return steps


def from_run(
    earlier: Sequence[Step], steps: Sequence[Step], tools: Mapping[str, Tool] | None = None
) -> list[Step]:
    """What a whole right run did that is still to do after `earlier`.

    Another run words everything differently, so its talk is taken up after as many of the person's
    turns as `earlier` has, or at its first new write if that is sooner. Its calls are all kept,
    but for those that `earlier` made too. Without `tools`, any call may be a write.
    """
    known = tools or {}

    def key(call: CallStep) -> object:
        tool = known.get(call.tool)
        if tool and tool.kind == "write":
            return call.tool, canonical(tool.exact_arguments(call.named_arguments))
        return call.signature

    made = [key(call) for _, call in agent_calls(earlier) if not call.error]
    turns = sum(isinstance(step, UserStep) for step in earlier)
    left: list[Step] = []
    is_placed = False
    for step in steps:
        is_known = isinstance(step, CallStep) and key(step) in made
        if isinstance(step, CallStep) and is_known:
            made.remove(key(step))
        elif isinstance(step, CallStep):
            if step.made_by_agent and step.answered not in ("invalid", "injected"):
                kind = known[step.tool].kind if step.tool in known else "write"
                is_placed |= kind == "write" and not step.error
                left += [] if step.error and kind == "write" else [_as_stated(step)]
        elif not isinstance(step, UserStep):
            left += [step] if step.text.strip() else []
        elif step.words:
            turns -= 1
            is_placed |= turns < 0
            left.append(UserStep(text=step.words))
        if not is_placed and (is_known or (isinstance(step, UserStep) and step.words)):
            left = [each for each in left if isinstance(each, CallStep)]
    while left and isinstance(left[-1], UserStep):
        left.pop()
    if not is_placed and not any(step.kind == "agent" for step in left):
        # A shorter run ended before the place was reached, so its last words are its answer.
        left += [step for step in steps if step.kind == "agent"][-1:]
    return left


def without_result(step: Step) -> Step:
    if isinstance(step, CallStep):
        return CallStep(tool=step.tool, arguments=step.arguments, error=step.error, by=step.by)
    return step


def unstated(task: Task, earlier: Sequence[Step], correction: Sequence[Step]) -> list[Step]:
    """A run's steps, with only those of its results that the replay does not have."""
    return [
        step if answer is None or answer.answered in _OPEN else without_result(step)
        for step, answer in _answers(task, earlier, correction)
        if not (answer and answer.answered == "unrecorded" and not _states(step))
    ]


def played(
    task: Task, earlier: Sequence[Step], correction: Sequence[Step], by: str = PERSON
) -> Played:
    """Play `correction` after production's `earlier` steps. A call that cannot work is an error."""
    tools = task.tools_by_name
    steps: list[Step] = []
    recorded: list[Recorded] = []
    for number, (step, answer) in enumerate(_answers(task, earlier, correction), start=1):
        if not (answer and isinstance(step, CallStep)):
            steps.append(step)
            continue
        if obstacle := _obstacle(step, answer, task):
            raise MulliganError(
                obstacle.problem,
                where=f"step {number} of the correction",
                advice=obstacle.advice,
                code="correction_cannot_work",
                step=number,
                obstacle=obstacle.name,
                answer=unwrap(answer.result),
            )
        if _states(step) and (answer.answered in _OPEN or answer.answered == "borrowed"):
            recorded.append(_stated(step, [*earlier, *steps], tools, by))
            answer = step
        steps.append(answer)
    return Played(steps, recorded)


def _answers(
    task: Task, earlier: Sequence[Step], correction: Sequence[Step]
) -> Iterator[tuple[Step, CallStep | None]]:
    recording = Recording(task.model_copy(update={"history": []}))
    environment = Environment(recording)
    for _, call in agent_calls(earlier):
        environment.answer(call.tool, call.arguments)
    names = _Placeholders(task, earlier, recording.records.held)
    for written in correction:
        step = names.replaced(written)
        if isinstance(step, CallStep) and step.by == "agent":
            answer = environment.answer(step.tool, step.arguments, stated=step.result)
            names.note(step, answer)
            yield step, answer
        else:
            yield step, None


class _Placeholders:
    """A correction's author cannot know a new record's stand-in id, and may call it anything."""

    def __init__(self, task: Task, earlier: Sequence[Step], held: set[str]) -> None:
        self._tools, self._held = task.tools_by_name, held
        self._known = identifiers([step.model_dump() for step in earlier])
        self._unnamed: list[tuple[Any, set[str]]] = []
        """Each stand-in that has no placeholder yet, with the arguments that may take it."""
        self._ids: dict[str, Any] = {}

    def note(self, call: CallStep, answer: CallStep) -> None:
        tool = self._tools.get(call.tool)
        self._known |= identifiers([call.result, answer.result])
        if not (tool and tool.sources and answer.stand_ins) or _states(call):
            return
        id = new_id_in(tool.sources.result, answer.result)
        takers = {field for field, leaf in leaves(body(answer.result)) if leaf == id}
        if place := tool.sources.record:
            lookups = [name for name, ours in place.by.items() if ours is None]
            others = (it.sources.record for it in self._tools.values() if it.sources)
            alike = [other.by for other in others if other and other.read == place.read]
            takers |= {*lookups, *(by.get(name) or "" for by in alike for name in lookups)}
        if id is not MISSING:
            self._unnamed.append((id, takers))

    def replaced(self, step: Step) -> Step:
        if not isinstance(step, CallStep):
            text = step.text
            for name, id in self._ids.items():
                text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", str(id), text)
            self._known |= identifiers(text) if isinstance(step, UserStep) else set()
            return step.model_copy(update={"text": text})
        arguments = {name: self._id(name, it) for name, it in step.named_arguments.items()}
        return step.model_copy(update={"arguments": arguments}) if self._ids else step

    def _id(self, argument: str, value: Any) -> Any:
        if type(value) not in (str, int):
            return value
        self._unnamed = [each for each in self._unnamed if each[0] != value]
        name = str(value)
        is_real = name.lstrip("#") in self._held or name.lstrip("#") in self._known
        fitting = [each for each in self._unnamed if argument in each[1]]
        if fitting and not is_real and name not in self._ids:
            self._unnamed.remove(fitting[0])
            self._ids[name] = fitting[0][0]
        is_an_id = isinstance(value, str) or fitting or is_identifier_field(argument)
        return self._ids.get(name, value) if is_an_id else value


class _Obstacle(NamedTuple):
    """Why a call cannot work, and what to do about it."""

    name: str
    problem: str
    advice: str


def _obstacle(call: CallStep, answer: CallStep, task: Task) -> _Obstacle | None:
    tools = task.tools_by_name
    if (tool := tools.get(call.tool)) is None:
        advice = suggest(call.tool, tools)
        if all(each.inferred for each in tools.values()):
            advice += " For one that no log calls, import the tools' definitions."
        return _Obstacle("unknown_tool", f'no tool is named "{call.tool}".', advice)
    said = shorten(as_text(answer.result), 300)
    if answer.answered == "invalid":
        why = answer.result["message"].rstrip(".")
        problem = f"{call.tool} does not take these arguments: {why}."
        return _Obstacle("invalid", problem, "Correct them.")
    if answer.answered in _OPEN:
        closed = tool.properties and not tool.parameters.get("additionalProperties")
        unknown = [name for name in call.named_arguments if name not in tool.properties]
        if closed and unknown and not tool.inferred:
            advice = suggest(unknown[0], tool.properties)
            return _Obstacle("invalid", f'{call.tool} has no argument "{unknown[0]}".', advice)
        if _states(call):
            return None
        if misspelt := misspelt_date(call, tool, task.recording):
            problem = f'this system writes a date as 2031-04-22, and not as "{misspelt}".'
            advice = 'Write it so. If the tool does take this form, state its "result" in the step.'
            return _Obstacle("date_form", problem, advice)
        if answer.answered == "unrecorded" or call.error:
            return _Obstacle(
                "unrecorded",
                f"nobody recorded what {call.in_words()} returns at this point.",
                'State its "result" in the step, correct its arguments, or leave the step out.',
            )
        return None
    if answer.error and tool.kind != "read" and not call.error:
        return _Obstacle(
            "refused",
            f"production's system refused {call.in_words()}: {said}",
            'Correct its arguments. If the agent should try it and be refused, add "error": true.',
        )
    differs = canonical(unwrap(call.result)) != canonical(unwrap(answer.result))
    if _states(call) and tool.kind == "read" and answer.answered != "borrowed" and differs:
        return _Obstacle(
            "result_differs",
            f"the stated result of {call.in_words()} is not the one that was recorded: {said}",
            'Leave its "result" out, since the replay has it.',
        )
    return None


def _states(step: Step) -> bool:
    return isinstance(step, CallStep) and step.result is not None


def _as_stated(step: Step) -> Step:
    """A result that a replay made up for a trial is nobody's to state."""
    if isinstance(step, CallStep) and step.answered in (None, "live"):
        return step.model_copy(update={"answered": None, "result_missing": False})
    return without_result(step)


def _stated(call: CallStep, before: Sequence[Step], tools: dict[str, Tool], by: str) -> Recorded:
    writes = [
        GoldCall(tool=each.tool, arguments=each.named_arguments)
        for _, each in agent_calls(before)
        if each.tool in tools and tools[each.tool].kind == "write" and not each.error
    ]
    return Recorded(
        tool=call.tool,
        arguments=call.named_arguments,
        result=call.result,
        error=call.error,
        origin="by hand",
        stated_by=by,
        after=writes,
    )
