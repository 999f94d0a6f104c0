"""Looking for mistakes: the free detectors, and the reviewer model that the settings name."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from mulligan.web.jobs import Job
from mulligan.web.paying import NO_BUDGET, Paying, dollars
from mulligan.web.site import Here, Site, Text, go, page
from mulligan.workspace.review import ReviewResult

LARGEST_SAMPLE = 10_000

Size = Annotated[int, Form(ge=1, le=LARGEST_SAMPLE)]

router = APIRouter()


@dataclass(frozen=True)
class Reviewed:
    result: ReviewResult
    sample: int | None
    at: datetime


class LatestReviews(dict[str, Reviewed]):
    """By the section of the page that shows each."""


@router.get("/review")
def reviewing(request: Request, site: Here) -> Response:
    return _show(request, site)


@router.post("/review")
def detect(site: Here, paying: Paying) -> Response:
    title, workspace = "Looking for mistakes", site.workspace
    workspace.check_reviewable()
    budget = paying.budget(title, workspace.forecast_reading)
    return _start(site, title, "detected", only="built_in", workers=1, budget=budget)


@router.post("/review/estimate")
def estimate(site: Here, sample: Size) -> Response:
    title = "Working out the cost"
    return _start(site, title, "estimate", only="models", sample=sample, dry_run=True)


@router.post("/review/model")
def review_by_model(request: Request, site: Here, sample: Size, budget: Text = "") -> Response:
    latest = site.memory(LatestReviews)
    if not (estimated := latest.get("estimate")) or estimated.sample != sample:
        problem = f"The estimate for {sample:,} is no longer the latest. No model was called."
        return _show(request, site, 409, problem, budget)
    if (amount := dollars(budget)) is None:
        return _show(request, site, 400, NO_BUDGET, budget)
    latest.pop("estimate", None)
    title = "The model is reading"
    return _start(site, title, "read", only="models", sample=sample, budget=amount)


def _start(site: Site, title: str, section: str, **options: Any) -> Response:
    def work(job: Job) -> str:
        done = site.workspace.review(**options, progress=job.progress)
        latest = site.memory(LatestReviews)
        latest[section] = Reviewed(done, options.get("sample"), datetime.now(UTC))
        return f"/review#{section}"

    site.workspace.check_reviewable()
    return go(site.jobs.start(title, work, options).url)


def _show(
    request: Request, site: Site, status: int = 200, problem: str = "", budget: str = ""
) -> Response:
    return page(
        request,
        "conversations/review.html",
        status=status,
        problem=problem,
        budget=budget,
        own_detectors=site.workspace.settings.review.detectors,
        reviewer=site.workspace.settings.models.reviewer,
        reader=site.workspace.settings.models.reader,
        largest_sample=LARGEST_SAMPLE,
        latest=site.memory(LatestReviews),
    )
