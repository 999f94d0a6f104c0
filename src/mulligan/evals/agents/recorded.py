"""`recorded:FILE#ID`: an agent that does what a logged conversation's agent did."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep
from mulligan.core.conversation.overlap import step_key
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest, dumps
from mulligan.evals.agents.protocol import Agent, TakeTurn
from mulligan.evals.replay.episode import Episode
from mulligan.ingest.logs import store_of
from mulligan.privacy.secrets import steps_as_in
from mulligan.settings import Misread


class RecordedAgent(Agent):
    """Plays its steps turn by turn, and all that remain on the person's last turn."""

    def __init__(self, name: str, steps: Sequence[Step]) -> None:
        self.name = name
        self.fingerprint = digest(dumps(steps))
        self._steps = steps

    @classmethod
    def load(cls, written: str) -> "RecordedAgent":
        file, _, id = written.removeprefix("recorded:").partition("#")
        with store_of([file], Misread(), strict=False) as log:
            logged = [c for c in log.conversations if c.id.startswith(id)]
        found = [c for c in logged if c.id == id] or logged
        if len(found) != 1:
            raise MulliganError(
                f'{len(found) or "no"} conversations in it have an id that starts with "{id}".',
                where=file,
                advice="Write recorded:FILE#ID, with a file of exported conversations.",
                code="no_such_recorded_agent",
            )
        return cls(written, found[0].steps)

    @asynccontextmanager
    async def join(self, episode: Episode) -> AsyncIterator[TakeTurn]:
        turns = _turns_of(steps_as_in(episode.task, self._steps), episode.task.history)

        async def take_turn() -> None:
            for _ in range(len(turns) if episode.last_turn else min(1, len(turns))):
                for step in turns.pop(0):
                    if isinstance(step, AgentStep):
                        episode.say(step.text)
                    else:
                        episode.answer(step.tool, step.arguments)

        yield take_turn


def _turns_of(steps: Sequence[Step], history: Sequence[Step]) -> list[list[AgentStep | CallStep]]:
    """The agent's steps after each of the person's messages. A greeting joins the first turn."""
    turns: list[list[AgentStep | CallStep]] = [[]]
    opened = False
    given = len(history)
    if history and list(map(step_key, steps[:given])) == list(map(step_key, history)):
        steps, opened = steps[given:], True
    for step in steps:
        if isinstance(step, UserStep):
            turns += [[]] if opened else []
            opened = True
        elif isinstance(step, AgentStep) or step.by == "agent":
            turns[-1].append(step)
    return turns
