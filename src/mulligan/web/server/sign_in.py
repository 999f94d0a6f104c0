"""A browser cannot send a bearer token, so it trades the token for a cookie."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from mulligan.web.rendering import render
from mulligan.web.server.access import SIGN_IN, pass_cookie, pass_for, same
from mulligan.web.site import Text, go

_DAYS_SIGNED_IN = 30
# Browsers read "//host" and "/\host" as another site, and skip tabs and line ends.
_OWN_PAGE = re.compile(r"/(?!/)[^\\\s]*")


def router(server_token: str) -> APIRouter:
    routes = APIRouter()

    @routes.post(SIGN_IN)
    def sign_in(request: Request, token: Text = "", then: Text = "/") -> Response:
        if not same(token.strip().encode(errors="replace"), server_token):
            return HTMLResponse(render("sign_in.html", then=then, wrong=True), 401)
        response = go(then if _OWN_PAGE.fullmatch(then) else "/")
        response.set_cookie(
            pass_cookie(server_token),
            pass_for(server_token),
            max_age=_DAYS_SIGNED_IN * 24 * 3600,
            httponly=True,
            samesite="lax",
            secure=request.headers.get("origin", "").startswith("https:"),
        )
        return response

    return routes
