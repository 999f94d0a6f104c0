"""Annotators beside the labels: all together, and in one conversation."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.errors import MulliganError
from mulligan.core.findings import PERSON, author_in_words
from mulligan.core.statistics import wilson
from mulligan.core.wording import counted
from mulligan.web.jobs import Job
from mulligan.web.paging import paged
from mulligan.web.paying import Paying
from mulligan.web.site import Here, Text, go, page, site_of
from mulligan.workspace.annotators import AnnotatorFigures

router = APIRouter()

Threshold = Annotated[float | None, Query(ge=0, le=1)]
_A_PAGE = 15


@router.get("/annotators")
def annotators(
    request: Request,
    site: Here,
    threshold: Threshold = None,
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> HTMLResponse:
    try:
        board = site.workspace.annotators.score(threshold=threshold)
    except MulliganError as error:
        return _empty(request, error, None)
    # The ranking moves with the threshold, and an annotator's colour must not.
    by_name = sorted(board.annotators, key=lambda each: each.name)
    return page(
        request,
        "annotators/board.html",
        board=board,
        asked=threshold,
        authors={_in_words(by): count for by, count in board.authors.items()},
        quality=_quality_against_cost(by_name),
        reliability=_reliability(by_name),
        in_words=_in_words,
        disputed=paged(list(board.disagreements.items()), number, _A_PAGE),
    )


@router.get("/annotators/conversation")
def conversation(
    request: Request, site: Here, id: str, threshold: Threshold = None
) -> HTMLResponse:
    try:
        board = site.workspace.annotators.score(threshold=threshold, conversation=id)
    except MulliganError as error:
        return _empty(request, error, id)
    authors = [_in_words(by) for by in board.authors]
    return page(
        request, "annotators/conversation.html", board=board, asked=threshold, authors=authors
    )


@router.post("/annotators/score")
def score(site: Here, paying: Paying) -> Response:
    title, workspace = "Scoring with the detectors", site.workspace
    budget = paying.budget(title, workspace.forecast_reading)

    def work(job: Job) -> str:
        workspace.score_with_detectors(budget=budget, progress=job.progress)
        return "/annotators"

    return go(site.jobs.start(title, work).url)


@router.post("/annotators/threshold")
def save_threshold(site: Here, annotator: Text, mode: Text, at: Text = "") -> Response:
    """An empty field forgets the saved one."""
    try:
        value = float(at) if at.strip() else None
    except ValueError:
        raise MulliganError("a threshold is a number above 0, and at most 1.") from None
    site.workspace.annotators.threshold(annotator, mode=mode, at=value, forget=value is None)
    now = "has no saved threshold" if value is None else f"counts from {value:g}"
    return go("/annotators", f'For {annotator}, "{mode}" now {now}.')


def _empty(request: Request, error: MulliganError, id: str | None) -> HTMLResponse:
    """The page that says how to get the scores or labels that are missing."""
    scored = error.code in ("nothing_labelled", "conversation_not_labelled")
    if not scored and error.code not in ("no_frozen_taxonomy", "nothing_scored"):
        raise error
    modes = site_of(request).workspace.modes.names()
    return page(
        request, "annotators/empty.html", scored=scored, modes=modes, id=id, facts=error.facts
    )


def _in_words(author: str) -> str:
    return "the team's own marks" if author == PERSON else author_in_words(author)


def _quality_against_cost(standings: list[AnnotatorFigures]) -> Chart:
    def points(each: AnnotatorFigures) -> list[Point]:
        if each.cost_per_10k is None or each.f1 is None:
            return []
        reach = each.intervals.get("f1")
        low, high = (reach.low, reach.high) if reach else (None, None)
        label = counted(each.tp + each.fp + each.fn + each.tn, "label")
        return [Point(x=each.cost_per_10k, y=each.f1, low=low, high=high, label=label)]

    return Chart(
        title="Quality against cost",
        x=Axis(title="Cost of 10,000 conversations", unit="dollars"),
        y=Axis(title="F1", unit="share"),
        # One with no point keeps its series, and so has the same colour in both charts.
        series=[Series(name=each.name, points=points(each), joined=False) for each in standings],
    )


def _reliability(standings: list[AnnotatorFigures]) -> Chart:
    def points(each: AnnotatorFigures) -> list[Point]:
        return [
            Point(
                x=one.mean_score,
                y=one.share_present,
                low=reach.low,
                high=reach.high,
                label=counted(one.count, "label"),
            )
            for one in each.reliability
            for reach in [wilson(one.share_present, one.count)]
        ]

    return Chart(
        title="Reliability",
        x=Axis(title="Mean score", unit="share"),
        y=Axis(title="Really present", unit="share"),
        series=[Series(name=each.name, points=points(each)) for each in standings],
        diagonal=True,
    )
