"""Who may talk to the server."""

import hmac
from collections.abc import Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mulligan.web.server import otlp
from mulligan.web.server.forms import form_size_objection

SIGN_IN = "/sign-in"
# All that the sign-in page needs, and nothing of the workspace.
_WITHOUT_TOKEN = (SIGN_IN, "/static/site.css", "/static/icon.svg")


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
        token: str | None,
        refuse: Callable[[Request, HTTPException], Response],
    ) -> None:
        self._app = app
        self._token = token
        self._refuse = refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] != "lifespan" and (objection := self._objection(Request(scope))):
            answer = self._refuse(Request(scope), objection)
        await answer(scope, receive, send)

    def _objection(self, request: Request) -> HTTPException | None:
        if objection := self._stranger(request):
            return objection
        return None if otlp.is_addressed(request) else form_size_objection(request)

    def _stranger(self, request: Request) -> HTTPException | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "Requests from another site's pages are refused.")
        if self._token:
            if request.scope["path"] in _WITHOUT_TOKEN or _has_token(request, self._token):
                return None
            advice = "Send the server's token in the header Authorization: Bearer TOKEN."
            return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        # A site can point its own name at 127.0.0.1, and its pages then pass the test of Origin.
        if not is_loopback(_name_in(host)):
            advice = "Call this server as localhost or 127.0.0.1, or start it with a token."
            return HTTPException(403, advice)
        return None


def same(given: bytes, secret: str) -> bool:
    return hmac.compare_digest(given, secret.encode(errors="surrogateescape"))


def pass_for(token: str) -> str:
    """What a signed-in browser holds. It does not give the token away, and ends with it."""
    return hmac.new(token.encode(errors="surrogateescape"), b"signed in", "sha256").hexdigest()


def pass_cookie(token: str) -> str:
    """Cookies know no ports, so two servers on one host need two names."""
    return f"mulligan_{pass_for(token)[:6]}"


def _has_token(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and same(given.strip().encode("latin-1"), token):
        return True
    held = request.cookies.get(pass_cookie(token), "")
    return same(held.encode(errors="replace"), pass_for(token))


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
