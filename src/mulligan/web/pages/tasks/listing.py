"""The list of tasks, one task, checking them, and the benchmark to download."""

from collections import Counter
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from mulligan.core.task import Task
from mulligan.core.wording import counted
from mulligan.evals.benchmark.file import benchmark_text
from mulligan.tasks.edit.check_words import check_in_words
from mulligan.tasks.export import STATES, for_export, state_of
from mulligan.web.pages.tasks import editor, maker
from mulligan.web.pages.tasks.checks import Memory, in_page_words
from mulligan.web.pages.tasks.jobs import done_or_job
from mulligan.web.paging import paged
from mulligan.web.rendering import url
from mulligan.web.site import Here, go, page

router = APIRouter()
router.include_router(maker.router)
router.include_router(editor.router)

SplitFilter = Literal["", "train", "held_out"]
_TASKS_A_PAGE = 100
_CALLS_A_PAGE = 25


@router.get("/tasks")
def tasks(
    request: Request,
    site: Here,
    memory: Memory,
    mode: str = "",
    state: str = "",
    split: SplitFilter = "",
    number: Annotated[int, Query(alias="page")] = 1,
) -> Response:
    listing = memory.listed(site.store)
    stored, checks = listing.tasks, listing.checks
    shown = [
        task
        for task in stored
        if mode in ("", task.failure_mode)
        and state in ("", state_of(task))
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
        state_of=state_of,
        chosen={"mode": mode, "state": state, "split": split},
        modes=sorted(filter(None, {mode, *(task.failure_mode for task in stored)})),
        states=STATES,
        exported=Counter(task.split for task in stored if not task.draft),
        drafts=[task.slug for task in stored if task.draft],
        unsound=[slug for slug, each in checks.items() if not (each.sound or each.undecided)],
        judge=site.settings.models.judge,
    )


@router.get("/benchmark.json")
def benchmark(site: Here, split: SplitFilter = "") -> Response:
    chosen, _ = for_export(site.store, split or None)
    name = f"{split}.benchmark.json" if split else "benchmark.json"
    return Response(
        benchmark_text(chosen),
        media_type="application/json",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@router.get("/task")
def task(request: Request, site: Here, memory: Memory, slug: str, calls: int = 0) -> Response:
    found = site.store.tasks.get(slug)
    return page(
        request,
        "tasks/task.html",
        task=found,
        state=state_of(found),
        check=memory.soundness(found),
        notes=memory.notes(found),
        judge=site.settings.models.judge,
        origins=Counter(call.origin for call in found.recording),
        calls=paged(found.recording, calls, _CALLS_A_PAGE),
        calls_open=calls > 0,
        check_in_words=check_in_words,
        plain=in_page_words,
    )


@router.post("/task/check")
def check_one(site: Here, memory: Memory, slug: str) -> Response:
    chosen = [site.store.tasks.get(slug)]
    return _check(site, memory, chosen, f"Checking the task {slug}", url("/task", slug=slug))


@router.post("/tasks/check")
def check_all(site: Here, memory: Memory) -> Response:
    return _check(site, memory, list(site.store.tasks), "Checking all tasks", "/tasks")


def _check(site: Here, memory: Memory, chosen: list[Task], title: str, back: str) -> Response:
    ready = [each for each in chosen if not (each.draft or each.retired)]

    def work() -> tuple[str, str]:
        sound = sum(each.sound for each in memory.check(ready, site.settings))
        return back, f"Checked: {sound:,} of {counted(len(ready), 'task')} sound."

    if not ready:
        return go(back, notice="Nothing to check: drafts and retired tasks are not checked.")
    return done_or_job(site, title, work, slow=bool(site.settings.models.judge))
