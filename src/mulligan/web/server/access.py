"""Who may talk to the server, what they may post, and what a browser may do with an answer."""

import hmac
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mulligan.core.errors import Unavailable
from mulligan.web.server import otlp
from mulligan.web.site import FORM_TOKEN, Site, site_of

T = TypeVar("T")

SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"
# All that the sign-in page needs, and nothing of the workspace.
_WITHOUT_TOKEN = (SIGN_IN, SIGN_OUT, "/static/site.css", "/static/icon.svg")
LARGEST_FORM = 2 * 2**20
UPLOAD = "/upload"
LARGEST_UPLOAD = 2**30
UPLOAD_TOO_LARGE = f"An upload may hold {LARGEST_UPLOAD // 2**30} GiB at most. Zip the files first."
MOST_FIELDS = 50_000
"""A correction has some for each value. Routes that declare form parameters take only 1,000."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # With "no-referrer", a browser would post the site's own forms with the Origin "null".
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Stands before every route, so that a new one cannot be left open."""

    def __init__(
        self,
        app: ASGIApp,
        site: Site,
        token: str | None,
        refuse: Callable[[Request, HTTPException], Awaitable[Response]],
    ) -> None:
        self._app = app
        self._site = site
        self._token = token
        self._refuse = refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._app
        if scope["type"] != "lifespan" and (objection := await self._objection(Request(scope))):
            answer = await self._refuse(Request(scope, receive), objection)
        await answer(scope, receive, send_confined)

    async def _objection(self, request: Request) -> HTTPException | None:
        if objection := await self._stranger(request):
            return objection
        return None if otlp.is_addressed(request) else _form_size_objection(request)

    async def _stranger(self, request: Request) -> HTTPException | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        origin = headers.get("origin")
        is_own = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        # A proxy may have changed the Host. No page can set this header, only its browser.
        is_vouched_for = self._token and headers.get("sec-fetch-site") == "same-origin"
        if not (is_own or is_vouched_for):
            return HTTPException(403, "Requests from another site's pages are refused.")
        if self._token:
            return await self._unadmitted(request, self._token)
        # A site can point its own name at 127.0.0.1, and its pages then pass the test of Origin.
        if not is_loopback(_name_in(host)):
            advice = "Call this server as localhost or 127.0.0.1, or start it with a token."
            return HTTPException(403, advice)
        return None

    async def _unadmitted(self, request: Request, token: str) -> HTTPException | None:
        is_open = request.scope["path"] in _WITHOUT_TOKEN
        try:
            if is_open or await is_admitted(request, token, self._site):
                return None
        except HTTPException as objection:
            return objection
        advice = "Send the server's token in the header Authorization: Bearer TOKEN."
        return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


def _form_size_objection(request: Request) -> HTTPException | None:
    """A form is parsed whole before any route sees it, so its size is checked ahead of that."""
    length = request.headers.get("content-length", "")
    if "transfer-encoding" in request.headers:
        return HTTPException(411, "A form must say its Content-Length.")
    size = int(length) if length.isdecimal() else 0
    if request.scope["path"] == UPLOAD:
        return HTTPException(413, UPLOAD_TOO_LARGE) if size > LARGEST_UPLOAD else None
    if size > LARGEST_FORM:
        return HTTPException(413, f"A form may hold {LARGEST_FORM // 2**20} MiB at most.")
    return None


async def check_form_token(request: Request) -> None:
    if request.method in ("GET", "HEAD"):
        return
    form = await request.form(max_fields=MOST_FIELDS)
    request.state.typed = [(k, v) for k, v in form.multi_items() if v and isinstance(v, str)]
    given = str(form.get(FORM_TOKEN, "")).encode(errors="replace")
    if not same(given, site_of(request).form_token):
        raise HTTPException(
            403,
            "This form came from another site, or from before the server was restarted. "
            "Go back, reload the page and send it again.",
        )


def same(given: bytes, secret: str) -> bool:
    return hmac.compare_digest(given, secret.encode(errors="surrogateescape"))


def pass_key(token: str, held: str) -> str:
    """What the store knows a cookie by. It gives neither away, and ends with the token."""
    secret = token.encode(errors="surrogateescape")
    return hmac.new(secret, held.encode(errors="replace"), "sha256").hexdigest()


def pass_cookie(token: str) -> str:
    """Cookies know no ports, so two servers on one host need two names."""
    return f"mulligan_{pass_key(token, 'signed in')[:6]}"


async def is_admitted(request: Request, token: str, site: Site) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and same(given.strip().encode("latin-1"), token):
        return True
    if not (held := request.cookies.get(pass_cookie(token))):
        return False
    return await ask_store(site.workspace.sign_ins.holds, pass_key(token, held))


async def ask_store(method: Callable[..., T], *arguments: object) -> T:
    try:
        return await run_in_threadpool(method, *arguments)
    except Unavailable as error:  # Its own words name the store, and are not for a stranger.
        raise HTTPException(503, "The store is not available. Try again in a moment.") from error


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
