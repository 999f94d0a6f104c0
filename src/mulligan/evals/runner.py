"""Running every trial of a benchmark."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from mulligan.core.task import Task
from mulligan.core.trial import Trial
from mulligan.evals.agents import start_agent
from mulligan.evals.environment import Recording
from mulligan.evals.run_folder import RunFolder
from mulligan.evals.trial_loop import play
from mulligan.settings import Limits


async def run_trials(
    tasks: Sequence[Task],
    agents: Sequence[str],
    *,
    trials: int,
    concurrency: int,
    limits: Limits,
    folder: RunFolder,
    on_trial: Callable[[Trial], None],
) -> list[Trial]:
    """Each trial is saved as it ends."""
    done: dict[int, Trial] = {}
    async with AsyncExitStack() as stack:
        started = []
        for reference in dict.fromkeys(agents):
            started.append(await start_agent(reference))
            stack.push_async_callback(started[-1].close)
        jobs = enumerate(
            (task, recording, agent, number)
            for task in tasks
            for recording in [Recording(task)]
            for agent in started
            for number in range(1, trials + 1)
        )

        async def work() -> None:
            for index, job in jobs:
                done[index] = await play(*job, limits)
                folder.save(done[index])
                on_trial(done[index])

        await asyncio.gather(*(work() for _ in range(concurrency)))
    return [done[index] for index in sorted(done)]
