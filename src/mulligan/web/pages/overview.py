"""The first page: what goes wrong most, what awaits a decision, and the latest run."""

from fastapi import APIRouter, Request, Response

from mulligan.web.mode_board import board
from mulligan.web.site import Here, page

router = APIRouter()


@router.get("/")
def overview(request: Request, site: Here) -> Response:
    figures = board(site)
    seen = [row for row in figures.rows if row.marked or row.rate]
    return page(
        request,
        "overview/overview.html",
        board=figures,
        seen=seen,
        raised=[row for row in seen if row.mode.is_raised],
        undecided=[row for row in seen if row.awaits_decision],
        back=[row for row in figures.rows if row.standing and row.standing.stage == "back again"],
    )
