"""What a later run is held to: each task's counts and hash, and nothing that was said."""

from collections import Counter
from math import inf
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from mulligan.core.data import Data, invalid, optional
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import dumps
from mulligan.core.progress import Note
from mulligan.core.run import Hashed, Plan, Run
from mulligan.core.statistics import Score
from mulligan.core.trial import Status
from mulligan.core.wording import counted, listed, some
from mulligan.evals.gate.excess_turns import mean_turns
from mulligan.evals.gate.slips import NAMES, Slip, Slips, slips_of
from mulligan.evals.run.folder import RunFolder, validated
from mulligan.files import read_json, write_text
from mulligan.privacy.secrets import masked_names


class Accepted(Hashed):
    """One task's result."""

    passed: int = Field(ge=0)
    graded: int = Field(ge=0)
    turns: float | None = optional(None)
    """The mean person-facing turns of its passing trials."""
    slips: Slips | None = optional(None)
    """Releases before 0.3 did not count them."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passed > self.graded:
            raise invalid("more trials passed than were graded")
        if self.turns is not None and not 0 <= self.turns < inf:
            raise invalid("turns are a number from 0 up")
        for counts in (self.slips or {}).values():
            if len(counts) > self.graded or min(counts, default=1) < 1:
                raise invalid("slips are a count from 1 up for each graded trial that had any")
        return self

    @property
    def score(self) -> Score:
        return Score(self.passed, self.graded)


class Baseline(Data):
    format: Literal["mulligan.baseline/v1"]
    judge: str | None = None
    person: str | None = None
    reader: str | None = None
    guard: dict[str, str] = optional({})
    """As in the run's plan. The guard is part of what is measured, so it may differ."""
    agents: dict[str, dict[str, Accepted]] = Field(min_length=1)
    """Results by agent, then by task."""
    source: str = Field(default="", exclude=True)
    """Its file or folder, as the user named it."""

    @classmethod
    def of(cls, run: Run, source: str = "") -> "Baseline":
        # Reruns were chosen for having failed, so they would bias the counts.
        counts, trials = run.tally(reruns=False), run.by_task()
        agents: dict[str, dict[str, Accepted]] = {name: {} for name in run.plan.agents}
        for name, tasks in agents.items():
            means = mean_turns(run, name)
            for task in run.plan.tasks:
                passed, graded = score(counts[task.slug, name])
                turns = None if (mean := means.get(task.slug)) is None else round(mean, 3)
                slips = slips_of(each for each in trials[task.slug, name] if not each.rerun)
                if passed:  # Its pass rate guards it.
                    slips.pop("worse_failures", None)
                tasks[task.slug] = Accepted(
                    passed=passed,
                    graded=graded,
                    hash=task.hash,
                    aliases=task.aliases,
                    turns=turns,
                    slips=slips,
                )
        plan = run.plan
        return cls(
            format="mulligan.baseline/v1",
            judge=plan.judge,
            person=plan.person,
            reader=plan.reader,
            guard=plan.guard,
            agents=agents,
            source=source,
        )

    def graded_otherwise(self, other: "Baseline | Plan") -> dict[str, tuple[str, str]]:
        """Each of those around the agent that is known to differ: ours, and the other's."""
        readers = self.reader, other.reader
        if not all(readers):
            # Releases that recorded none had no model as a reader.
            readers = _if_model(self.reader), _if_model(other.reader)
        roles = {
            "judge": (self.judge, other.judge),
            "simulated person": (self.person, other.person),
            "reader of words": readers,
        }
        return {role: (a or "none", b or "none") for role, (a, b) in roles.items() if a != b}

    def agent_for(self, name: str) -> str:
        """Whom the agent `name` is held to: its namesake, or the only one."""
        if name in self.agents:
            return name
        if len(self.agents) > 1:
            raise MulliganError(
                f'the baseline has several agents, {listed(self.agents)}, and none is "{name}".',
                advice="Accept a baseline of one agent.",
                code="baseline_of_several",
            )
        return next(iter(self.agents))

    def slugs(self) -> tuple[set[str], set[str]]:
        """Of all its tasks, and of those that passed at least once."""
        results = [item for tasks in self.agents.values() for item in tasks.items()]
        return {slug for slug, _ in results}, {slug for slug, each in results if each.passed}

    def slipping(self, slip: Slip) -> set[str]:
        results = (item for tasks in self.agents.values() for item in tasks.items())
        return {slug for slug, result in results if slip in (result.slips or ())}

    def only(self, agent: str | None) -> "Baseline":
        if agent is None:
            return self
        if agent not in self.agents:
            raise MulliganError(
                f'there is no agent "{agent}".',
                advice=suggest(agent, self.agents),
                code="no_such_agent",
            )
        return self.model_copy(update={"agents": {agent: self.agents[agent]}})


def _if_model(reader: str | None) -> str | None:
    return reader if reader and "#" in reader else None


def score(counts: Counter[Status]) -> Score:
    return Score(counts["pass"], counts["pass"] + counts["fail"])


def load_baseline(path: Path) -> Baseline:
    """From a run's folder, or from an accepted baseline's file."""
    if path.is_dir():
        return Baseline.of(RunFolder(path).load(), str(path))
    content = read_json(path)
    advice = "Give a run's folder, or the file of an accepted run."
    if not (isinstance(content, dict) and "mulligan.baseline/" in str(content.get("format"))):
        raise MulliganError(
            "this is not a baseline.", where=str(path), advice=advice, code="not_a_baseline"
        )
    baseline = validated(Baseline, content, path, advice=advice, code="not_a_baseline")
    agents = {new: baseline.agents[name] for name, new in masked_names(baseline.agents).items()}
    return baseline.model_copy(update={"agents": agents, "source": str(path)})


