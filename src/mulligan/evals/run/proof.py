"""Having an agent at a URL show that it uses the stand-in, at the least risk if it does not."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from mulligan.core.checks import AllOf, AnyOf, Called, Check, InOrder
from mulligan.core.conversation import AgentStep, agent_calls
from mulligan.core.errors import MulliganError
from mulligan.core.progress import Note
from mulligan.core.task import Task
from mulligan.core.trial import Trial
from mulligan.core.wording import counted, shorten
from mulligan.evals.agents.protocol import Agent
from mulligan.evals.run.trial_loop import Key
from mulligan.evals.soundness.mutants import checks_in

_CHANCES = 3
_ADVICE = (
    "Have it send every tool call to the mcp_url or tools_url of each turn. A call in the turn "
    'marked "probe" shows that it does.'
)


async def prove(
    agent: Agent,
    keys: Sequence[Key],
    tasks: Mapping[str, Task],
    play: Callable[[Key], Awaitable[Trial]],
    played: dict[Key, Trial],
) -> Note | None:
    """Play trials into `played`, one at a time, until the agent has called the stand-in.

    It is stopped where its silence tells against it. A note says that it was never put to the test.
    """
    needing = {slug for slug, task in tasks.items() if _needs_a_call(task)}
    writes = {slug: _writes(task) for slug, task in tasks.items()}
    waiting = [key for key in keys if tasks[key[0]].tools]
    telling = [key for key in waiting if key[0] in needing]
    chances = _CHANCES
    for key in sorted(telling or waiting, key=lambda key: (writes[key[0]], key[2])):
        if agent.proven or chances <= 0:
            break
        played[key] = await play(key)
        if telling:  # Where a write was due, it may have happened for real.
            chances -= _CHANCES if writes[key[0]] else 1
        elif writes[key[0]]:
            chances -= 1
    if agent.proven or not played:
        return None
    missed = telling and any(trial.broke != "harness" for trial in played.values())
    if missed or len(played) < len(waiting):
        raise MulliganError(
            "it has not shown that it uses the stand-in's tools, so its real ones may be running. "
            f"It called none in a probe, nor in {counted(len(played), 'trial')}, and the run was "
            f"stopped. {_ending(list(played.values())[-1])}",
            where=agent.name,
            advice=_ADVICE,
            code="stand_in_unused",
        )
    text = f"{agent.name} never called the stand-in, so it is not known that it uses it"
    return Note(text=text, advice=_ADVICE, code="stand_in_unproven")


def _needs_a_call(task: Task) -> bool:
    checks = (criterion.without_judge for criterion in task.criteria)
    return any(map(_is_met_only_by_a_call, checks))


def _is_met_only_by_a_call(check: Check | None) -> bool:
    match check:
        case Called():
            return check.times != 0
        case AllOf(all=parts) | InOrder(in_order=parts):
            return any(map(_is_met_only_by_a_call, parts))
        case AnyOf(any=parts):
            return all(map(_is_met_only_by_a_call, parts))
    return False


def _writes(task: Task) -> int:
    """How many tools that change something the task may draw the agent to, rightly or not."""
    named = {
        *(part.called for _, part in checks_in(task) if isinstance(part, Called)),
        *(entry.tool for entry in task.recording),
        *(call.tool for known in task.references for _, call in agent_calls(known.steps)),
    }
    return sum(tool.kind != "read" and tool.name in named for tool in task.tools)


def _ending(trial: Trial) -> str:
    replies = [step.text for step in trial.steps if isinstance(step, AgentStep)]
    if trial.broke in ("agent", "harness") or not replies:
        return f"In {trial.task}, {trial.cause or 'it said nothing'}."
    return f'In {trial.task}, it said: "{shorten(replies[-1], 200)}"'
