"""The lookups that a run wanted and no recording had, and filling them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from mulligan.core.conversation import CallStep, Conversation, agent_calls
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import canonical, unwrap
from mulligan.core.task import Recorded, Task
from mulligan.core.tools.schemas import argument_problem
from mulligan.core.trial import Trial
from mulligan.core.wording import listed
from mulligan.evals.replay.effects import ComparableCall
from mulligan.tasks.make.lookups import untouched_reads, within_reach

AFTER_WRITE = "it came after the trial's own write, which may have changed the answer"
ALREADY_FILLED = "the stored task already has it"


@dataclass
class Gap:
    """One lookup that one task lacks."""

    task: str
    call: ComparableCall
    wanted: list[tuple[ComparableCall, ...]] = field(default_factory=list)
    """For each time that it was wanted, the writes that the trial had made by then."""
    was_recorded: bool = False
    """The task had a result from before any write, so a write is why it was not served."""

    @property
    def summary(self) -> str:
        return CallStep(tool=self.call.tool.name, arguments=self.call.arguments).summary(200)

    def after_write(self, result: Any = None) -> int:
        """How often a result from before any write would not have served."""
        call = ComparableCall(self.call.tool, self.call.arguments, result)
        return sum(
            self.was_recorded or any(write.touches(call) for write in writes)
            for writes in self.wanted
        )

    def beyond_filling(self, result: Any = None) -> bool:
        return 0 < len(self.wanted) == self.after_write(result)


@dataclass(frozen=True)
class Filling:
    gap: Gap
    entry: Recorded | None = None
    reason: str = ""
    """Why there is no entry."""


def find_gaps(tasks: Sequence[Task], trials: Iterable[Trial]) -> list[Gap]:
    """A run's gaps, the most wanted lookup first."""
    by_slug = {task.slug: task for task in tasks}
    gaps: dict[tuple[str, tuple[str, bytes]], Gap] = {}
    for trial in (trial for trial in trials if trial.task in by_slug):
        task = by_slug[trial.task]
        tools = task.tools_by_name
        writes: tuple[ComparableCall, ...] = ()
        for _, step in agent_calls([*task.history, *trial.steps]):
            if step.tool not in tools:
                continue
            if step.answered == "unrecorded":
                call = ComparableCall(tools[step.tool], step.named_arguments)
                if (key := (task.slug, call.whole)) not in gaps:
                    gaps[key] = Gap(task.slug, call, was_recorded=bool(recorded(task, call)))
                gaps[key].wanted.append(writes)
            elif tools[step.tool].kind == "write" and not step.error:
                writes += (ComparableCall(tools[step.tool], step.named_arguments, step.result),)
    totals: Counter[tuple[str, bytes]] = Counter()
    for gap in gaps.values():
        totals[gap.call.whole] += len(gap.wanted)
    return sorted(gaps.values(), key=lambda gap: (-totals[gap.call.whole], gap.call.whole))


def named_gap(task: Task, name: str, arguments: Any, known: Sequence[Gap]) -> Gap:
    """The lookup that the user means. Without arguments, the run's only gap of that tool."""
    tool = task.tools_by_name.get(name)
    if tool is None:
        advice = suggest(name, task.tools_by_name)
        raise MulliganError(f'the task {task.slug} has no tool "{name}".', advice=advice)
    if tool.kind != "read":
        raise MulliganError(f"{name} is a {tool.kind} tool, and only lookups can be filled.")
    gaps = [gap for gap in known if (gap.task, gap.call.tool.name) == (task.slug, name)]
    if arguments is None and len(gaps) == 1:
        return gaps[0]
    if arguments is None and tool.properties:
        raise MulliganError(
            f"say which call of {name} with --arguments JSON.",
            advice="See the calls that were wanted with: mulligan tasks gaps",
        )
    if not isinstance(arguments, dict | None):
        raise MulliganError("--arguments must be a JSON object.")
    call = ComparableCall(tool, arguments or {})
    if gap := next((gap for gap in gaps if gap.call.whole == call.whole), None):
        return gap
    if problem := not tool.inferred and argument_problem(tool.parameters, call.arguments):
        raise MulliganError(f"these are not arguments of {name}: {problem}")
    return Gap(task.slug, call)


