"""The pages of tasks: the list, one task, making one, and editing it a part at a time."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import TypeAdapter, ValidationError

from mulligan.core.conversation.speech import person_steps
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.task import MODE_IS_FINE, Task
from mulligan.core.wording import counted
from mulligan.web.jobs import Job
from mulligan.web.paging import paged
from mulligan.web.paying import Paying
from mulligan.web.rendering import url
from mulligan.web.site import Here, Site, Text, go, page, status_for
from mulligan.workspace.tasks import Subject
from mulligan.workspace.tasks.checks import CheckedState, checked_state
from mulligan.workspace.tasks.upkeep import (
    Clash,
    OneCriterion,
    Part,
    PartName,
    Texts,
    TriedSentence,
    check_in_words,
    rows,
    versions,
)

router = APIRouter()

SplitFilter = Literal["", "train", "held_out"]
_TASKS_A_PAGE = 100
_CALLS_A_PAGE = 25
_STEPS_BEFORE, _STEPS_AFTER = 3, 1
_PATIENCE_SECONDS = 3


@router.get("/tasks")
def tasks(
    request: Request,
    site: Here,
    mode: str = "",
    state: str = "",
    split: SplitFilter = "",
    number: Annotated[int, Query(alias="page")] = 1,
) -> Response:
    listing, mode = site.workspace.tasks.checked(), site.workspace.modes.current_name(mode)
    stored, checks = listing.tasks, listing.checks
    shown = [
        task
        for task in stored
        if mode in ("", task.failure_mode)
        and state in ("", listing.state(task))
        and split in ("", task.split)
    ]
    return page(
        request,
        "tasks/list.html",
        total=len(stored),
        fitting=len(shown),
        page=paged(shown, number, _TASKS_A_PAGE),
        unchecked=listing.unchecked,
        problem=listing.problem,
        checks=checks,
        chosen={"mode": mode, "state": state, "split": split},
        modes=sorted(filter(None, {mode, *(task.failure_mode for task in stored)})),
        states=get_args(CheckedState),
        state_of=listing.state,
        exported=listing.exported,
        drafts=[task.slug for task in stored if task.state == "draft"],
        retired=sum(task.state == "retired" for task in stored),
        undecided=[slug for slug, each in checks.items() if each.undecided],
        unsound=[slug for slug, each in checks.items() if each.unsound],
        weak=[slug for slug, each in checks.items() if each.strength == "weak"],
        judge=site.workspace.settings.models.judge,
    )


@router.get("/benchmark.json")
def benchmark(site: Here, split: SplitFilter = "", anonymise: bool = False) -> Response:
    name = ".".join(filter(None, [split, "anonymised" * anonymise, "benchmark.json"]))
    return Response(
        site.workspace.tasks.export_text(split=split or None, anonymise=anonymise),
        media_type="application/json",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@router.get("/task")
def task(request: Request, site: Here, slug: str, calls: int = 0) -> Response:
    found = site.workspace.tasks.show(slug)
    check = site.workspace.tasks.soundness(found)
    return page(
        request,
        "tasks/task.html",
        task=found,
        check=check,
        state=checked_state(found, check),
        notes=site.workspace.tasks.notes(found),
        corrects=site.workspace.corrections.finding_of(found),
        judge=site.workspace.settings.models.judge,
        removed=site.workspace.tasks.removed_criteria(found),
        is_fine=found.retired == MODE_IS_FINE,
        origins=Counter(call.origin for call in found.recording),
        calls=paged(found.recording, calls, _CALLS_A_PAGE),
        calls_open=calls > 0,
        check_in_words=check_in_words,
        plain=_sentence,
    )


@router.post("/task/check")
def check_one(site: Here, paying: Paying, slug: str) -> Response:
    return _check(site, paying, f"Checking the task {slug}", url("/task", slug=slug), slug)


@router.post("/tasks/check")
def check_all(site: Here, paying: Paying) -> Response:
    return _check(site, paying, "Checking all tasks", "/tasks")


def _check(site: Site, paying: Paying, title: str, back: str, *slugs: str) -> Response:
    budget = paying.budget(title, lambda: site.workspace.tasks.forecast_check(*slugs))

    def work(_: Job) -> tuple[str, str]:
        if not (checked := site.workspace.tasks.check(*slugs, budget=budget)):
            return back, "Nothing to check: drafts and retired tasks are not checked."
        sound = sum(each.sound for each in checked)
        return back, f"Checked: {sound:,} of {counted(len(checked), 'task')} sound."

    return _done_or_job(site, title, work)


@router.get("/tasks/new")
def ask(
    request: Request, site: Here, finding: int | None = None, conversation: str = ""
) -> Response:
    typed = dict.fromkeys(("expected", "like", "anonymise", "replace"), "")
    return _making_form(request, site, site.workspace.tasks.subject(conversation, finding), typed)


@router.post("/tasks/new")
def make(
    request: Request,
    site: Here,
    paying: Paying,
    finding: int | None = None,
    conversation: str = "",
    expected: Text = "",
    like: Text = "",
    anonymise: Text = "",
    replace: Text = "",
    version: Text = "",
) -> Response:
    subject = site.workspace.tasks.subject(conversation, finding)

    def work(job: Job) -> tuple[str, str]:
        made = site.workspace.tasks.make_another(
            subject,
            version,
            replace=replace,
            like=like.strip() or None,
            expected=expected,
            anonymise=bool(anonymise),
            budget=budget,
            progress=job.progress,
        )
        return url("/task", slug=made.slug), f"The task is {made.outcome}."

    about = f"finding {subject.finding.id}" if subject.finding else subject.conversation.id
    title, forecast = f"Making a task of {about}", site.workspace.tasks.forecast_another
    try:
        budget = paying.budget(
            title, lambda: forecast(subject, like=like.strip() or None, expected=expected)
        )
        return _done_or_job(site, title, work, (like, expected, anonymise, replace))
    except MulliganError as error:
        typed = {"expected": expected, "like": like, "anonymise": anonymise, "replace": replace}
        if isinstance(error, ChangedMeanwhile):
            subject, typed["replace"] = site.workspace.tasks.subject(conversation, finding), ""
        return _making_form(request, site, subject, typed, error)


def _making_form(
    request: Request,
    site: Site,
    subject: Subject,
    typed: dict[str, str],
    error: MulliganError | None = None,
) -> Response:
    steps, finding = list(enumerate(subject.conversation.steps, start=1)), subject.finding
    near = range(1, _STEPS_BEFORE + _STEPS_AFTER + 1)
    if finding:
        near = range(finding.step - _STEPS_BEFORE, finding.step + _STEPS_AFTER + 1)
    shown = set(near)
    if finding:
        asked = person_steps(subject.conversation.steps[: finding.step])[-1:]
        shown |= {*asked, *finding.evidence}
    return page(
        request,
        "tasks/new.html",
        status=status_for(error),
        subject=subject,
        steps=[(number, step) for number, step in steps if number in shown],
        typed=typed,
        problem=_sentence(error.problem) if error else "",
        models=site.workspace.settings.models,
    )


@dataclass(frozen=True)
class _Editing:
    task: Task
    name: PartName
    part: Part
    id: str | None


def _editing(site: Here, slug: str, part: PartName, id: str | None = None) -> _Editing:
    return _Editing(site.workspace.tasks.show(slug), part, site.workspace.tasks.part(part, id), id)


async def _typed(request: Request) -> Texts:
    """The part's own fields, which are as many as it has rows."""
    return {
        name.removeprefix("part."): text
        for name, text in (await request.form()).items()
        if name.startswith("part.") and isinstance(text, str)
    }


