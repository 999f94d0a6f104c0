"""Annotators beside the reference: all together, and in one conversation."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from mulligan.annotate.scoreboard.board import AnnotatorFigures, disagreements, only, scoreboard
from mulligan.annotate.scoreboard.table import (
    ScoreTable,
    caveats,
    cost_a_conversation,
    stored_table,
)
from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.findings import PERSON
from mulligan.core.statistics import wilson
from mulligan.core.wording import counted
from mulligan.store import Store
from mulligan.web.paging import paged
from mulligan.web.site import Here, page

router = APIRouter()

Threshold = Annotated[float, Query(ge=0, le=1)]
_A_PAGE = 15


@router.get("/annotators")
def annotators(
    request: Request,
    site: Here,
    threshold: Threshold = 0.5,
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> HTMLResponse:
    table = _table(site.store)
    if not (table.annotators and table.rows):
        return page(request, "annotators/empty.html", table=table, id=None)
    board = scoreboard(table, threshold)
    disputed = list(disagreements(table, threshold).items())
    return page(
        request,
        "annotators/board.html",
        board=board,
        authors=_authors(table.authors.values()),
        caveats=caveats(table),
        quality=_quality_against_cost(board.annotators),
        reliability=_reliability(board.annotators),
        disputed=paged(disputed, number, _A_PAGE),
        all_disputed=len(disputed),
    )


@router.get("/annotators/conversation")
def conversation(request: Request, site: Here, id: str, threshold: Threshold = 0.5) -> HTMLResponse:
    id = site.store.conversations.get(id).id
    table = _table(site.store)
    if not table.annotators or id not in table.authors:
        return page(request, "annotators/empty.html", table=table, id=id)
    return page(
        request,
        "annotators/conversation.html",
        board=scoreboard(only(table, id), threshold),
        authors=_authors([table.authors[id]]),
    )


def _table(store: Store) -> ScoreTable:
    if (taxonomy := store.modes.taxonomy()) is None:
        return ScoreTable([], [])
    return stored_table(store, taxonomy, cost_of=_cost)


def _cost(store: Store, annotator: str, version: int) -> float | None:
    """It takes every score to tell, so it is remembered until there are new ones."""
    return _remembered_cost(store, annotator, version, store.scores.stamp(annotator, version))


@lru_cache(maxsize=64)
def _remembered_cost(
    store: Store, annotator: str, version: int, stamp: tuple[int, ...]
) -> float | None:
    return cost_a_conversation(store, annotator, version)


def _authors(of_each_conversation: Iterable[set[str]]) -> list[tuple[str, int]]:
    """Each author in words, with the number of conversations that they labelled."""
    counts = Counter(by for authors in of_each_conversation for by in sorted(authors))
    return [(_in_words(by), count) for by, count in counts.most_common()]


def _in_words(author: str) -> str:
    kind, _, name = author.partition(":")
    return {
        PERSON: "the team's own marks",
        "model": f"the model {name}",
        "labels": f"the label set {name}",
    }.get(kind, author)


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