def fill_by_hand(task: Task, gap: Gap, result: Any, *, error: bool) -> tuple[Task, Filling]:
    """A result given earlier by hand, or borrowed, is replaced. The task's own never is."""
    if gap.beyond_filling(result):
        return task, Filling(gap, reason=AFTER_WRITE)
    earlier = recorded(task, gap.call)
    if any(entry.origin == "own" for entry in earlier):
        return task, Filling(gap, reason="production's own result is recorded; see `tasks edit`")
    if any(entry.damage for entry in earlier):
        return task, Filling(gap, reason="the recorded result has a damage; see `tasks edit`")
    entry = Recorded(
        tool=gap.call.tool.name,
        arguments=gap.call.arguments,
        result=result,
        error=error,
        origin="by hand",
    )
    return _with(task, entry, earlier), Filling(gap, entry)


def fill_from(
    task: Task, gaps: Sequence[Gap], conversations: Iterable[Conversation], *, named: bool
) -> tuple[Task, list[Filling]]:
    """Fill what the conversations agree on. Unless the user `named` them, only within reach."""
    if task.anonymised:
        reason = "the task is anonymised, so it takes no real data; give a --result by hand"
        return task, [Filling(gap, reason=reason) for gap in gaps]
    tools = task.tools_by_name
    found: dict[tuple[str, bytes], list[tuple[str, CallStep]]] = {g.call.whole: [] for g in gaps}
    for conversation in conversations:
        for step in untouched_reads(conversation, tools):
            key = ComparableCall(tools[step.tool], step.named_arguments).whole
            found.get(key, []).append((conversation.id, step))
    fillings: dict[int, Filling] = {}
    progress = True
    while progress:  # One result can bring the next within reach.
        progress = False
        for index, gap in enumerate(gaps):
            if index not in fillings or not fillings[index].entry:
                fillings[index] = _borrow(task, gap, found[gap.call.whole], named)
                if entry := fillings[index].entry:
                    task, progress = _with(task, entry), True
    return task, list(fillings.values())


def standing_reads(task: Task) -> Iterator[tuple[Recorded, ComparableCall]]:
    """The task's lookups that hold for the time before any write."""
    tools = task.tools_by_name
    writes: dict[str, list[ComparableCall]] = {}
    for entry in task.recording:
        call = ComparableCall(tools[entry.tool], entry.arguments, entry.result)
        earlier = writes.setdefault(entry.conversation, [])
        if call.tool.kind == "write" and not entry.error:
            earlier.append(call)
        elif call.tool.kind == "read" and (
            entry.origin != "own" or not any(write.touches(call) for write in earlier)
        ):
            yield entry, call


def recorded(task: Task, call: ComparableCall) -> list[Recorded]:
    return [entry for entry, each in standing_reads(task) if each.whole == call.whole]


def answer_of(call: CallStep | Recorded) -> bytes:
    """Equal for the same result, whether a log kept it as JSON or as text, with nulls or not."""
    return canonical([_without_nulls(unwrap(call.result)), call.error])


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value


def _borrow(task: Task, gap: Gap, found: list[tuple[str, CallStep]], named: bool) -> Filling:
    if gap.beyond_filling(found[-1][1].result if found else None):
        return Filling(gap, reason=AFTER_WRITE)
    if gap.call.tool.name not in task.tools_by_name:
        return Filling(gap, reason="the task no longer has this tool")
    if recorded(task, gap.call):
        return Filling(gap, reason=ALREADY_FILLED)
    if not found:
        where = "that conversation does not have" if named else "no newer conversation has"
        return Filling(gap, reason=f"{where} this lookup, untouched by a write")
    if len(answers := {answer_of(step): id for id, step in found}) > 1:
        ids = listed(list(dict.fromkeys(answers.values()))[:3])
        return Filling(gap, reason=f"the results in {ids} disagree")
    id, step = found[-1]
    if step.error and not named and len({each for each, _ in found}) == 1:
        return Filling(gap, reason=f"only {id} has it, as an error that may have been passing")
    if not (named or within_reach(task, step)):
        reason = f"it may be another customer's record; if it is not, give --from {id}"
        return Filling(gap, reason=reason)
    entry = Recorded(
        tool=step.tool,
        arguments=step.named_arguments,
        result=step.result,
        error=step.error,
        conversation=id,
        origin="borrowed",
    )
    return Filling(gap, entry)


def _with(task: Task, entry: Recorded, replaced: Sequence[Recorded] = ()) -> Task:
    kept = [each for each in task.recording if each not in replaced]
    return task.model_copy(update={"recording": [*kept, entry]})
