"""Playing one trial from the person's first message to its grade."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from mulligan.core.conversation import CallStep
from mulligan.core.conversation.effort import effort_in
from mulligan.core.patterns import SlowPattern
from mulligan.core.rules import Rule
from mulligan.core.task import Task
from mulligan.core.trial import Grade, Trial
from mulligan.core.usage import Usage
from mulligan.evals.agents.faults import AgentFault, HarnessFault, LastingFault, TooLong
from mulligan.evals.agents.protocol import Agent
from mulligan.evals.grade.conduct import with_conduct
from mulligan.evals.grade.grader import grade_with_judge, ungraded_for
from mulligan.evals.replay.environment import Environment, Live, Recording
from mulligan.evals.replay.episode import Episode
from mulligan.evals.replay.toolbox import ModelCall, TrialOver
from mulligan.evals.run.person import ModelPerson, Script
from mulligan.models.errors import ContextTooLong, ModelFailure, OverRateLimit, Refused
from mulligan.models.journal import ReplyJournal
from mulligan.models.model import Meter, Model
from mulligan.models.words import Words
from mulligan.privacy.secrets import hides_from_patterns
from mulligan.settings import Limits, Price

ATTEMPTS = 3

Key = tuple[str, str, int]
"""A trial's task, agent and number."""


@dataclass(frozen=True)
class Harness:
    """All that stands around the agent in every trial of a run."""

    limits: Limits
    judge: Model | None = None
    person: Model | None = None
    reader: Model | None = None
    instructions: str | None = None
    """Given to the agent in place of each task's own."""
    masked_fails: bool = False
    live: Mapping[str, Live] | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    guard: Sequence[Rule] = ()
    """The rules that stop a call before it reaches the replay."""

    async def play(
        self,
        task: Task,
        recording: Recording,
        agent: Agent,
        number: int,
        journal: ReplyJournal | None = None,
    ) -> Trial:
        """One trial. A fault that is not the agent's starts it afresh, and at last is an error."""
        words = self._words()
        meters = {
            "agent": Meter(journal=journal),
            "person": Meter(journal=journal),
            "reader": words.meter,
        }
        for attempt in range(1, ATTEMPTS + 1):
            started = time.monotonic()
            episode = Episode(
                task,
                Environment(recording, self.live),
                _most_steps(self.limits, task),
                meters["agent"],
                self.guard,
            )
            episode.new_instructions = self.instructions
            person = self._person(task, meters["person"], words)
            fault = await self._converse(episode, agent, person)
            fault = episode.fault or fault
            meters["agent"].usage += self._priced(episode.model_calls)
            may_clear = isinstance(fault, HarnessFault) and not isinstance(fault, LastingFault)
            if not may_clear or attempt == ATTEMPTS:
                break
            await asyncio.sleep(0.25 * attempt**2)
        trial = Trial(
            **dict(await _grade_of_fault(task, episode, fault, words)),
            task=task.slug,
            agent=agent.name,
            trial=number,
            attempts=attempt,
            off_script=person.off_script,
            unfollowed=person.unfollowed,
            seconds=round(time.monotonic() - started, 3),
            usage={role: meter.usage for role, meter in meters.items() if meter.usage != Usage()},
            instructions=self.instructions,
            ignored_instructions=self.instructions is not None and not episode.took_instructions,
            steps=episode.steps,
        )
        words.meter = Meter()  # What it has used so far is in the trial.
        return await self.graded(task, trial, words)

    async def graded(self, task: Task, trial: Trial, words: Words | None = None) -> Trial:
        """`trial` with a new grade, if its conversation ran to the end."""
        if trial.broke in ("agent", "harness"):
            return trial
        meter, words = Meter(), words or self._words()
        result = await grade_with_judge(
            task, trial.steps, self.judge, meter, f"trial {trial.trial}", words
        )
        turns = effort_in(task, trial.steps).turns
        trial = trial.model_copy(update=dict(result) | {"turns": turns})
        try:
            conduct = partial(with_conduct, task, trial, masked_fails=self.masked_fails)
            trial = await words.settled(conduct)
        except (ModelFailure, SlowPattern) as failure:
            trial = trial.model_copy(update=dict(ungraded_for(failure)))
        usage = dict(trial.usage)
        for role, used in (("judge", meter.usage), ("reader", words.meter.usage)):
            if used != Usage():
                usage[role] = usage.get(role, Usage()) + used
        return trial.model_copy(update={"usage": usage})

    async def graded_again(self, task: Task, saved: Trial) -> Trial:
        """As `graded`, for a trial whose secrets were masked when it was saved."""
        if saved.broke in ("agent", "harness") or not hides_from_patterns(task, saved.steps):
            return await self.graded(task, saved)
        cause = "a pattern cannot be tried on a secret of the agent's, which was not saved"
        unknown = Grade(status="error", reward=None, cause=cause, broke="harness")
        return saved.model_copy(update=dict(unknown))

    def _priced(self, calls: Sequence[ModelCall]) -> Usage:
        if not calls:
            return Usage()
        from mulligan.models.prices import reported_usage

        return sum((reported_usage(*call, self.prices) for call in calls), Usage())

    def _words(self) -> Words:
        # One request at a time, as a trial on a cluster can pause for only one.
        return Words(self.reader, at_once=1, strict=True)

    def _person(self, task: Task, meter: Meter, words: Words) -> Script | ModelPerson:
        if self.person is None:
            return Script(task, words)
        return ModelPerson(task, self.person, meter, self.limits.turns, words)

    async def _converse(
        self, episode: Episode, agent: Agent, person: Script | ModelPerson
    ) -> AgentFault | HarnessFault | None:
        """The agent gets a turn after every message. Only its own turns count against its time."""
        seconds_left = self.limits.seconds
        try:
            async with agent.join(episode) as take_turn:
                agents_move = bool(episode.task.history)
                while not (episode.out_of_steps or episode.fault):
                    if not agents_move:
                        if not (message := await person.speak(episode.steps)):
                            break
                        episode.hear(message)
                    agents_move = False
                    started = time.monotonic()
                    async with asyncio.timeout(seconds_left if agent.timed else None):
                        await take_turn()
                    seconds_left -= time.monotonic() - started
        except TimeoutError:
            return AgentFault(f"the agent passed the time limit of {self.limits.seconds:g} s")
        except SlowPattern as slow:
            return LastingFault(slow.problem)
        except ModelFailure as failure:
            return _of_a_failed_call(failure)
        except (AgentFault, HarnessFault) as fault:
            if not episode.out_of_steps:
                return _for_want_of_a_field(fault, episode) or fault
        except TrialOver:
            pass
        finally:
            episode.end()
        if episode.out_of_steps:
            most = _most_steps(self.limits, episode.task)
            return AgentFault(f"the agent passed the step limit of {most}")
        return None


