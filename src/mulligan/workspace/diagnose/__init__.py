"""`workspace.diagnose`: when a score misleads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from heapq import nsmallest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, TypeVar, Unpack, get_args

from annotated_types import Le

from mulligan.core.conversation import Conversation
from mulligan.core.data import Data
from mulligan.core.diagnosis import Diagnosed
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.jsontext import digest, dumps
from mulligan.core.progress import Note, Progress, Status
from mulligan.core.run import Run
from mulligan.core.task import Split, Task
from mulligan.core.trial import Trial
from mulligan.core.usage import Purse
from mulligan.core.wording import counted, listed
from mulligan.diagnose import bfcl
from mulligan.diagnose.actions.conversations import ActionsResult as ActionsResult
from mulligan.diagnose.actions.conversations import diagnose as diagnose_actions
from mulligan.diagnose.bfcl import BfclResult as BfclResult
from mulligan.diagnose.bfcl import CategoryFigures as CategoryFigures
from mulligan.diagnose.bfcl import Rank as Rank
from mulligan.diagnose.efficiency import presentation as efficiency
from mulligan.diagnose.efficiency.cases import of_conversations, of_run
from mulligan.diagnose.efficiency.figures import measure
from mulligan.diagnose.robustness import presentation as robustness
from mulligan.diagnose.robustness.figures import rows_of
from mulligan.diagnose.robustness.variants import CHANNELS, Channel, Variants, derive
from mulligan.diagnose.rules import presentation as rules
from mulligan.diagnose.rules.curve import curve
from mulligan.diagnose.rules.pool import RulePool, read_pool
from mulligan.diagnose.rules.synthetic import MOST_TASKS, abstract_tasks
from mulligan.diagnose.rules.variants import SIZES, hide
from mulligan.evals.agents import AgentChoice
from mulligan.evals.benchmark.file import benchmark_text, load_benchmark, select
from mulligan.evals.results.summary import Recall
from mulligan.evals.run.folder import RunFolder
from mulligan.files import write_text
from mulligan.ingest.labels.preferences import read_preferences
from mulligan.ingest.logs import store_of
from mulligan.models.words import reading
from mulligan.privacy.secrets import masked
from mulligan.private import workspace_folder
from mulligan.report.document import HTML_REPORT, diagnosis_report
from mulligan.store import Store
from mulligan.workspace.diagnose.audit import Audits
from mulligan.workspace.evals import Evals, RunResult
from mulligan.workspace.evals.shelf import ShelvedRun
from mulligan.workspace.home import Home, Noun, finish
from mulligan.workspace.parameters import Amount, Count, Names, Natural, Paths, several

if TYPE_CHECKING:
    from mulligan.diagnose.probe.labels import ProbeCase
    from mulligan.diagnose.probe.presentation import ProbeResult

_Choice = TypeVar("_Choice", bound=str)
_Result = TypeVar("_Result", bound=Diagnosed)
_PoolSize = Annotated[Count, Le(100_000)]
_Source = Literal["findings", "gold", "corruptions"]

_GENERATED_TASKS = 40


class DerivedRun(TypedDict, total=False):
    """How the tasks that a diagnosis derives are run. Each is as in `workspace.evals.run`."""

    trials: int | None
    concurrency: int
    judge: str | None
    person: str | None
    reader: str | None
    allow_host: str | Sequence[str]
    allow_program: str | Sequence[str]
    budget: float | None
    out: str | Path | None
    resume: bool


class GoldActions(Data):
    agent: str
    gold: str
    figures: Recall
    masked: list[Trial]


class Diagnoses(Noun):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.audit = Audits(home)

    def actions(
        self,
        paths: Paths = (),
        *,
        data: str | Path | None = None,
        classifier: str | None = None,
        budget: Amount | None = None,
        progress: Progress | None = None,
    ) -> ActionsResult | BfclResult:
        """Asking, refusing and consent beside accuracy, in BFCL's files, logs or the workspace."""
        given, progress = [*map(Path, several(paths))], progress or Progress()
        return finish(self._actions(given, _path(data), classifier, budget, progress))

    async def _actions(
        self,
        paths: list[Path],
        data: Path | None,
        reader: str | None,
        budget: float | None,
        progress: Progress,
    ) -> ActionsResult | BfclResult:
        settings = self._home.settings
        if _are_bfcl(paths):
            async with reading(settings, reader, budget) as words:
                progress.status = lambda: Status(what="Reading replies", usage=words.meter.usage)
                return await bfcl.diagnose(paths, data, words)
        with self._conversations(paths) as store:
            total, read = store.conversations.count(), 0

            def counting() -> Iterator[Conversation]:
                nonlocal read
                for conversation in store.conversations:
                    read += 1
                    yield conversation

            async with reading(settings, reader, budget) as words:
                meter = words.meter
                progress.status = lambda: Status(read, total, "conversations read", meter.usage)
                catalogue = store.tools.catalogue(settings.tools)
                return await diagnose_actions(counting(), catalogue, words)

    def gold_actions(self, run: ShelvedRun) -> list[GoldActions]:
        """How each agent of a run did on the variants of each gold class."""
        masked: dict[tuple[str, str], list[Trial]] = defaultdict(list)
        for trial in run.run().trials:
            if trial.action and trial.action.masked and not trial.rerun:
                masked[trial.agent, trial.action.gold].append(trial)
        return [
            GoldActions(agent=its.agent, gold=gold, figures=figures, masked=masked[its.agent, gold])
            for its in run.summary().agents
            for gold, figures in its.gold_action.items()
        ]

    def efficiency(
        self,
        paths: Paths = (),
        *,
        model: Names = (),
        preferences: str | Path | None = None,
        html: str | Path | None = None,
    ) -> efficiency.EfficiencyResult:
        """Turns and calls beyond the shortest pass, in a run, logs or the workspace."""
        given, html = [*map(Path, several(paths))], _report_path(html)
        folder = next((each for each in map(RunFolder, given) if each.holds_run), None)
        if folder and len(given) > 1:
            raise MulliganError(
                "a run is diagnosed alone.", where=str(folder.path), advice="Give one run, or logs."
            )
        choices, notices = read_preferences(Path(preferences)) if preferences else (None, [])
        if folder:
            sample = of_run(folder.load(), folder.tasks())
        else:
            with self._conversations(given) as store:
                catalogue = store.tools.catalogue(self._home.settings.tools)
                sample = of_conversations(store.conversations, catalogue)
        figures = measure(sample, model, choices)
        diagnosis = efficiency.describe(figures, sample.noun, notices)
        found = efficiency.EfficiencyResult(**dict(figures), diagnosis=diagnosis, html=html)
        return _kept(found, folder)

    def robustness(
        self,
        file: str | Path,
        *,
        agent: AgentChoice | Sequence[AgentChoice],
        channel: Channel | Sequence[Channel] = (),
        seed: int = 0,
        tasks: Names = (),
        split: Split | None = None,
        html: str | Path | None = None,
        progress: Progress | None = None,
        **how: Unpack[DerivedRun],
    ) -> robustness.RobustnessResult:
        """Run a benchmark beside variants with other names, descriptions, wording and results."""
        channels, html = _among(channel, CHANNELS), _report_path(html)
        chosen = select(load_benchmark(Path(file)), tasks, split)
        played = how.get("person") or self._home.settings.models.person
        unread: list[Note] = []

        async def derived() -> Variants:
            budget = how.get("budget")
            async with reading(self._home.settings, how.get("reader"), budget) as words:
                work = partial(derive, chosen, channels, seed, scripted=not played)
                variants = await words.settled(work)
            how["budget"] = Purse(budget, words.meter.usage).left
            unread.extend(words.notes)
            return variants

        variants = finish(derived())
        if not variants.made:
            reasons = listed(dict.fromkeys(each.reason for each in variants.skipped))
            raise MulliganError(
                f"no variant can be made: {reasons}.",
                where=str(file),
                advice="Try another channel, or other tasks.",
                code="no_perturbation",
            )
        run, ended = self._run("robustness", variants.tasks, agent, how, progress)
        rows = rows_of(run, variants)
        found = robustness.RobustnessResult(
            diagnosis=robustness.describe(rows, variants.skipped),
            html=html,
            rows=rows,
            skipped=variants.skipped,
            seed=seed,
            errors=ended.summary.errored,
            not_run=ended.summary.not_run,
            budget_spent=ended.budget_spent,
        )
        owed = found.errors + found.not_run
        return _kept(found, RunFolder(ended.folder), owed=owed, notes=unread)

    def rules(
        self,
        file: str | Path | None = None,
        *,
        agent: AgentChoice | Sequence[AgentChoice],
        pool: str | Path | None = None,
        size: _PoolSize | Sequence[_PoolSize] = (),
        count: Annotated[Count, Le(MOST_TASKS)] | None = None,
        seed: int = 0,
        tasks: Names = (),
        split: Split | None = None,
        html: str | Path | None = None,
        progress: Progress | None = None,
        **how: Unpack[DerivedRun],
    ) -> rules.RulesResult:
        """Run each task with its own rules alone, and with them buried among others."""
        html = _report_path(html)
        if bool(file) != bool(pool):
            advice = "Give both, or neither for generated tasks."
            raise BadOption("a benchmark and a pool go together.", where="pool", advice=advice)
        if file and pool:
            if count is not None:
                raise BadOption(
                    "this is for generated tasks.", where="count", advice="Leave it out."
                )
            chosen, policy = load_benchmark(Path(file)), read_pool(Path(pool))
        else:
            chosen, policy = abstract_tasks(count or _GENERATED_TASKS, seed)
        if tasks or split:  # Otherwise the retired ones stay, to be counted as left out.
            chosen = select(chosen, tasks, split)
        hiding = hide(chosen, policy, several(size or SIZES), seed)
        run, ended = self._run("rules", hiding.tasks, agent, how, progress)
        rows = curve(run, hiding.tasks)
        found = rules.RulesResult(
            diagnosis=rules.describe(rows, hiding),
            html=html,
            rows=rows,
            left_out=hiding.left_out,
            stripped=hiding.stripped,
            budget_spent=ended.budget_spent,
        )
        owed = sum(row.errors + row.not_run for row in rows)
        return _kept(found, RunFolder(ended.folder), owed=owed)

    def list_rules(self, pool: str | Path) -> RulePool:
        """A policy's rules, with the ids by which tasks name them."""
        return RulePool(rows=read_pool(Path(pool)))

    def probe(
        self,
        paths: Paths = (),
        *,
        model: str,
        labels: _Source | Sequence[_Source] = (),
        data: str | Path | None = None,
        context: Natural = 1000,
        instructions: Natural | None = None,
        corruptions: Count = 300,
        sample: Count | None = None,
        seed: Natural = 0,
        save: str | Path | None = None,
        dry_run: bool = False,
        html: str | Path | None = None,
        progress: Progress | None = None,
    ) -> "ProbeResult":
        """Fit a probe on a model's hidden state, to tell wrong calls from right ones."""
        from mulligan.diagnose.probe import default_cache, open_reader  # With numpy.
        from mulligan.diagnose.probe.labels import by_source
        from mulligan.diagnose.probe.presentation import ProbeResult, describe
        from mulligan.diagnose.probe.saved import PROBE_FILE
        from mulligan.diagnose.probe.study import Probing
        from mulligan.diagnose.probe.text import Context

        sources = _among(labels, get_args(_Source))
        save, html = _path(save), _report_path(html)
        if save and len(sources) > 1:
            raise BadOption("a saved probe has one kind.", where="labels", advice="Choose one.")
        if save and save.suffix.lower() != ".json":
            raise BadOption("a probe's file ends in .json.", where="save", advice="Rename it.")
        if save:
            PROBE_FILE.refuse_another(save)
        cases, warnings = self._probe_cases([*map(Path, several(paths))], _path(data), sample, seed)
        # A saved probe must find its model from any folder.
        model = str(Path(model).resolve()) if Path(model).is_dir() else model
        reader = open_reader(model)
        warnings += reader.warnings
        if bare := sum(not case.conversation.tools for case in cases):
            where = counted(bare, "conversation")
            warnings.append(f"the log defines no tools in {where}, so the model is shown none.")
        probing = Probing(
            {name: by_source(cases, name, most=corruptions, seed=seed) for name in sources},
            model=model,
            reader=reader,
            context=Context(results=context, instructions=instructions),
            cache=default_cache(),
            seed=seed,
        )
        tokens, rows, saved = probing.tokens, probing.counts(), None
        if not dry_run:
            probed = probing.run(progress or Progress())
            rows = [each.row for each in probed]
            if save and probed[0].probe:
                write_text(saved := save, dumps(probed[0].probe, indent=2))
            elif save:
                warnings.append(f"there is no probe to save in {save}.")
        found = ProbeResult(
            diagnosis=describe(rows, warnings, tokens if dry_run else None),
            html=html,
            model=model,
            tokens=tokens,
            rows=rows,
            saved=saved,
            dry_run=dry_run,
        )
        return _kept(found)

    @contextmanager
    def _conversations(self, logs: Sequence[Path]) -> Iterator[Store]:
        misread = self._home.settings.misread
        with store_of(logs, misread) if logs else nullcontext(self._home.store) as store:
            if not store.conversations.count():
                raise MulliganError(
                    "there are no conversations.",
                    advice="Name a log, or import some.",
                    code="nothing_to_diagnose",
                )
            yield store

    def _probe_cases(
        self, paths: list[Path], data: Path | None, sample: int | None, seed: int
    ) -> tuple[list["ProbeCase"], list[str]]:
        from mulligan.diagnose.bfcl.conversations import read_conversations
        from mulligan.diagnose.probe.cases import of_bfcl, of_store

        def drawn(cases: Iterable["ProbeCase"]) -> list["ProbeCase"]:
            if sample is None:
                return list(cases)
            return nsmallest(sample, cases, key=lambda case: digest(seed, case.conversation.id))

        if _are_bfcl(paths):
            conversations, warnings = read_conversations(paths, data)
            return drawn(of_bfcl(conversations)), warnings
        with self._conversations(paths) as store:
            return drawn(of_store(store, store.tools.catalogue(self._home.settings.tools))), []

    def _run(
        self,
        name: str,
        tasks: Sequence[Task],
        agent: AgentChoice | Sequence[AgentChoice],
        how: DerivedRun,
        progress: Progress | None,
    ) -> tuple[Run, RunResult]:
        text = benchmark_text(tasks)
        folder = workspace_folder(self._home.path, "derived")
        benchmark = folder / f"{name}-{digest(text, size=4)}.json"
        write_text(benchmark, text)
        ended = Evals(self._home).run(benchmark, agent, progress=progress, **how)
        assert isinstance(ended, RunResult)
        return Run(ended.plan, ended.trials), ended


