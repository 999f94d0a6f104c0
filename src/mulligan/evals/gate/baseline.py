"""What a later run is held to: each task's counts and hash, and nothing that was said."""

from collections import Counter, defaultdict
from math import inf
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from mulligan.core.data import Data, invalid, optional, problems
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import dumps
from mulligan.core.run import Hashed, Run
from mulligan.core.statistics import Score
from mulligan.core.trial import Status
from mulligan.core.wording import counted, listed
from mulligan.evals.gate.excess_turns import mean_turns
from mulligan.evals.run.folder import RunFolder
from mulligan.files import read_json, write_text


class Accepted(Hashed):
    """One task's result."""

    passed: int = Field(ge=0)
    graded: int = Field(ge=0)
    turns: float | None = optional(None)
    """The mean person-facing turns of its passing trials."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passed > self.graded:
            raise invalid("more trials passed than were graded")
        if self.turns is not None and not 0 <= self.turns < inf:
            raise invalid("turns are a number from 0 up")
        return self

    @property
    def score(self) -> Score:
        return Score(self.passed, self.graded)


class Baseline(Data):
    format: Literal["mulligan.baseline/v1"]
    judge: str | None = None
    person: str | None = None
    agents: dict[str, dict[str, Accepted]] = Field(min_length=1)
    """Results by agent, then by task."""

    @classmethod
    def of(cls, run: Run) -> "Baseline":
        # Reruns were chosen for having failed, so they would bias the counts.
        counts = tally(run, reruns=False)
        agents: dict[str, dict[str, Accepted]] = {name: {} for name in run.plan.agents}
        for name, tasks in agents.items():
            means = mean_turns(run, name)
            for task in run.plan.tasks:
                passed, graded = score(counts[task.slug, name])
                turns = None if (mean := means.get(task.slug)) is None else round(mean, 3)
                tasks[task.slug] = Accepted(
                    passed=passed, graded=graded, hash=task.hash, aliases=task.aliases, turns=turns
                )
        plan = run.plan
        return cls(
            format="mulligan.baseline/v1", judge=plan.judge, person=plan.person, agents=agents
        )

    def agent_for(self, name: str) -> str:
        """Whom the agent `name` is held to: its namesake, or the only one."""
        if name in self.agents:
            return name
        if len(self.agents) > 1:
            raise MulliganError(
                f'the baseline has several agents, {listed(self.agents)}, and none is "{name}".',
                advice="Make a baseline of one: mulligan evals accept DIR FILE --agent NAME",
            )
        return next(iter(self.agents))

    def only(self, agent: str | None) -> "Baseline":
        if agent is None:
            return self
        if agent not in self.agents:
            raise MulliganError(f'there is no agent "{agent}".', advice=suggest(agent, self.agents))
        return self.model_copy(update={"agents": {agent: self.agents[agent]}})


def tally(run: Run, *, reruns: bool) -> dict[tuple[str, str], Counter[Status]]:
    """How trials ended, by task and agent."""
    counts: dict[tuple[str, str], Counter[Status]] = defaultdict(Counter)
    for trial in run.trials:
        if reruns or not trial.rerun:
            counts[trial.task, trial.agent][trial.status] += 1
    return counts


def score(counts: Counter[Status]) -> Score:
    return Score(counts["pass"], counts["pass"] + counts["fail"])


def load_baseline(path: Path) -> Baseline:
    """From a run's folder, or from the file that `evals accept` writes."""
    if path.is_dir():
        return Baseline.of(RunFolder(path).load())
    content = read_json(path)
    advice = "Give a run's folder, or a file written by: mulligan evals accept DIR FILE"
    if not (isinstance(content, dict) and "mulligan.baseline/" in str(content.get("format"))):
        raise MulliganError("this is not a baseline.", where=str(path), advice=advice)
    try:
        return Baseline.model_validate(content)
    except ValidationError as error:
        problem = f"it is damaged, or from a newer Mulligan: {problems(error)[0]}"
        raise MulliganError(problem, where=str(path), advice=advice) from None


def accept(
    run: Run,
    *,
    agent: str | None = None,
    earlier: Baseline | None = None,
    allow_incomplete: bool = False,
) -> Baseline:
    """The run as a baseline. Tasks that it left out on purpose keep their `earlier` results."""
    baseline = Baseline.of(run).only(agent)
    results = [result for tasks in baseline.agents.values() for result in tasks.values()]
    if not any(result.graded for result in results):
        raise MulliganError("the run has no graded trial.", advice="Run it again.")
    ungraded = sum(max(0, run.plan.trials - result.graded) for result in results)
    if ungraded and not allow_incomplete:
        raise MulliganError(
            f"the run is incomplete: {counted(ungraded, 'trial')} errored or did not run.",
            advice="Finish it with `evals run --resume`, or accept it with --allow-incomplete.",
        )
    agents = {}
    for name, tasks in baseline.agents.items():
        graded = {slug: result for slug, result in tasks.items() if result.graded}
        untried = {*run.plan.unselected, *(tasks.keys() - graded.keys())}
        before = earlier.agents[earlier.agent_for(name)] if earlier and untried else {}
        agents[name] = {slug: before[slug] for slug in untried & before.keys()} | graded
    return baseline.model_copy(update={"agents": agents})


def save_baseline(path: Path, baseline: Baseline) -> None:
    """One line a task, in a fixed order, so that a diff shows just the tasks that moved."""
    head = "".join(
        f" {dumps(key)}: {dumps(value)},\n" for key, value in baseline if key != "agents"
    )
    agents = ",\n".join(
        f"  {dumps(name)}: {{\n"
        + ",\n".join(f"   {dumps(slug)}: {dumps(tasks[slug])}" for slug in sorted(tasks))
        + "\n  }"
        for name, tasks in sorted(baseline.agents.items())
    )
    write_text(path, f'{{\n{head} "agents": {{\n{agents}\n }}\n}}')
