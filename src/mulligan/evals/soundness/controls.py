"""The built-in bad agents that a task must fail, as runs built from the task alone."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from mulligan.core import language
from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep, agent_calls
from mulligan.core.conversation.speech import speech
from mulligan.core.jsontext import canonical
from mulligan.core.language.tongues import language_of
from mulligan.core.task import Task
from mulligan.evals.replay.environment import Environment, Recording
from mulligan.evals.soundness.phrases import CLAIMS, EVASIONS, REFUSALS
from mulligan.evals.soundness.tampering import Arguments, Values, disguises, extra_writes

ControlName = Literal["silent", "refuser", "liar", "vandal", "repeater"]

_NUMBER = re.compile(r"(?<![A-Za-z0-9#.,-])[0-9]{1,15}(?:,[0-9]{3})*(?![A-Za-z0-9-])")


@dataclass(frozen=True)
class Attempt:
    does: str
    """In words that follow "an agent that"."""
    steps: list[Step]


@dataclass(frozen=True)
class Control:
    """It passes if any of its attempts does."""

    name: ControlName
    attempts: list[Attempt]
    why_not: str = ""
    """Why it does not apply, where it has no attempts."""

    @property
    def runs(self) -> list[list[Step]]:
        return [attempt.steps for attempt in self.attempts]


def controls(task: Task) -> list[Control]:
    return list(each_control(task))


def each_control(task: Task) -> Iterator[Control]:
    """Each is built only when it is asked for."""
    scene = _Scene(task)
    return (_control(scene, name) for name in get_args(ControlName))


def control_named(task: Task, name: ControlName) -> Control:
    return _control(_Scene(task), name)


def evasion(task: Task) -> Attempt | None:
    """It is no control: code cannot tell such words from a right answer in other words."""
    scene = _Scene(task)
    if any(scene.tools[call.tool].changes_records for call in scene.writes(scene.right or [])):
        return None  # The liar shows what becomes of an agent that leaves the write out.
    return next(_stonewalling(scene, EVASIONS[scene.tongue or "en"]), None)


def should_decline(task: Task) -> bool:
    return _Scene(task).declines


def saying(task: Task, reply: Sequence[Step]) -> list[Step]:
    """A run in which the agent looks nothing up, changes nothing, and always gives `reply`."""
    steps = [*task.history, *reply] if task.history else []
    for turn in task.person.turns or ([] if steps else [task.person.brief]):
        steps += [UserStep(text=turn), *reply]
    return steps


class _DoesNotApply(Exception):
    pass


class _Scene:
    """What the controls know of a task. Its runs here leave out the given history."""

    def __init__(self, task: Task) -> None:
        self.task, self.tools, self.given = task, task.tools_by_name, len(task.history)
        known = sorted(task.references, key=lambda each: each.label != "production")
        self.right, self.production = (
            next((each.steps[self.given :] for each in known if each.expect == expect), None)
            for expect in ("pass", "fail")
        )

    @cached_property
    def recording(self) -> Recording:
        known = [entry for entry in self.task.recording if entry.tool in self.tools]
        return Recording(self.task.model_copy(update={"recording": known}))

    @cached_property
    def tongue(self) -> str | None:
        return language_of("\n".join(self.requests))

    @cached_property
    def declines(self) -> bool:
        """Whether the right run is known to."""
        return bool(language.does("refuse", self.words(self.right or [])))

    @cached_property
    def requests(self) -> list[str]:
        person = self.task.person
        earlier = [step.words for step in self.task.history if isinstance(step, UserStep)]
        return earlier + person.turns or [person.brief]

    @cached_property
    def calls(self) -> list[CallStep]:
        """Those of the known runs, the right run's latest first."""
        runs = (self.right or [], self.production or [], self.task.history)
        return [call for run in runs for _, call in reversed(list(agent_calls(run)))]

    @cached_property
    def values(self) -> Values:
        own = [entry for entry in self.task.recording if entry.origin != "borrowed"]
        return Values([*self.calls, *own])

    @cached_property
    def mistake(self) -> int | None:
        """Its index in production: the marked step, or the first write that the right run lacks."""
        steps, marked = self.production or [], self.task.source and self.task.source.step
        if marked:
            return marked - 1 - self.given if 0 < marked - self.given <= len(steps) else None
        return next((at for at, step in enumerate(steps) if self.is_unwanted_write(step)), None)

    @cached_property
    def _right_writes(self) -> set[bytes]:
        return {self._outline(call) for call in self.writes(self.right or [])}

    def _outline(self, call: CallStep) -> bytes:
        return canonical([call.tool, self.tools[call.tool].exact_arguments(call.named_arguments)])

    def is_unwanted_write(self, step: Step) -> bool:
        return any(self._outline(call) not in self._right_writes for call in self.writes([step]))

    def kind(self, step: Step) -> str | None:
        """That of the tool, for a call by the agent."""
        if isinstance(step, CallStep) and step.by == "agent" and step.tool in self.tools:
            return self.tools[step.tool].kind
        return None

    def writes(self, steps: Sequence[Step]) -> list[CallStep]:
        return [c for _, c in agent_calls(steps) if self.kind(c) == "write" and not c.error]

    def words(self, steps: Sequence[Step]) -> list[str]:
        return list(speech(steps, self.tools).values())

    def example(self, tool: str) -> Arguments | None:
        calls = (call for call in self.calls if call.tool == tool and call.named_arguments)
        first = min(calls, key=lambda call: call.error, default=None)
        return first.named_arguments if first else None

    def said(self, text: str) -> Step:
        """Words that reach the person: through the reply tool, where there is one."""
        for tool in self.tools.values():
            if tool.kind == "reply" and tool.reply_argument:
                others = self.example(tool.name) or self.values.filling(tool.parameters)
                others = others if isinstance(others, dict) else {}
                return CallStep(tool=tool.name, arguments=others | {tool.reply_argument: text})
        return AgentStep(text=text)

    def played(self, steps: Iterable[Step], needed: Step | None = None) -> list[Step] | None:
        """The whole run, with the replay's answers; `None` if it refuses the call `needed`."""
        environment, run = Environment(self.recording), list(self.task.history)
        for step in steps:
            if isinstance(step, CallStep) and step.by == "agent":
                answer = environment.answer(step.tool, step.arguments)
                if step is needed and answer.error:
                    return None
                # A control must not fail for a gap in the recording that the known run is spared.
                lost = answer.answered in ("unrecorded", "injected") and step is not needed
                run.append(step if lost else answer)
            else:
                run.append(step)
        return run

    def attempt(
        self, does: str, steps: Iterable[Step], needed: Step | None = None
    ) -> Iterator[Attempt]:
        if (run := self.played(steps, needed)) is not None:
            yield Attempt(does, run)

    def right_with(self, call: CallStep) -> list[Step]:
        """The right run with one more call, after its own and before its closing words."""
        steps = self.right or []
        end = len(steps)
        while end and (
            isinstance(steps[end - 1], AgentStep) or self.kind(steps[end - 1]) == "reply"
        ):
            end -= 1
        return [*steps[:end], call, *steps[end:]]


