"""A search from end to end: check the inputs, keep its folder, and write what it proved."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import as_number, digest, dumps
from mulligan.core.progress import Note, Progress, Status
from mulligan.core.task import Task
from mulligan.core.tools.identifiers import text_identifiers
from mulligan.core.trial import Trial
from mulligan.core.usage import Purse
from mulligan.core.wording import some
from mulligan.evals.benchmark.file import load_benchmark, select
from mulligan.evals.gate.suspects import MOST_TRIALS
from mulligan.evals.improve import changes
from mulligan.evals.improve.particulars import Particulars
from mulligan.evals.improve.proof import UNFINISHED, FixProof
from mulligan.evals.improve.proposer import BRIEF, case_of, open_proposer, prompt_for, remembering
from mulligan.evals.improve.rehearsals import Finish, Rehearsal, Rehearsals
from mulligan.evals.improve.result import Improvement
from mulligan.evals.improve.search import CASES_A_ROUND, MOST_TRIMS, PromptSearch
from mulligan.evals.run.folder import SEARCH, RunFolder
from mulligan.evals.run.forecast import forecast_run
from mulligan.evals.run.job import RunRequest, runnable
from mulligan.files import FileKind, read_text, replacing, write_text
from mulligan.models.errors import ModelFailure
from mulligan.models.forecast import Bounds, DryRun, Forecaster, tokens_in
from mulligan.models.names import is_model
from mulligan.privacy.secrets import masked
from mulligan.private import workspace_folder
from mulligan.settings import Settings

_HEADING = "Instructions improved by Mulligan"
_DIFF = FileKind("a diff that Mulligan wrote", re.escape(_HEADING))


@dataclass(frozen=True)
class SearchOrder:
    request: RunRequest
    """What every run of the search has in common."""
    instructions: Path
    model: str
    out: Path
    rounds: int

    @property
    def diff(self) -> Path:
        return self.out.with_name(f"{self.out.name}.diff")


def improve(
    order: SearchOrder,
    settings: Settings,
    progress: Progress,
    notes_on: Callable[[set[str]], Mapping[str, str]],
    finish: Finish,
) -> Improvement:
    """`notes_on` gives the company's notes on those of some failure modes that have one."""
    original, train, held_out = _inputs(order, settings, progress)
    purse = Purse(order.request.budget)
    folder = _folder(order, settings, original, [*train, *held_out])
    propose = remembering(open_proposer(order.model, settings, purse, finish), folder)

    def asking(request: dict[str, Any]) -> str:
        progress.status = lambda: Status(what="waiting for a proposal", usage=purse.usage)
        return propose(request)

    def searching(start: Rehearsal) -> PromptSearch:
        tools = {tool.name: dumps(tool.as_function()) for task in train for tool in task.tools}
        common = [original, *tools.values()]
        notes = _without_held_out(
            notes_on({task.failure_mode for task in train if task.failure_mode}), held_out, common
        )
        tasks, unseen = {task.slug: task for task in train}, _conversations(held_out)

        def describe(trial: Trial) -> dict[str, Any]:
            task = tasks[trial.task]
            return case_of(task, trial, notes.get(task.failure_mode or "", ""), unseen)

        particulars = Particulars(train, [*common, *map(_policy_in, notes.values())])
        told = progress.on_result
        return PromptSearch(
            original, start, play, asking, describe, particulars, order.rounds, told
        )

    play = Rehearsals(order.request, settings, folder, purse, progress, finish)
    uses = _Uses(settings.home, folder.name, held_out)
    slugs = [task.slug for task in train], [task.slug for task in held_out]
    try:
        found = FixProof(original, *slugs, play, searching, uses).result()
    except (KeyboardInterrupt, MulliganError, ModelFailure) as error:
        if folder.exists():
            progress.on_note(UNFINISHED)
        if isinstance(error, ModelFailure):
            raise MulliganError(f"it gave no proposal: {error}", where=order.model) from None
        raise
    found = found.model_copy(update={"folder": folder, "usage": purse.usage})
    return _written(order, original, found) if found.kept else found


def forecast_search(order: SearchOrder, settings: Settings, progress: Progress) -> DryRun:
    """From one proposal that is kept, to every round's being tried on every train task."""
    original, train, held_out = _inputs(order, settings, progress)
    trials, forecaster = order.request.trials or 1, Forecaster(settings)
    gated = max(trials, MOST_TRIALS)

    def times_of(task: Task) -> Bounds:
        if task.split == "held_out":
            return Bounds(least=2 * trials, most=trials + gated)
        return Bounds(least=3 * trials, most=(1 + order.rounds + MOST_TRIMS) * trials + gated)

    def call(tasks: Sequence[Task]) -> tuple[int, int]:
        cases = [case_of(task, _failure_like(task), "", set()) for task in tasks]
        prompt = prompt_for({"instructions": original, "cases": cases})
        return tokens_in(BRIEF + prompt), tokens_in(original)

    if is_model(order.model, settings):
        calls, rounds = [call(train[:CASES_A_ROUND])], Bounds(least=1, most=order.rounds)
        forecaster.add("proposer", order.model, calls, calls, rounds)
    own = {"instructions": original, "tasks": [task.slug for task in (*train, *held_out)]}
    request = order.request.model_copy(update=own | {"resume": False})
    return forecast_run(request, settings, Progress(), times_of=times_of, forecaster=forecaster)


def _failure_like(task: Task) -> Trial:
    steps = max((reference.steps for reference in task.references), key=len, default=[])
    return Trial(status="fail", reward=0, task=task.slug, agent="", trial=1, steps=steps)