class Acceptance(Data):
    """The baseline that was written."""

    file: Path
    agents: list[str]
    tasks: int
    known_failing: list[str]
    no_longer_guarded: list[str]
    left_out: list[str]
    slips: dict[Slip, list[str]] = optional({})
    """The tasks that have each kind for the first time. The gate no longer holds for those."""
    cut_short: Path | None = Field(default=None, exclude=True)
    """The run's folder, if the gate chose its trials."""

    @property
    def notes(self) -> list[Note]:
        notes = []
        if self.tasks == len(self.known_failing):
            text = "no task passed in this run, so a gate on this baseline never passes."
            notes.append(Note(text=text, code="nothing_guarded"))
        if slugs := some(self.no_longer_guarded):
            text = f"passed in the baseline that this replaces, and no longer guarded: {slugs}."
            notes.append(Note(text=text, code="no_longer_guarded"))
        for slip, tasks in self.slips.items():
            text = f"now accepted, so only more of them will hold the gate: {NAMES[slip]} on "
            notes.append(Note(text=f"{text}{some(tasks)}.", code="slips_accepted"))
        if slugs := some(self.left_out):
            text = f"not graded in this run, so not in the baseline: {slugs}."
            notes.append(Note(text=text, code="left_out_of_baseline"))
        if self.cut_short:
            text = "the gate chose this run's trials, so only each task's first two are kept."
            advice = "For a stronger baseline, resume the run with five trials and accept it again."
            facts = {"folder": self.cut_short}
            notes.append(Note(text=text, advice=advice, code="few_trials", facts=facts))
        return notes


def accept_into(
    file: Path, folder: RunFolder, *, agent: str | None, allow_incomplete: bool
) -> Acceptance:
    """Write the run as a baseline. Tasks that it did not try keep the results that `file` has."""
    run = folder.load()
    earlier, baseline = _replaced(file), Baseline.of(run).only(agent)
    results = [result for tasks in baseline.agents.values() for result in tasks.values()]
    if not any(result.graded for result in results):
        raise MulliganError("the run has no graded trial.", advice="Run it again.")
    if run.plan.trials_by == "default":
        raise MulliganError(
            "the run had one trial a task only by default, and such a baseline misses most falls.",
            advice="Resume it with five trials; or with one, if the agent always does the same.",
            code="one_trial_by_default",
            folder=str(folder.path),
        )
    ungraded = sum(max(0, run.plan.trials - result.graded) for result in results)
    if ungraded and not allow_incomplete:
        raise MulliganError(
            f"the run is incomplete: {counted(ungraded, 'trial')} errored or did not run.",
            advice="Resume it, or allow an incomplete baseline.",
            code="run_incomplete",
        )
    agents = {}
    for name, own in baseline.agents.items():
        graded = {slug: result for slug, result in own.items() if result.graded}
        untried = {*run.plan.unselected, *(own.keys() - graded.keys())}
        before = earlier.agents[earlier.agent_for(name)] if earlier and untried else {}
        if earlier and untried & before.keys() and (roles := _unlike(earlier, baseline)):
            raise MulliganError(
                f"this run has another {listed(roles)} than the tasks that it would keep.",
                where=str(file),
                advice="Accept a run of all the tasks.",
                code="baseline_of_two_kinds",
            )
        agents[name] = {slug: before[slug] for slug in untried & before.keys()} | graded
    baseline = baseline.model_copy(update={"agents": agents})
    save_baseline(file, baseline)
    tasks, passing = baseline.slugs()
    return Acceptance(
        file=file,
        agents=list(baseline.agents),
        tasks=len(tasks),
        known_failing=sorted(tasks - passing),
        no_longer_guarded=sorted(earlier.slugs()[1] - passing) if earlier else [],
        left_out=sorted({*run.plan.unselected, *(task.slug for task in run.plan.tasks)} - tasks),
        slips={
            slip: sorted(slugs)
            for slip in NAMES
            if slip != "worse_failures"
            and (slugs := baseline.slipping(slip) - (earlier.slipping(slip) if earlier else set()))
        },
        cut_short=folder.path if run.plan.trials_by == "gate" else None,
    )


def _unlike(earlier: Baseline, new: Baseline) -> list[str]:
    return [*earlier.graded_otherwise(new), *["guard"] * (earlier.guard != new.guard)]


def _replaced(file: Path) -> Baseline | None:
    """The baseline in `file`. Anything else there, the benchmark say, must not be written over."""
    if not file.is_file() or not file.stat().st_size:
        return None
    try:
        return load_baseline(file)
    except MulliganError:
        raise MulliganError(
            "this file exists and cannot be read as a baseline, so it was left alone.",
            where=str(file),
            advice="Name another file, or remove this one.",
            code="file_of_another_kind",
            path=str(file),
        ) from None


def save_baseline(path: Path, baseline: Baseline) -> None:
    """One line a task, in a fixed order, so that a diff shows just the tasks that moved."""
    head = "".join(
        f" {dumps(key)}: {dumps(value)},\n"
        for key, value in baseline.model_dump(exclude={"agents"}).items()
    )
    agents = ",\n".join(
        f"  {dumps(name)}: {{\n"
        + ",\n".join(f"   {dumps(slug)}: {_counts_first(tasks[slug])}" for slug in sorted(tasks))
        + "\n  }"
        for name, tasks in sorted(baseline.agents.items())
    )
    write_text(path, f'{{\n{head} "agents": {{\n{agents}\n }}\n}}')


def _counts_first(result: Accepted) -> str:
    return dumps({"passed": result.passed, "graded": result.graded} | result.model_dump())
