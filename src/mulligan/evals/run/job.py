"""A run from end to end: check everything, play the trials, rerun suspects, sum up."""

from asyncio import CancelledError
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field, field_serializer

from mulligan.core.data import Data, optional
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest
from mulligan.core.progress import Note, Progress, Status
from mulligan.core.run import Plan, Run
from mulligan.core.task import Task
from mulligan.core.trial import Trial
from mulligan.core.wording import listed
from mulligan.evals.agents import AgentChoice, start_agent
from mulligan.evals.agents.fence import allowance, tell_remedies
from mulligan.evals.agents.protocol import Agent
from mulligan.evals.benchmark.file import load_benchmark, select
from mulligan.evals.gate.baseline import load_baseline
from mulligan.evals.gate.comparison import Comparison, Decision, compare
from mulligan.evals.gate.excess_turns import ExcessTurns, over_references, with_limit
from mulligan.evals.gate.sequential import first_trials, reruns
from mulligan.evals.replay.live import live_tools, names_of
from mulligan.evals.replay.stopping import rules_to_play_with
from mulligan.evals.results.summary import Summary, summarise
from mulligan.evals.run.folder import RunFolder, earlier_run
from mulligan.evals.run.runner import Play, Runner
from mulligan.evals.run.trial_loop import Harness
from mulligan.evals.soundness.check import stamped
from mulligan.models.hub import Models
from mulligan.models.words import Words
from mulligan.settings import Settings


class RunRequest(Data, extra="ignore"):
    """What the user asked to run: those arguments of `workspace.evals.run` that the job reads."""

    benchmark: Path
    agents: Sequence[AgentChoice] = Field(alias="agent")
    tasks: Sequence[str]
    split: str | None
    trials: int | None
    concurrency: int
    judge: str | None
    person: str | None
    reader: str | None
    instructions: str | None
    live: Sequence[str]
    guard: bool
    fail_masked: bool
    budget: float | None
    baseline: Path | None
    out: Path | None
    resume: bool
    max_excess_turns: float | None
    cluster: str | None
    """A Dask scheduler's address."""

    @property
    def distinct_agents(self) -> list[AgentChoice]:
        return list({a if isinstance(a, str) else id(a): a for a in self.agents}.values())

    def roles(self, settings: Settings) -> tuple[str | None, str | None, str | None]:
        """The judge, the person and the reader: those that were named, or else those set."""
        usual = settings.models
        return self.judge or usual.judge, self.person or usual.person, self.reader or usual.reader


class RunResult(Data):
    """True when a release may go ahead, so that `assert mulligan.run(…)` is a gate."""

    trials: list[Trial]
    summary: Summary
    verdict: Decision | None = optional(None)
    regressed: list[str] | None = optional(None)
    comparison: Comparison | None = optional(None)
    excess_turns: list[ExcessTurns] = optional([])
    """Each agent against the limit on excess turns, if there is one."""
    folder: Path = Field(serialization_alias="run")
    budget_spent: bool = False
    plan: Plan = Field(exclude=True)

    @classmethod
    def of(
        cls,
        run: Run,
        folder: Path,
        comparison: Comparison | None = None,
        *,
        budget_spent: bool = False,
    ) -> "RunResult":
        compared = comparison.agents if comparison else ()
        limits = [each.excess_turns for each in compared if each.excess_turns]
        return cls(
            trials=run.trials,
            summary=summarise(run),
            verdict=comparison.verdict if comparison else None,
            regressed=comparison.regressed if comparison else None,
            comparison=comparison,
            excess_turns=limits if comparison else over_references(run),
            folder=folder,
            budget_spent=budget_spent,
            plan=run.plan,
        )

    @field_serializer("trials")
    def _without_steps(self, trials: list[Trial]) -> list[dict[str, Any]]:
        return [trial.row() for trial in trials]

    @property
    def exit_code(self) -> int:
        """As the command's: 0 fine, 1 failed or regressed, 3 incomplete."""
        if self.comparison:
            return self.comparison.exit_code
        limits = {each.exit_code for each in self.excess_turns}
        if self.summary.failed or 1 in limits:
            return 1
        return 3 if self.summary.errored or self.summary.not_run or 3 in limits else 0

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __repr__(self) -> str:
        unpassed = [
            f"{t.status} {t.task} #{t.trial} ({t.cause or listed(t.failed)})"
            for t in self.trials
            if t.status != "pass"
        ]
        facts = [f"{self.summary.passed} of {self.summary.attempted} passed", *unpassed[:10]]
        if self.comparison:
            gate = self.comparison
            decision = f"{gate.verdict} against {gate.baseline}, regressed: {gate.regressed}"
            facts = [decision, *gate.faults, *gate.doubts, *facts]
        held = (each for each in self.excess_turns if each.exit_code)
        facts += [" ".join(map(str, each.details())).rstrip(".") for each in held]
        return f"<RunResult: {'; '.join(facts)}; saved in {self.folder}>"

    __str__ = __repr__


