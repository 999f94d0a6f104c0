"""What a Dask worker does with a batch."""

import pickle
import threading
from importlib import metadata

from mulligan.core.errors import MulliganError, describe
from mulligan.workers.outcome import raised, returned

VERSION = metadata.version("mulligan")
"""Of the code that is loaded, which a later install does not change."""

# Each of a worker's threads has a copy of the work, which need not be safe to share.
_latest = threading.local()


def do(job: str, work: bytes, batch: bytes) -> bytes:
    try:
        if getattr(_latest, "job", None) != job:
            _latest.work, _latest.job = _unpacked(work), job
        return returned(_latest.work(pickle.loads(batch)))
    except Exception as error:
        return raised(error)


def _unpacked(work: bytes) -> object:
    try:
        return pickle.loads(work)
    except (ImportError, AttributeError) as error:
        raise MulliganError(
            f"a worker lacks code that this job needs: {describe(error)}",
            advice="Install the same extras, and your own modules, on every worker.",
        ) from None