def _inputs(
    order: SearchOrder, settings: Settings, progress: Progress
) -> tuple[str, list[Task], list[Task]]:
    request = order.request
    original = changes.tidy(read_text(order.instructions))
    _refuse_to_overwrite(order)
    judge, person, _ = request.roles(settings)
    drafts = Progress(lambda note: note.code == "drafts_not_run" and progress.on_note(note))
    tasks = runnable(select(load_benchmark(request.benchmark)), bool(judge), bool(person), drafts)
    if not (held_out := [task for task in tasks if task.split == "held_out"]):
        raise MulliganError(
            "no task is held out, so nothing could test what the search finds.",
            where=str(request.benchmark),
            advice='Give some tasks the split "held_out".',
            code="none_held_out",
        )
    unseen, slugs = _conversations(held_out), {task.slug for task in held_out}
    parents = {task.variant.of for task in held_out if task.variant}
    train = [task for task in tasks if task.split == "train"]
    if kin := [
        task.slug
        for task in train
        if task.slug in parents
        or (task.variant and task.variant.of in slugs)
        or (task.source and {task.source.conversation, task.source.like} & unseen)
    ]:
        text = f"left out of the search, as they hold a held-out task's conversation: {some(kin)}"
        progress.on_note(Note(text=text, code="kin_of_held_out"))
    if not (train := [task for task in train if task.slug not in kin]):
        raise MulliganError(
            "there is no train task to learn from.",
            where=str(request.benchmark),
            advice='Give some tasks the split "train".',
        )
    return original, train, held_out


def _conversations(tasks: Sequence[Task]) -> set[str]:
    return {task.made_from for task in tasks if task.made_from}


def _policy_in(note: str) -> str:
    """A limit that the company states may be copied. An order that it cites may not."""
    for identifier in text_identifiers(note):
        note = note.replace(identifier, "")
    return note


def _without_held_out(
    notes: Mapping[str, str], held_out: Sequence[Task], common: Sequence[str]
) -> dict[str, str]:
    """Less any note that names a held-out task's customer or record."""
    theirs = Particulars(held_out if notes else (), common)
    return {
        mode: masked(note)
        for mode, note in notes.items()
        if all(
            as_number(each) is not None and each not in text_identifiers(note)
            for each in theirs.among(note)
        )
    }


def _folder(order: SearchOrder, settings: Settings, original: str, tasks: Sequence[Task]) -> Path:
    """Its runs lie a level below others, so that a proposal's trials never pass for the agent's."""
    request, (agent,) = order.request, order.request.agents
    name = agent if isinstance(agent, str) else getattr(agent, "__qualname__", type(agent).__name__)
    content = [(task.slug, task.split, task.identity()) for task in tasks]
    key = f"{SEARCH}{digest(original, name, order.model, request.trials, content, size=4)}"
    if not request.resume:
        fresh = RunFolder.fresh(settings.home).path
        return fresh.with_name(f"{key}-{fresh.name}")
    if earlier := sorted((settings.home / "runs").glob(f"{key}-*")):
        return earlier[-1]
    raise MulliganError(
        "there is no search to resume with these tasks, instructions, agent, model and trials.",
        advice="Start a new one.",
        code="no_search",
    )


@dataclass(frozen=True)
class _Uses:
    """A file of hashes for each winner that met held-out tasks. It outlasts the runs."""

    home: Path
    search: str
    tasks: Sequence[Task]

    def __call__(self, winner: str | None) -> int:
        own = {digest(task.made_from or task.slug) for task in self.tasks}
        if winner is not None:
            folder = workspace_folder(self.home, "held-out")
            write_text(folder / f"{digest(self.search, winner)}.txt", "\n".join(sorted(own)))
        files = (self.home / "held-out").glob("*.txt")
        uses = Counter(task for file in files for task in read_text(file).split())
        return max(uses[task] for task in own)


def _refuse_to_overwrite(order: SearchOrder) -> None:
    """`out` may replace only what a search wrote there, and nobody has edited since."""
    out, advice = order.out, "Name another file."
    if out.is_dir():
        raise MulliganError("this is a folder.", where=str(out), advice=advice)
    if any(path.exists() and path.samefile(order.instructions) for path in (out, order.diff)):
        raise MulliganError("the original is never changed.", where=str(out), advice=advice)
    _DIFF.refuse_another(order.diff)
    if out.is_file() and (text := read_text(out)).strip():
        if order.diff.is_file() and read_text(order.diff).startswith(_heading(text)):
            return
        raise MulliganError(
            "this file exists, and is not as a search left it.",
            where=str(out),
            advice="Name another file, or delete this one first.",
            code="file_of_another_kind",
            path=str(out),
        )


def _heading(text: str) -> str:
    return f"{_HEADING} ({digest(changes.tidy(text))})"


def _written(order: SearchOrder, original: str, found: Improvement) -> Improvement:
    _refuse_to_overwrite(order)
    text = found.instructions or original
    lines = [_heading(text), f"Kept: {found.reason}.", *(f"Note: {n.text}." for n in found.notes)]
    for name, split in (("Train", found.train), ("Held out", found.held_out)):
        lines += ["", f"{name}: {split}"]
        lines += [f"  gained {each}" for each in split.gained]
        lines += [f"  lost {each}" for each in split.lost]
    patch = changes.diff(original, text, str(order.instructions), str(order.out))
    write_text(order.diff, "\n".join([*lines, "", patch]))
    with replacing(order.out) as file:
        file.write(text.replace("\n", "\r\n") if "\r\n" in read_text(order.instructions) else text)
    return found.model_copy(update={"out": order.out, "diff": order.diff})