async def run_job(request: RunRequest, settings: Settings, progress: Progress) -> RunResult:
    judge, person, reader = request.roles(settings)
    in_file = load_benchmark(request.benchmark)
    retired = [task.slug for task in in_file if task.retired]
    chosen = select(in_file, request.tasks, request.split)
    tasks = runnable(chosen, bool(judge), bool(person), progress)
    rules = rules_to_play_with(settings, tasks, progress) if request.guard else ()
    baseline = load_baseline(request.baseline) if request.baseline else None
    if request.out:
        folder = RunFolder(request.out)
    else:
        folder = (RunFolder.latest if request.resume else RunFolder.fresh)(settings.home)
    async with AsyncExitStack() as stack:
        models = await stack.enter_async_context(Models(settings, budget=request.budget))
        words = await Words.open(models, reader)
        harness = Harness(
            settings.limits,
            judge=await models.open(judge, cache=True) if judge else None,
            person=await models.open(person) if person else None,
            reader=words.model,
            instructions=request.instructions,
            masked_fails=request.fail_masked,
            prices=settings.prices,
            guard=rules,
        )
        agents: dict[str, Agent] = {}
        for choice in request.distinct_agents:
            agent = await start_agent(choice, tasks, models, settings, names_of(request.live))
            stack.push_async_callback(agent.close)
            if agents.setdefault(agent.name, agent) is not agent:
                raise MulliganError(f'two agents are both named "{agent.name}".')
        harness = replace(harness, live=live_tools(request.live, tasks, request.agents))
        trials, trials_by = first_trials(request.trials, gated=baseline is not None)
        plan = Plan(
            started=datetime.now(UTC),
            benchmark=str(request.benchmark),
            tasks=[stamped(task, judged=bool(judge)) for task in tasks],
            unselected=sorted(
                {task.slug for task in in_file} - {task.slug for task in chosen} - {*retired}
            ),
            retired=retired,
            agents={
                name: digest(a.fingerprint, request.instructions) for name, a in agents.items()
            },
            trials=trials,
            trials_by=trials_by,
            judge=judge,
            person=person,
            reader=words.name,
            fail_masked=request.fail_masked,
            guard={
                rule.name: digest(rule.model_dump(mode="json", exclude_defaults=True))
                for rule in rules
            },
            live=sorted(request.live),
            max_steps=settings.limits.steps,
            max_seconds=settings.limits.seconds,
        )
        stack.enter_context(folder.running())
        so_far = earlier_run(folder, plan, resume=request.resume)
        if so_far.plan.reader is None:
            text = "an earlier release began this run, and did not record what read its words"
            advice = "For grades that are all by one reader, regrade it or start a new run."
            progress.on_note(Note(text=text, advice=advice, code="reader_unrecorded"))
        so_far = with_limit(so_far, request.max_excess_turns)
        if baseline:  # One that cannot be paired is refused before anything is spent.
            for name in agents:
                baseline.agent_for(name)
        elsewhere: dict[str, Play] = {}
        if request.cluster is not None:
            from mulligan.evals.run.cluster import on_cluster

            elsewhere = await stack.enter_async_context(
                on_cluster(
                    request.cluster, tasks, agents, harness, request.live, allowance(settings)
                )
            )
            if here := [name for name in agents if name not in elsewhere]:
                text = f"an agent at a URL is played from here: {listed(here)}"
                progress.on_note(Note(text=text, code="played_from_here"))
        folder.begin(so_far.plan, tasks)
        runner = Runner(
            so_far,
            tasks,
            agents,
            harness,
            folder,
            progress,
            models.account,
            elsewhere,
            settings.home,
        )
        runner.count_planned_reruns()
        progress.status = lambda: Status(runner.played, runner.asked, "trials", models.usage)
        keys, within_budget = runner.owed(), True
        try:
            while within_budget:
                within_budget = await runner.play(keys, request.concurrency)
                if not (baseline and (keys := runner.further(reruns(baseline, runner.run)))):
                    break
        except (CancelledError, KeyboardInterrupt, MulliganError):
            note = Note(
                text="the run is unfinished",
                advice=f"It can be resumed from {folder.path}.",
                code="run_unfinished",
                facts={"folder": folder.path},
            )
            progress.on_note(note)
            raise
    tell_remedies((trial.cause for trial in runner.run.trials), progress)
    comparison = compare(baseline, runner.run) if baseline else None
    return RunResult.of(runner.run, folder.path, comparison, budget_spent=not within_budget)


def runnable(chosen: Sequence[Task], judged: bool, played: bool, progress: Progress) -> list[Task]:
    tasks = [task for task in chosen if not task.draft]
    if drafts := [task.slug for task in chosen if task.draft]:
        if not tasks:
            raise MulliganError(
                f"there are only drafts to run: {listed(drafts)}.",
                advice='Give each what its "draft" field asks for, then remove that field.',
                code="only_drafts",
            )
        progress.on_note(Note(text=f"drafts are not run: {listed(drafts)}", code="drafts_not_run"))
    if not played and (unscripted := [t.slug for t in tasks if not (t.person.turns or t.history)]):
        raise MulliganError(
            f"these tasks have no script for the person: {listed(unscripted)}.",
            advice="Have a model play the person.",
            code="person_needed",
        )
    if stale := [task.slug for task in tasks if task.stale]:
        text = f"these tasks are marked stale: {listed(stale)}"
        progress.on_note(Note(text=text, code="stale_tasks"))
    needy = [t.slug for t in tasks if t.needs_judge]
    if needy and not judged:
        text = f"without a judge, every trial of these tasks will be an error: {listed(needy)}"
        progress.on_note(Note(text=text, code="run_needs_judge"))
    return tasks
