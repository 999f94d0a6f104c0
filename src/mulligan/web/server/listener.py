"""The server's socket, and running on it."""

import errno
import os
import socket
import sys

import uvicorn
from starlette.types import ASGIApp

from mulligan.core.errors import MulliganError
from mulligan.web.rendering import compile_templates
from mulligan.web.server.access import is_loopback

_SECONDS_TO_FINISH_REQUESTS = 10
# A request gives up the interpreter at each row that it reads, and waits this long to get it back
# from a background count. Python's own 5 ms would add up over a page.
_TURN_SECONDS = 0.0002


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """A listening socket. Only a loopback address is had without a token."""
    host = host.strip("[]")
    if not token and not is_loopback(host):
        raise MulliganError(
            f'other machines could reach "{host}", so it needs a token.',
            advice="Set MULLIGAN_TOKEN to a long random text, or leave out --host.",
        )
    # No resolver is asked about "localhost", since it could answer with any address.
    address = "127.0.0.1" if host.lower() == "localhost" else host
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family)
    except (OSError, TypeError) as error:  # A TypeError is a name that cannot be encoded.
        code = getattr(error, "errno", None) or 0
        if code == errno.EADDRINUSE:
            raise MulliganError(
                f"port {port} is already in use.",
                advice="Stop what is using it, which may be another Mulligan or an OpenTelemetry "
                "collector, or give --port N (0 picks a free one).",
            ) from None
        reason = os.strerror(code) if code in errno.errorcode else "the address is not known"
        raise MulliganError(
            f'cannot listen on "{host}", port {port}: {reason}.',
            advice="Give --host an address of this machine, and --port a port that you may use.",
        ) from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until the process is told to stop."""
    sys.setswitchinterval(_TURN_SECONDS)
    compile_templates()
    server_for(app).run([listener])