Editing = Annotated[_Editing, Depends(_editing)]


@router.get("/task/edit")
def edit(request: Request, editing: Editing) -> Response:
    texts = editing.part.read(editing.task)
    if editing.id is not None and all(each.id != editing.id for each in editing.task.criteria):
        raise MulliganError(f'the task has no criterion "{editing.id}".')
    return _editing_form(request, editing, texts, versions(texts))


@router.post("/task/edit")
def save(
    request: Request,
    site: Here,
    editing: Editing,
    typed: Annotated[Texts, Depends(_typed)],
    read: Text = "",
    sentence: Text = "",
    trying: Text = "",
) -> Response:
    slug = editing.task.slug
    try:
        seen = TypeAdapter(Texts).validate_json(read)
    except ValidationError:
        raise MulliganError("the form is incomplete.", advice="Open it again.") from None
    form = partial(_editing_form, request, editing, sentence=sentence)
    try:
        if trying and isinstance(editing.part, OneCriterion):
            return form(typed, seen, tried=editing.part.tried(editing.task, typed, sentence))
        stored = site.workspace.tasks.edit_part(slug, editing.part, seen, typed)
    except Clash as clash:
        return form(clash.merged, versions(clash.theirs), clash)
    except MulliganError as error:
        return form(typed, seen, error)
    notice = "Saved." if stored else "Nothing was changed."
    if stored and typed.get("remove"):
        return go(url("/task", slug=slug, anchor="criteria"), notice="The criterion is removed.")
    if others := stored[1:]:
        notice += f" {counted(len(others), 'other task')} of this conversation changed split too."
    return go(url("/task", slug=slug), notice=notice)


