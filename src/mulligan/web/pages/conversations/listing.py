"""The list of conversations, with search and filters."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from mulligan.core.conversation import Outcome
from mulligan.web.pages.conversations import review, transcript
from mulligan.web.pages.conversations.search import InSearch
from mulligan.web.paging import last_page
from mulligan.web.site import Here, go, page

PER_PAGE = 50

router = APIRouter()
router.include_router(transcript.router)
router.include_router(review.router)


@router.get("/conversations")
def conversations(
    request: Request,
    site: Here,
    search: InSearch,
    number: Annotated[int, Query(alias="page", ge=1, le=10**7)] = 1,
) -> Response:
    store = site.store
    found = store.search.find(search.query, limit=PER_PAGE, offset=(number - 1) * PER_PAGE)
    pages = last_page(found.total, PER_PAGE)
    if number > pages:
        return go(search.url("/conversations", page=pages))
    return page(
        request,
        "conversations/list.html",
        search=search,
        found=found,
        passed={row.id: Outcome(reward=row.reward).passed for row in found.rows},
        number=number,
        pages=pages,
        mode_names=store.findings.mode_names(),
        models=store.search.models(),
        versions=store.search.versions(),
    )
