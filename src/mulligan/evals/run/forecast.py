"""What a run would spend. A trial is sized by its task's references."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep, agent_calls
from mulligan.core.jsontext import dumps
from mulligan.core.progress import Note, Progress
from mulligan.core.run import Run
from mulligan.core.task import Task
from mulligan.evals.benchmark.file import load_benchmark, select
from mulligan.evals.gate.baseline import load_baseline
from mulligan.evals.gate.sequential import trial_range
from mulligan.evals.grade.judge import judge_call
from mulligan.evals.replay.stopping import rules_to_play_with
from mulligan.evals.run.folder import RunFolder
from mulligan.evals.run.job import RunRequest, runnable
from mulligan.evals.run.person import person_calls
from mulligan.models.forecast import Bounds, Call, DryRun, Forecaster, size, tokens_in
from mulligan.models.names import is_model
from mulligan.models.words import reader_calls
from mulligan.settings import Settings

_SPREAD = 2
"""Another agent's runs of the same tasks mostly take from half to twice the tokens."""
_A_REPLY = AgentStep(text="word " * 60)


def forecast_run(
    request: RunRequest,
    settings: Settings,
    progress: Progress,
    *,
    times_of: Callable[[Task], Bounds] | None = None,
    forecaster: Forecaster | None = None,
) -> DryRun:
    """No agent is started or imported, no model is called, and nothing is written.

    A job of several runs says how many trials a task gets, and brings what else it spends.
    """
    judge, person, reader = request.roles(settings)
    chosen = select(load_benchmark(request.benchmark), request.tasks, request.split)
    tasks = runnable(chosen, bool(judge), bool(person), progress)
    if request.guard:
        rules_to_play_with(settings, tasks, progress)
    if request.baseline:
        load_baseline(request.baseline)
    earlier = _resumed(request, settings)
    named = request.trials or (earlier.plan.trials if earlier else None)
    least, most = trial_range(named, gated=bool(request.baseline))
    done = Counter(
        (t.task, t.agent) for t in (earlier.trials if earlier else ()) if t.status != "error"
    )
    agents = request.distinct_agents
    names = list(earlier.plan.agents) if earlier else []

    forecaster, trials = forecaster or Forecaster(settings), Bounds()
    for index, agent in enumerate(agents):
        model = agent if isinstance(agent, str) and is_model(agent, settings) else None
        name = agent if agent in names or index >= len(names) else names[index]
        if not model and not str(agent).startswith("recorded:"):
            forecaster.unknown.append(_own_agent(index, len(agents)))
        for task in tasks:
            had = done[task.slug, name] if isinstance(name, str) else 0
            times = Bounds(least=max(0, least - had), most=max(0, most - had))
            times = times_of(task) if times_of else times
            trials += times
            calls = partial(_agent_calls, task, request.instructions or task.instructions)
            runs = sorted(_runs(task), key=lambda steps: size(calls(steps)))
            short, long = runs[0], runs[-1]
            add = partial(forecaster.add, times=times)
            add("agent", model, [*calls(short)], [*calls(long)], spread=_SPREAD)
            if person:
                fewest, most_calls = person_calls(task, short), person_calls(task, long)
                add("person", person, fewest, most_calls, spread=_SPREAD)
            if judge and any(each.check is None for each in task.criteria):
                add("judge", judge, [judge_call(task, short)], [judge_call(task, long)])
            if reader:
                add("reader", reader, [], reader_calls(long, task.tools))
    return forecaster.result(len(tasks), trials)


def _resumed(request: RunRequest, settings: Settings) -> Run | None:
    if not request.resume:
        return None
    folder = RunFolder(request.out) if request.out else RunFolder.latest(settings.home)
    return folder.load() if folder.holds_run else None


def _own_agent(index: int, among: int) -> Note:
    which = f"agent {index + 1}" if among > 1 else "the agent"  # A URL may hold a secret.
    return Note(
        text=f"{which} makes its own model calls, whose cost is unknown until it has run",
        advice="One trial a task shows it, where the agent's calls are counted.",
        code="agent_cost_unknown",
    )


def _runs(task: Task) -> list[list[Step]]:
    """Without references: a reply to each turn, and that with every recorded call as well."""
    if task.references:
        return [reference.steps for reference in task.references]
    turns = task.person.turns or [task.person.brief]
    talk: list[Step] = [step for turn in turns for step in (UserStep(text=turn), _A_REPLY)]
    calls = [
        CallStep(tool=entry.tool, arguments=entry.arguments, result=entry.result)
        for entry in task.recording
        if entry.origin == "own"
    ]
    return [[*task.history, *talk], [*task.history, talk[0], *calls, *talk[1:]]]


def _agent_calls(task: Task, instructions: str, steps: Sequence[Step]) -> Iterator[Call]:
    """Each message and each call is a request, which reads all that came before it."""
    own = dict(agent_calls(steps))
    shown = {"name", "description", "parameters"}
    read = tokens_in(instructions + dumps([tool.model_dump(include=shown) for tool in task.tools]))
    for number, step in enumerate(steps, start=1):
        if isinstance(step, CallStep) and number not in own:
            continue  # The person made it, out of the agent's sight.
        written = tokens_in(
            dumps([step.tool, step.arguments]) if isinstance(step, CallStep) else step.text
        )
        if number > len(task.history) and not isinstance(step, UserStep):
            yield read, written
        read += written + (tokens_in(dumps(step.result)) if isinstance(step, CallStep) else 0)