def _editing_form(
    request: Request,
    editing: _Editing,
    texts: Texts,
    read: Texts,
    error: MulliganError | None = None,
    *,
    sentence: str = "",
    tried: TriedSentence | None = None,
) -> Response:
    clash = error if isinstance(error, Clash) else None
    return page(
        request,
        f"tasks/edit_{editing.name}.html",
        status=status_for(error),
        editing=editing,
        task=editing.task,
        texts=texts,
        read=read,
        clash=clash,
        problems=[_sentence(line) for line in str(error).split("\n")] if error else [],
        rows=rows,
        sentence=sentence,
        tried=tried,
        check_in_words=check_in_words,
    )


@router.post("/task/criterion/restore")
def restore_criterion(site: Here, slug: str, id: str) -> Response:
    site.workspace.tasks.restore_criterion(slug, id)
    return go(url("/task", slug=slug, anchor="criteria"), notice="The criterion is back.")


@router.post("/task/retire")
def retire(site: Here, slug: str, reason: Text = "") -> Response:
    site.workspace.tasks.retire(slug, reason=reason)
    return go(url("/task", slug=slug), notice="The task is retired.")


@router.post("/task/restore")
def restore(site: Here, slug: str) -> Response:
    site.workspace.tasks.retire(slug, undo=True)
    return go(url("/task", slug=slug), notice="The task is back in use.")


@router.post("/task/ready")
def ready(site: Here, slug: str) -> Response:
    site.workspace.tasks.mark_ready(slug)
    return go(url("/task", slug=slug), notice="The task is no longer a draft.")


def _done_or_job(
    site: Site, title: str, work: Callable[[Job], tuple[str, str]], asked: object = None
) -> Response:
    """Work that is usually quick, and is shown as a background job when it is not.

    `work` returns where to go on to, and a notice. If it fails in time, it raises here.
    """
    outcome = Future[tuple[str, str]]()

    def run(job: Job) -> str:
        try:
            outcome.set_result(work(job))
        except Exception as error:
            outcome.set_exception(error)
        return outcome.result()[0]

    job = site.jobs.start(title, run, asked)
    # A job that was joined does its own work, and leaves `outcome` as it is.
    if not (job.ended.wait(_PATIENCE_SECONDS) and outcome.done()):
        return go(job.url)
    address, notice = outcome.result()
    return go(address, notice=notice)


def _sentence(message: object) -> str:
    """A capital and a full stop, unless it begins with a name from the task."""
    text = str(message)
    text = text[:1].upper() + text[1:] if text.split(" ", 1)[0].isalpha() else text
    return text if text.endswith((".", "?")) else f"{text}."
