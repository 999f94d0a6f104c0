"""Rules: each in words with what it marks, deciding on drafts, and having a model draft more."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request, Response

from mulligan.core.errors import MulliganError
from mulligan.core.progress import Note
from mulligan.core.rules.wording import condition_in_words
from mulligan.web.jobs import Job
from mulligan.web.paying import Paying
from mulligan.web.site import Here, Site, Text, go, page, status_for
from mulligan.workspace.tasks.upkeep import check_in_words

if TYPE_CHECKING:
    from mulligan.workspace.rules import Drafting

router = APIRouter()


@dataclass
class LatestDrafting:
    policy: str = ""
    """As it was pasted, so that a job that stops loses no text."""
    result: "Drafting | None" = None
    notes: list[Note] = field(default_factory=list)


@router.get("/rules")
def show(request: Request, site: Here) -> Response:
    return _show(request, site, site.memory(LatestDrafting).policy)


@router.post("/rules/accept")
def accept(site: Here, name: Text) -> Response:
    site.workspace.rules.accept([name])
    return go("/rules", f'"{name}" is a rule now. The next review marks what breaks it.')


@router.post("/rules/reject")
def reject(site: Here, name: Text) -> Response:
    site.workspace.rules.reject([name])
    return go("/rules", f'"{name}" is rejected, and will not be offered again.')


@router.post("/rules/draft")
def draft(request: Request, site: Here, paying: Paying, policy: Text = "") -> Response:
    title, latest = "Drafting rules", site.memory(LatestDrafting)
    drafting = partial(site.workspace.rules.draft, text=policy)

    def work(job: Job) -> str:
        latest.policy, latest.result, latest.notes = policy, None, []
        job.progress.on_note = latest.notes.append
        latest.result = drafting(budget=budget, progress=job.progress)
        return "/rules"

    try:
        budget = paying.budget(title, lambda: [drafting(dry_run=True).estimate])
        return go(site.jobs.start(title, work, policy).url)
    except MulliganError as error:
        if error.code == "no_policy":
            error.advice = "Paste the policy below."
        return _show(request, site, policy, error)


def _show(
    request: Request, site: Site, policy: str, error: MulliganError | None = None
) -> Response:
    return page(
        request,
        "rules/rules.html",
        status_for(error),
        book=site.workspace.rules.book(),
        drafter=site.workspace.settings.models.drafter,
        latest=site.memory(LatestDrafting),
        policy=policy,
        error=error,
        check_in_words=check_in_words,
        condition_in_words=condition_in_words,
    )
