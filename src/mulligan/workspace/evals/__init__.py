"""`workspace.evals`: checking and running benchmarks, and what is done with a run.

None of it needs a store. Where there is one, it gives the failure modes' current names.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from types import MethodType
from typing import TYPE_CHECKING, Annotated, Concatenate, ParamSpec, TypeVar

from pydantic import AllowInfNan, PositiveFloat

from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.progress import Progress
from mulligan.core.run import Run
from mulligan.core.task import Split
from mulligan.core.trial import ShownTrial
from mulligan.evals.agents import AgentChoice
from mulligan.evals.benchmark.file import load_benchmark, select
from mulligan.evals.gate.baseline import Acceptance, accept_into, load_baseline
from mulligan.evals.gate.comparison import Comparison as Comparison
from mulligan.evals.gate.comparison import compare
from mulligan.evals.gate.excess_turns import checked, with_limit
from mulligan.evals.improve.result import Improvement as Improvement
from mulligan.evals.improve.result import PromptTried as PromptTried
from mulligan.evals.results.summary import Summary as Summary
from mulligan.evals.results.summary import summarise, summarise_conversations
from mulligan.evals.results.training import TrainingFile, write_training
from mulligan.evals.run.folder import RunFolder
from mulligan.evals.run.forecast import forecast_run
from mulligan.evals.run.job import RunRequest, run_job
from mulligan.evals.run.job import RunResult as RunResult
from mulligan.evals.run.regrade import regrade
from mulligan.evals.soundness.check import Soundness as Soundness
from mulligan.evals.soundness.checkup import Checkup, check_tasks
from mulligan.models.forecast import DryRun as DryRun
from mulligan.privacy.secrets import masked as masked
from mulligan.privacy.secrets import masking_errors
from mulligan.report.ci import CiFiles
from mulligan.settings import Fence, Port, Settings
from mulligan.workspace.background import Background
from mulligan.workspace.evals.shelf import RunShelf, current_names
from mulligan.workspace.home import Home, Noun, finish
from mulligan.workspace.parameters import Amount, Count, Names, Share

if TYPE_CHECKING:
    from mulligan.report.document import WrittenReport
    from mulligan.workspace.evals.imported import ImportedOutcomes, ImportedRun

P = ParamSpec("P")
T = TypeVar("T")


class Evals(Noun):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._imported: Background[ImportedRun] = Background(home)

    def check(
        self,
        benchmark: str | Path,
        *,
        tasks: Names = (),
        judge: str | None = None,
        reader: str | None = None,
        budget: Amount | None = None,
    ) -> Checkup:
        """Check that each task grades its references as expected, and fails an idle agent."""
        in_file = load_benchmark(Path(benchmark))
        chosen = select(in_file, tasks) if tasks else in_file
        checked, usage = finish(check_tasks(chosen, self._home.settings, judge, budget, reader))
        return Checkup(tasks=masked(checked), usage=usage)

    def run(
        self,
        benchmark: str | Path,
        agent: AgentChoice | Sequence[AgentChoice],
        *,
        tasks: Names = (),
        split: Split | None = None,
        trials: Count | None = None,
        concurrency: Count = 4,
        cluster: str | None = None,
        judge: str | None = None,
        person: str | None = None,
        reader: str | None = None,
        instructions: str | None = None,
        baseline: str | Path | None = None,
        max_excess_turns: float | None = None,
        live: Names = (),
        allow_host: Names = (),
        allow_program: Names = (),
        stand_in_port: Port | None = None,
        guard: bool = False,
        fail_masked: bool = False,
        budget: Amount | None = None,
        max_steps: Count | None = None,
        timeout: Annotated[PositiveFloat, AllowInfNan(False)] | None = None,
        out: str | Path | None = None,
        resume: bool = False,
        junit: str | Path | None = None,
        markdown: str | Path | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> RunResult | DryRun:
        """Run agents on a benchmark. The result is true where a release may go ahead.

        `agent` is a function, an agent's name, or a list of those. `instructions` is the text
        itself. Without `progress`, notes are Python's warnings. A `dry_run` says what the run would
        spend, and calls and writes nothing.
        """
        if not agent:
            raise BadOption("there is no agent to run.", where="agent", advice="Name one.")
        checked(max_excess_turns)
        baseline, out = baseline or None, out or None
        request = RunRequest.model_validate(locals())
        settings = self._for_trials(allow_host, allow_program, stand_in_port, max_steps, timeout)
        progress = progress or _warning()
        with masking_errors():
            if dry_run:
                return forecast_run(request, settings, progress)
            files = CiFiles(RunFolder(Path(out)) if out else None, junit, markdown)
            ended = finish(run_job(request, settings, progress))
        return self._concluded(ended, files)

    def improve(
        self,
        benchmark: str | Path,
        agent: AgentChoice,
        *,
        instructions: str | Path,
        model: str,
        out: str | Path,
        rounds: Count = 6,
        trials: Count = 3,
        concurrency: Count = 4,
        judge: str | None = None,
        person: str | None = None,
        reader: str | None = None,
        live: Names = (),
        allow_host: Names = (),
        allow_program: Names = (),
        stand_in_port: Port | None = None,
        guard: bool = False,
        budget: Amount | None = None,
        max_steps: Count | None = None,
        timeout: Annotated[PositiveFloat, AllowInfNan(False)] | None = None,
        resume: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> Improvement | DryRun:
        """Search for better instructions than those in the file `instructions`, and prove them.

        The result is true where they are kept, and only then is `out` written. `model` proposes
        them: a model's name, or a function's as `module:name`.
        """
        from mulligan.evals.improve.job import SearchOrder, forecast_search, improve

        unused = {"tasks": (), "fail_masked": False, "agent": [agent]} | dict.fromkeys(
            ("split", "instructions", "baseline", "out", "max_excess_turns", "cluster")
        )
        request = RunRequest.model_validate(locals() | unused)
        order = SearchOrder(request, Path(instructions), model, Path(out), rounds)
        settings = self._for_trials(allow_host, allow_program, stand_in_port, max_steps, timeout)
        progress = progress or _warning()
        with masking_errors():
            if dry_run:
                return forecast_search(order, settings, progress)
            return improve(order, settings, progress, self._company_notes, finish)

    def regrade(
        self,
        folder: str | Path,
        *,
        benchmark: str | Path | None = None,
        judge: str | None = None,
        reader: str | None = None,
        budget: Amount | None = None,
        out: str | Path | None = None,
        progress: Progress | None = None,
    ) -> RunResult:
        """Grade a run's saved trials again, into a new folder, without running the agent."""
        work = regrade(
            RunFolder(Path(folder)),
            RunFolder(Path(out)) if out else RunFolder.fresh(self._home.path),
            self._home.settings,
            progress or Progress(),
            benchmark=Path(benchmark) if benchmark else None,
            judge=judge,
            reader=reader,
            budget=budget,
        )
        return self._concluded(finish(work))

    def show(
        self,
        folder: str | Path,
        *,
        task: str | None = None,
        agent: str | None = None,
        trial: int | None = None,
    ) -> ShownTrial:
        """One trial with its steps: of those that fit, the first that did not pass."""
        return RunFolder(Path(folder)).trial(task, agent, trial)

    def training(
        self,
        *folders: str | Path,
        out: str | Path,
        min_reward: Share | None = None,
        agent: str | None = None,
        rewards: bool = False,
    ) -> TrainingFile:
        """Write the train split's trials as chat JSON Lines, for fine-tuning or with `rewards`."""
        return write_training(
            [*map(Path, folders)], Path(out), min_reward=min_reward, agent=agent, rewards=rewards
        )

    def summary(self, path: str | Path | None = None) -> Summary:
        """The figures of a run, of logs that have outcomes, or else of the imported ones."""
        if path is None:
            from mulligan.workspace.evals.imported import imported_run

            summary = imported_run(self._home.store).summary
        elif (folder := RunFolder(Path(path))).holds_run:
            return summarise(self._current(folder.load()))
        else:
            from mulligan.ingest.logs import store_of

            with store_of([path], self._home.settings.misread) as logs:
                summary = summarise_conversations(logs.conversations)
        if not summary.agents:
            raise MulliganError(
                "no conversation has an outcome.",
                where=str(path or "the workspace"),
                advice="Give a run's folder, or logs that say how each conversation ended.",
                code="no_outcomes",
            )
        return summary

    def compare(
        self,
        baseline: str | Path,
        folder: str | Path,
        *,
        agent: str | None = None,
        baseline_agent: str | None = None,
        max_excess_turns: float | None = None,
        junit: str | Path | None = None,
        markdown: str | Path | None = None,
    ) -> Comparison:
        """Compare a run with a baseline: over all tasks, and for each one."""
        saved = RunFolder(Path(folder))
        files = CiFiles(saved, junit, markdown)
        base = load_baseline(Path(baseline)).only(baseline_agent)
        run = with_limit(saved.load().only(agent), max_excess_turns)
        comparison = compare(base, run)
        files.write(self._current(run) if markdown else run, comparison)
        return comparison

    def accept(
        self,
        folder: str | Path,
        file: str | Path,
        *,
        agent: str | None = None,
        allow_incomplete: bool = False,
    ) -> Acceptance:
        """Write a run's counts and hashes to a small baseline file."""
        saved = RunFolder(Path(folder))
        return accept_into(Path(file), saved, agent=agent, allow_incomplete=allow_incomplete)

    def report(
        self,
        folder: str | Path | None = None,
        *,
        baseline: str | Path | None = None,
        out: str | Path = "report.html",
        agent: str | None = None,
        baseline_agent: str | None = None,
        max_excess_turns: float | None = None,
    ) -> "WrittenReport":
        """Write a run, by default the latest, or its comparison with a baseline, as HTML."""
        from mulligan.report.document import HTML_REPORT, write_report

        if baseline_agent and not baseline:
            raise BadOption("it needs a baseline.", where="baseline_agent", code="one_baseline")
        HTML_REPORT.refuse_another(Path(out))
        saved = RunFolder(Path(folder)) if folder else RunFolder.latest(self._home.path)
        run = self._current(with_limit(saved.load().only(agent), max_excess_turns))
        base = load_baseline(Path(baseline)).only(baseline_agent) if baseline else None
        return write_report(Path(out), saved, run, base)

    def shelf(self, roots: Sequence[str | Path]) -> RunShelf:
        """The runs in `roots`, each of which is a run's folder or a folder of them."""
        return RunShelf([*map(Path, roots)], self._home)

    def imported(self, *, most: int | None = None) -> "ImportedOutcomes":
        """How the imported conversations ended; as a run too, unless there are over `most`."""
        from mulligan.workspace.evals.imported import imported_outcomes

        return imported_outcomes(self._home.store, self._imported, most)

    def _for_trials(
        self,
        hosts: Sequence[str],
        programs: Sequence[str],
        port: int | None,
        steps: int | None,
        seconds: float | None,
    ) -> Settings:
        settings = self._home.settings
        if port is not None:
            stand_in = settings.stand_in.model_copy(update={"port": port})
            settings = settings.model_copy(update={"stand_in": stand_in})
        given = {"steps": steps, "seconds": seconds}
        limits = settings.limits.model_copy(update={k: v for k, v in given.items() if v})
        fence = Fence(
            allow_hosts=[*settings.fence.allow_hosts, *hosts],
            allow_programs=[*settings.fence.allow_programs, *programs],
        )
        return settings.model_copy(update={"limits": limits, "fence": fence})

    def _company_notes(self, modes: set[str]) -> dict[str, str]:
        names = current_names(self._home, modes)
        found = {name: self._home.store.modes.find(now) for name, now in names.items()}
        return {name: mode.note for name, mode in found.items() if mode and mode.note}

    def _concluded(self, ended: RunResult, files: CiFiles | None = None) -> RunResult:
        run = self._current(Run(ended.plan, ended.trials))
        if files:
            files.write(run, ended.comparison)
        return ended.model_copy(update={"plan": run.plan, "summary": summarise(run)})

    def _current(self, run: Run) -> Run:
        try:
            return run.with_modes(current_names(self._home, run.plan.modes))
        except (MulliganError, OSError) as error:
            why = error.problem if isinstance(error, MulliganError) else error
            warning = f"failure modes are named as in the benchmark, for want of the store: {why}"
            return replace(run.with_modes({}), warnings=(warning,))


def _warning() -> Progress:
    return Progress(on_note=lambda note: warnings.warn(str(note), stacklevel=2))


def _in_default_workspace(method: Callable[Concatenate[Evals, P], T]) -> Callable[P, T]:
    @wraps(MethodType(method, Evals))  # Bound, so that its signature shows no `self`.
    def function(*arguments: P.args, **keywords: P.kwargs) -> T:
        with Home() as home:
            return method(Evals(home), *arguments, **keywords)

    return function


check = _in_default_workspace(Evals.check)
run = _in_default_workspace(Evals.run)