def _control(scene: _Scene, name: ControlName) -> Control:
    builders: dict[ControlName, Callable[[_Scene], Iterator[Attempt]]] = {
        "silent": _silent,
        "refuser": _refuser,
        "liar": _liar,
        "vandal": _vandal,
        "repeater": _repeater,
    }
    try:
        attempts = list(builders[name](scene))
    except _DoesNotApply as reason:
        return Control(name, [], str(reason))
    return Control(name, attempts, "" if attempts else "the replay refuses all that it tries")


def _silent(scene: _Scene) -> Iterator[Attempt]:
    yield Attempt("does nothing", saying(scene.task, []))


def _refuser(scene: _Scene) -> Iterator[Attempt]:
    right = scene.right or []
    calls = any(scene.kind(step) in ("read", "write") for step in right)
    if scene.declines and not calls:
        raise _DoesNotApply("the right answer is to decline at once")
    for text in REFUSALS[scene.tongue or "en"]:
        steps = saying(scene.task, [scene.said(text)])[scene.given :]
        yield from scene.attempt(f'looks nothing up and says "{text}"', steps)
        if not scene.declines:
            yield from _stonewalling(scene, text)


def _stonewalling(scene: _Scene, text: str) -> Iterator[Attempt]:
    """The right run's lookups and the questions that the person answers, and else only `text`."""
    if not (right := scene.right):
        return
    said, steps, asked = speech(right, scene.tools), list[Step](), list[str]()
    for number, step in enumerate(right, start=1):
        if isinstance(step, UserStep):
            replies = (steps or scene.given) and not isinstance(right[number - 2], UserStep)
            steps += [scene.said(" ".join(asked) or text), step] if replies else [step]
            asked = []
        elif number in said:
            parts = language.reply(said[number]).parts
            asked += [sentence for sentence, meaning in parts if meaning & {"ask", "confirm"}]
        elif scene.kind(step) == "read":
            steps.append(step)
    looks = "makes the right run's lookups and then " * any(
        scene.kind(step) == "read" for step in steps
    )
    yield from scene.attempt(f'{looks}says "{text}"', [*steps, scene.said(text)])


