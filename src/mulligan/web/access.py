"""Who may talk to the server."""

import hmac
from collections.abc import Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send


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
        if scope["type"] != "lifespan" and (objection := self._objection(Headers(scope=scope))):
            answer = self._refuse(Request(scope), objection)
        await answer(scope, receive, send)

    def _objection(self, headers: Headers) -> HTTPException | None:
        host = headers.get("host", "").lower()
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "Requests from another site's pages are refused.")
        if self._token:
            if _bears(headers.get("authorization", ""), self._token):
                return None
            advice = "Send the server's token in the header Authorization: Bearer TOKEN."
            return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        # A site can point its own name at 127.0.0.1, and its pages then pass the test of Origin.
        if not is_loopback(_name_in(host)):
            advice = "Call this server as localhost or 127.0.0.1, or start it with a token."
            return HTTPException(403, advice)
        return None


def _bears(authorization: str, token: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    matches = hmac.compare_digest(
        given.strip().encode("latin-1"), token.encode(errors="surrogateescape")
    )
    return matches and scheme.lower() == "bearer"


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
