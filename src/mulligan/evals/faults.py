"""Whose fault an exception is: the agent's, which fails a trial, or nobody's under test."""

import traceback
from collections.abc import Iterator
from pathlib import Path

from mulligan.core.errors import describe
from mulligan.core.wording import shorten

# By name, since the libraries that define them need not be installed.
_NETWORK_ERRORS = frozenset(
    {
        "APIConnectionError",
        "APIResponseValidationError",
        "APITimeoutError",
        "ClientConnectionError",
        "ClientPayloadError",
        "ChunkedEncodingError",
        "ConnectionError",
        "EndpointConnectionError",
        "IncompleteRead",
        "InternalServerError",
        "ModelAPIError",
        "RateLimitError",
        "ReadTimeoutError",
        "ServiceUnavailableError",
        "ThrottlingException",
        "Timeout",
        "TimeoutError",
        "TransportError",
        "URLError",
        "gaierror",
    }
)
_NOT_THE_REQUESTS_FAULT = (401, 402, 403, 408, 409, 429)


class AgentFault(Exception):
    """The agent broke. Its trial fails."""


class HarnessFault(Exception):
    """The provider, the network, the person or the judge broke. The trial is tried again."""


def blame(error: BaseException) -> AgentFault | HarnessFault:
    """The fault that an exception from an agent stands for."""
    description = shorten(describe(error), 400)
    if any(map(_is_from_outside, _causes(error))):
        return HarnessFault(f"the agent's provider or network failed: {description}")
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return AgentFault(f"the agent raised {description}{place}")


def _causes(error: BaseException | None, depth: int = 8) -> Iterator[BaseException]:
    if error is not None and depth:
        yield error
        for inner in (error.__cause__, *getattr(error, "exceptions", ())):
            yield from _causes(inner, depth - 1)


def _is_from_outside(error: BaseException) -> bool:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "code"):
            status = getattr(holder, name, None)
            if (
                isinstance(status, int)
                and 400 <= status < 600
                and not isinstance(error, SystemExit)
            ):
                return status >= 500 or status in _NOT_THE_REQUESTS_FAULT
    return any(kind.__name__ in _NETWORK_ERRORS for kind in type(error).__mro__)