def _most_steps(limits: Limits, task: Task) -> int:
    """A limit that nobody chose must not fail the very run that the task holds to be right."""
    if "steps" in limits.model_fields_set or not task.right_run:
        return limits.steps
    return max(limits.steps, 2 * (len(task.right_run.steps) - len(task.history)))


def _of_a_failed_call(failure: ModelFailure) -> HarnessFault:
    if isinstance(failure, Refused | OverRateLimit):  # Neither is about the model's context.
        return LastingFault(str(failure))
    if isinstance(failure, ContextTooLong):
        return TooLong(f"{TooLong.CAUSE}: {failure}")
    return HarnessFault(str(failure))


def _for_want_of_a_field(fault: AgentFault | HarnessFault, episode: Episode) -> LastingFault | None:
    """Code that takes a field from a derived result may miss one that the real result has."""
    last = episode.steps[-1] if episode.steps else None
    is_derived = isinstance(last, CallStep) and last.answered == "derived"
    if is_derived and isinstance(fault, AgentFault) and "KeyError" in str(fault):
        return LastingFault(f"a derived result has only the fields that are known, and {fault}")
    return None


async def _grade_of_fault(
    task: Task, episode: Episode, fault: AgentFault | HarnessFault | None, words: Words
) -> Grade:
    if isinstance(fault, AgentFault):
        verdicts = (
            await grade_with_judge(task, episode.steps, None, Meter(), words=words)
        ).verdicts
        return Grade(status="fail", reward=0.0, verdicts=verdicts, cause=str(fault), broke="agent")
    if fault:
        cause = str(fault) if isinstance(fault, LastingFault) else f"{fault} ({ATTEMPTS} attempts)"
        return Grade(status="error", reward=None, cause=cause, broke="harness")
    return Grade(status="error", reward=None, cause="not graded yet", broke="judge")
