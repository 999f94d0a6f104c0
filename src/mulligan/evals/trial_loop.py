"""Playing one trial from the person's first message to its grade."""

import asyncio
import time

from mulligan.core.task import Task
from mulligan.core.trial import Grade, Trial
from mulligan.evals.agents.protocol import Agent
from mulligan.evals.environment import Environment, Recording
from mulligan.evals.episode import Episode
from mulligan.evals.faults import AgentFault, HarnessFault
from mulligan.evals.grading import grade
from mulligan.evals.person import Player, Script
from mulligan.evals.toolbox import TrialOver
from mulligan.settings import Limits

ATTEMPTS = 3


async def play(
    task: Task, recording: Recording, agent: Agent, number: int, limits: Limits
) -> Trial:
    """One trial. A fault that is not the agent's starts it afresh, and at last is an `error`."""
    for attempt in range(1, ATTEMPTS + 1):
        started = time.monotonic()
        episode, person = Episode(task, Environment(recording), limits.steps), Script(task)
        try:
            await _converse(episode, agent, person, limits)
            result = grade(task, episode.steps)
        except AgentFault as fault:
            verdicts = grade(task, episode.steps).verdicts
            result = Grade(status="fail", reward=0.0, verdicts=verdicts, cause=str(fault))
        except HarnessFault as fault:
            result = Grade(status="error", reward=None, cause=f"{fault} ({attempt} attempts)")
            if attempt < ATTEMPTS:
                await asyncio.sleep(0.25 * attempt**2)
                continue
        break
    return Trial(
        **dict(result),
        task=task.slug,
        agent=agent.name,
        trial=number,
        off_script=person.off_script,
        seconds=round(time.monotonic() - started, 3),
        steps=episode.steps,
    )


async def _converse(episode: Episode, agent: Agent, person: Player, limits: Limits) -> None:
    """The agent gets a turn after every message. Only its own turns count against its time."""
    seconds_left = limits.seconds
    try:
        async with agent.join(episode) as take_turn:
            while not episode.out_of_steps and (message := await person.speak(episode.steps)):
                episode.hear(message)
                started = time.monotonic()
                async with asyncio.timeout(seconds_left):
                    await take_turn()
                seconds_left -= time.monotonic() - started
    except TimeoutError:
        raise AgentFault(f"the agent passed the time limit of {limits.seconds:g} s") from None
    except TrialOver:
        pass
    finally:
        episode.end()
    if episode.out_of_steps:
        raise AgentFault(f"the agent passed the step limit of {limits.steps}")
