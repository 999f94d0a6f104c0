"""What is checked of every posted form."""

import hmac

from fastapi import Request
from starlette.exceptions import HTTPException

from mulligan.web.site import FORM_TOKEN, site_of

LARGEST_FORM = 2 * 2**20


def form_size_objection(request: Request) -> HTTPException | None:
    """A form is parsed whole before any route sees it, so its size is checked ahead of that."""
    length = request.headers.get("content-length", "")
    if "transfer-encoding" in request.headers:
        return HTTPException(411, "A form must say its Content-Length.")
    if length.isdecimal() and int(length) > LARGEST_FORM:
        return HTTPException(413, f"A form may hold {LARGEST_FORM // 2**20} MiB at most.")
    return None


async def check_form_token(request: Request) -> None:
    if request.method in ("GET", "HEAD"):
        return
    form = await request.form()
    request.state.typed = [(k, v) for k, v in form.multi_items() if v and isinstance(v, str)]
    given = str(form.get(FORM_TOKEN, "")).encode(errors="replace")
    if not hmac.compare_digest(given, site_of(request).form_token.encode()):
        raise HTTPException(
            403,
            "This form came from another site, or from before the server was restarted. "
            "Go back, reload the page and send it again.",
        )