def _among(given: Sequence[str], choices: Sequence[_Choice]) -> list[_Choice]:
    """The choices that are given, each once and in their own order. None stands for all."""
    return [choice for choice in choices if not given or choice in given]


def _path(given: str | Path | None) -> Path | None:
    return Path(given) if given else None


def _report_path(html: str | Path | None) -> Path | None:
    if path := _path(html):
        HTML_REPORT.refuse_another(path)
    return path


def _are_bfcl(paths: Sequence[Path]) -> bool:
    others = [path for path in paths if not bfcl.is_bfcl(path)]
    if 0 < len(others) < len(paths):
        raise MulliganError(
            "this holds no BFCL results, as the other paths do.",
            where=str(others[0]),
            advice="Diagnose BFCL runs and conversations one after the other.",
        )
    return len(others) < len(paths)


def _kept(
    found: _Result, folder: RunFolder | None = None, *, owed: int = 0, notes: Sequence[Note] = ()
) -> _Result:
    """Write the diagnosis to its HTML file, and to its run, which may still owe trials."""

    def noting(note: Note) -> _Result:
        diagnosis = found.diagnosis.model_copy(update={"warnings": [*found.warnings, note]})
        return found.model_copy(update={"diagnosis": diagnosis})

    for note in notes:
        found = noting(note)
    if folder and owed:
        text = f"left out: {counted(owed, 'trial')} that ended in an error or did not run"
        advice, facts = "Resume the run to finish it.", {"folder": folder.path}
        found = noting(Note(text=text, advice=advice, code="run_unfinished", facts=facts))
    if folder:
        try:
            folder.keep(found.diagnosis)
            found = found.model_copy(update={"run": folder.path})
        except MulliganError as error:  # A downloaded artefact may be read-only.
            found = noting(Note(text=f"it is not kept with the run: {error.problem}"))
    # Asked again, since the work itself may have put a file there.
    if html := _report_path(found.html):
        write_text(html, diagnosis_report(masked(found.diagnosis)))
    return found
