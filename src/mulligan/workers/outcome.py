"""A child process's line to its parent, and what a call there came to, as bytes."""

import os
import pickle
import sys
import traceback
from typing import IO, Any

from mulligan.core.errors import MulliganError, describe


def take_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Input and output. From now on the user's code prints to stderr, and its input is empty."""
    taken = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    return taken


def returned(value: Any) -> bytes:
    return pickle.dumps((value, None))


def raised(error: BaseException) -> bytes:
    if not isinstance(error, MulliganError):
        error.add_note("In another process:\n" + "".join(traceback.format_exception(error)))
    try:
        pickle.loads(outcome := pickle.dumps((None, error)))
    except Exception:  # Not every exception can be built again from its arguments.
        return raised(MulliganError(f"a worker failed: {describe(error)}"))
    return outcome


def value_of(outcome: bytes) -> Any:
    value, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return value
