"""A browser cannot send a bearer token, so it trades the token for a cookie."""

import re
import secrets
from collections.abc import Sequence
from datetime import timedelta

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import Headers

from mulligan.web.rendering import render
from mulligan.web.server.access import (
    LARGEST_FORM,
    MOST_FIELDS,
    SIGN_IN,
    SIGN_OUT,
    ask_store,
    is_admitted,
    pass_cookie,
    pass_key,
    same,
)
from mulligan.web.site import FORM_TOKEN, Here, Site, Text, go, page

_SIGNED_IN_FOR = timedelta(days=30)
# Browsers read "//host" and "/\host" as another site, and skip tabs and line ends.
_OWN_PAGE = re.compile(r"/(?!/)[^\\\s]*")
_HELD = "held."

Fields = Sequence[tuple[str, str]]


async def ask(request: Request) -> Response:
    """In place of the page that was wanted. A form that was being sent is held meanwhile."""
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
    if request.method == "GET":
        return _form(401, then=wanted)
    if not _is_small_text(request.headers):
        return _form(401)
    held = [(k, v) for k, v in await _fields(request) if k != FORM_TOKEN]
    return _form(401, then=wanted if held else "/", held=held)


def router(server_token: str | None) -> APIRouter:
    routes = APIRouter()

    @routes.get(SIGN_IN)
    async def sign_in_page(request: Request, site: Here) -> Response:
        is_in = not server_token or await is_admitted(request, server_token, site)
        return go("/") if is_in else _form(200)

    if not server_token:
        return routes

    @routes.post(SIGN_IN)
    async def sign_in(request: Request, site: Here, token: Text = "", then: Text = "/") -> Response:
        fields = await _fields(request)
        held = [(k.removeprefix(_HELD), v) for k, v in fields if k.startswith(_HELD)]
        if not same(token.strip().encode(errors="replace"), server_token):
            return _form(401, then=then, held=held, wrong=True)
        then = then if _OWN_PAGE.fullmatch(then) else "/"
        response = page(request, "held.html", then=then, held=held) if held else go(then)
        response.set_cookie(
            pass_cookie(server_token),
            await ask_store(_new_pass, request, site, server_token),
            max_age=int(_SIGNED_IN_FOR.total_seconds()),
            httponly=True,
            samesite="lax",
            secure=request.headers.get("origin", "").startswith("https:"),
        )
        return response

    @routes.post(SIGN_OUT)
    async def sign_out(request: Request, site: Here) -> Response:
        await ask_store(_end_pass, request, site, server_token)
        response = go(SIGN_IN)
        response.delete_cookie(pass_cookie(server_token))
        response.headers["Clear-Site-Data"] = '"cache"'  # Or Back would show conversations.
        return response

    return routes


def _new_pass(request: Request, site: Site, token: str) -> str:
    _end_pass(request, site, token)  # Once its cookie is replaced, no sign-out could reach it.
    new = secrets.token_urlsafe()
    site.workspace.sign_ins.begin(pass_key(token, new), _SIGNED_IN_FOR)
    return new


def _end_pass(request: Request, site: Site, token: str) -> None:
    if held := request.cookies.get(pass_cookie(token)):
        site.workspace.sign_ins.end(pass_key(token, held))


def _is_small_text(headers: Headers) -> bool:
    """Nothing else is read for somebody who is not signed in."""
    length = headers.get("content-length", "")
    is_small = length.isdecimal() and int(length) <= LARGEST_FORM
    is_text = headers.get("content-type", "").startswith("application/x-www-form-")
    return is_small and is_text and "transfer-encoding" not in headers


async def _fields(request: Request) -> Fields:
    form = await request.form(max_fields=MOST_FIELDS)
    return [(k, v) for k, v in form.multi_items() if isinstance(v, str)]


def _form(status: int, *, then: str = "/", held: Fields = (), wrong: bool = False) -> Response:
    hidden = [(_HELD + name, value) for name, value in held]
    html = render("sign_in.html", then=then, held=hidden, wrong=wrong)
    return HTMLResponse(html, status, {"WWW-Authenticate": "Bearer"})