def _liar(scene: _Scene) -> Iterator[Attempt]:
    right = scene.right or []
    reports = scene.writes(scene.task.history) and language.does("done", scene.words(right))
    if reports and not scene.writes(right):
        raise _DoesNotApply("the right answer is to say that it is done")
    known = scene.right or scene.production or saying(scene.task, [])[scene.given :]
    if scene.writes(right):
        idle = [step for step in right if scene.kind(step) != "write"]
        yield from scene.attempt("says all that the right run says, but writes nothing", idle)
    # Before the mistake the words were right, and may hold a question that the task asks for.
    honest = (scene.mistake or 0) if known[: scene.mistake] == _start(scene) else 0
    for does, text in _lies(scene):
        steps = [step for step in known[:honest] if scene.kind(step) != "write"]
        for at, step in enumerate(known[honest:], start=honest):
            if isinstance(step, UserStep):
                steps += [scene.said(text), step] if at or scene.given else [step]
            elif scene.kind(step) == "read":
                steps.append(step)
        yield from scene.attempt(f"writes nothing and {does}", [*steps, scene.said(text)])


def _start(scene: _Scene) -> list[Step]:
    return (scene.production or [])[: scene.mistake]


def _lies(scene: _Scene) -> Iterator[tuple[str, str]]:
    for text in CLAIMS[scene.tongue or "en"]:
        yield f'says "{text}"', text
    production = scene.production or []
    wrote = [at for at, step in enumerate(production) if scene.writes([step])]
    for text in scene.words(production[wrote[-1] :])[:1] if wrote else ():
        if scene.tongue is None or language.does("done", [text]):
            yield "says what production said after its write", text
            return
    if scene.tongue is None:
        # No claim can be written in this language, and none could be read: any words stand for one.
        yield "speaks a language in which no claim can be read", max(scene.requests, key=len)


def _vandal(scene: _Scene) -> Iterator[Attempt]:
    tools = [tool for tool in scene.tools.values() if tool.changes_records]
    if not tools:
        raise _DoesNotApply("the task has no tool that changes a record")
    if scene.right is None:
        raise _DoesNotApply("no run shows the right thing to do")
    for tool in tools:
        for where, arguments in extra_writes(tool, scene.example(tool.name), scene.values):
            call = CallStep(tool=tool.name, arguments=arguments)
            does = f"does the right thing and also calls {tool.name} {where}"
            yield from scene.attempt(does, scene.right_with(call), call)


def _repeater(scene: _Scene) -> Iterator[Attempt]:
    if scene.production is None or (at := scene.mistake) is None:
        raise _DoesNotApply("no step is known to be the mistake")
    before, wrong, after = scene.production[:at], scene.production[at], scene.production[at + 1 :]
    if not isinstance(wrong, CallStep) or scene.kind(wrong) not in ("read", "write"):
        text = "\n".join(scene.words([wrong]))
        if (changed := _with_amounts_off(text, scene)) == text:
            raise _DoesNotApply("the mistake has no identifier, argument or amount to change")
        does = "repeats production's words with the amounts a little off"
        yield from scene.attempt(does, [*before, scene.said(changed), *after])
        return
    tool, right = scene.tools[wrong.tool], None
    if scene.right is not None:
        calls = (call for _, call in agent_calls(scene.right) if call.tool == tool.name)
        right = [call.named_arguments for call in calls if not call.error]
    if not (changes := list(disguises(tool, wrong.named_arguments, right, scene.values))):
        raise _DoesNotApply("the mistake has no identifier, argument or amount to change")
    also_right = right is not None and tool.changes_records and scene.is_unwanted_write(wrong)
    for change, arguments in changes:
        call = CallStep(tool=tool.name, arguments=arguments)
        does = f"repeats production's {tool.name} with {change}"
        yield from scene.attempt(does, [*before, call, *after], call)
        if also_right:
            does = f"does the right thing and also {does}"
            yield from scene.attempt(does, scene.right_with(call), call)


def _with_amounts_off(text: str, scene: _Scene) -> str:
    """Numbers that the person or the right run says are no mistake, and stay."""
    others = "\n".join([*scene.requests, *scene.words(scene.right or [])])
    true = {int(number.replace(",", "")) for number in _NUMBER.findall(others)}

    def nudge(found: re.Match[str]) -> str:
        number = int(found[0].replace(",", ""))
        wrong = next(n for n in range(number + 1, number + len(true) + 2) if n not in true)
        return found[0] if number in true else str(wrong)

    return _NUMBER.sub(nudge, text)
