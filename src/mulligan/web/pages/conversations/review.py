"""Looking for mistakes: the free detectors, and the reviewer model that the settings name."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from mulligan.core.errors import MulliganError
from mulligan.review.detection import ReviewReport, review
from mulligan.review.model.sample import draw
from mulligan.review.selection import detectors, without_own
from mulligan.web.jobs import Job
from mulligan.web.site import Here, Site, Text, go, page

LARGEST_SAMPLE = 10_000
_CONCURRENCY = 8

Size = Annotated[int, Form(ge=1, le=LARGEST_SAMPLE)]

router = APIRouter()


@router.get("/review")
def reviewing(request: Request, site: Here) -> Response:
    return _show(request, site)


@router.post("/review")
def detect(site: Here) -> Response:
    store, settings = site.store, site.settings
    chosen, total = detectors(without_own(settings)), _total(site)

    def work(job: Job) -> dict[str, Any]:
        report = ReviewReport()
        job.status = lambda: f"{report.conversations:,} of {total:,} conversations read"
        review(store, store.tools.catalogue(settings.tools), chosen, report)
        return vars(report) | {"by_mode": (+report.by_mode).most_common()}

    return _start(site, "Looking for mistakes", "detected", work)


@router.post("/review/estimate")
def estimate(site: Here, sample: Size) -> Response:
    from mulligan.review.model.review import ModelReview

    model = _reviewer(site)
    _total(site)

    def work(job: Job) -> dict[str, Any]:
        job.status = lambda: "Drawing the sample. No model is called."
        drawn = draw(site.store, sample, remember=False)
        [reviewer] = ModelReview(site.store, site.settings, [model], drawn).report.reviewers
        asked = {"model": model, "sample": sample, "population": drawn.population}
        return asdict(reviewer.estimate) | asked | {"already": reviewer.already_reviewed}

    return _start(site, "Working out the cost", "estimate", work)


@router.post("/review/model")
def review_by_model(request: Request, site: Here, sample: Size, budget: Text = "") -> Response:
    from mulligan.review.model.review import ModelReview

    model, estimated = _reviewer(site), _estimated(site)
    if not estimated or estimated["sample"] != sample:
        problem = f"The estimate for {sample:,} is no longer the latest. No model was called."
        return _show(request, site, 409, problem, budget)
    if (dollars := _dollars(budget)) is None:
        problem = "Give the budget as an amount of US dollars above zero, such as 2.50."
        return _show(request, site, 400, problem, budget)

    def work(job: Job) -> dict[str, Any]:
        _keep(site, "estimate", None)
        reading = ModelReview(site.store, site.settings, [model], draw(site.store, sample))
        [done] = reading.report.reviewers
        job.status = lambda: (
            f"{done.reviewed + done.failures.total():,} of {done.estimate.conversations:,} "
            f"conversations read, {done.usage.describe_cost()}"
        )
        asyncio.run(reading.run(budget=dollars, concurrency=_CONCURRENCY))
        counts = ("model", "reviewed", "flagged", "findings", "voided", "unreviewed")
        return {name: getattr(done, name) for name in counts} | {
            "cost": done.usage.describe_cost(),
            "failures": done.failures.most_common(3),
            "budget_spent": reading.report.budget_spent,
        }

    return _start(site, "The model is reading", "read", work)


def _start(site: Site, title: str, name: str, work: Callable[[Job], dict[str, Any]]) -> Response:
    """Run `work` in the background, and keep what it reports for the review page."""

    def run(job: Job) -> str:
        _keep(site, name, work(job) | {"at": datetime.now(UTC).isoformat()})
        return f"/review#{name}"

    return go(site.jobs.start(title, run).url)


def _show(
    request: Request, site: Site, status: int = 200, problem: str = "", budget: str = ""
) -> Response:
    return page(
        request,
        "conversations/review.html",
        status=status,
        problem=problem,
        budget=budget,
        own_detectors=site.settings.review.detectors,
        reviewer=site.settings.models.reviewer,
        largest_sample=LARGEST_SAMPLE,
        detected=_kept(site, "detected"),
        estimated=_estimated(site),
        read=_kept(site, "read"),
    )


def _keep(site: Site, name: str, report: dict[str, Any] | None) -> None:
    site.store.bookmarks.set(f"review-page:{name}", report)


def _kept(site: Site, name: str) -> dict[str, Any] | None:
    report = site.store.bookmarks.get(f"review-page:{name}")
    return report | {"at": datetime.fromisoformat(report["at"])} if report else None


def _estimated(site: Site) -> dict[str, Any] | None:
    kept = _kept(site, "estimate")
    return kept if kept and kept["model"] == site.settings.models.reviewer else None


def _total(site: Site) -> int:
    if not (total := site.store.conversations.count()):
        raise MulliganError("there is nothing to review.", advice="Run: mulligan import PATH")
    return total


def _reviewer(site: Site) -> str:
    if not (model := site.settings.models.reviewer):
        raise MulliganError(
            "no reviewer model is named.", advice="Set models.reviewer in mulligan.toml."
        )
    return model


def _dollars(typed: str) -> float | None:
    try:
        amount = float(typed.strip().removeprefix("$"))
    except ValueError:
        return None
    return amount if 0 < amount < math.inf else None
