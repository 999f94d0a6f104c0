"""What a call in another process came to, as bytes: its value, or what it raised."""

import pickle
import traceback
from typing import Any

from mulligan.core.errors import MulliganError, describe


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
