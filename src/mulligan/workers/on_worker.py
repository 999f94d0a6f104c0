"""What a Dask worker does with a batch."""

import pickle
import sys
import threading
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from mulligan.core.errors import MulliganError, describe
from mulligan.workers.outcome import raised, returned

VERSION = metadata.version("mulligan")
"""Of the code that is loaded, which a later install does not change."""

# Each of a worker's threads has a copy of the work, which need not be safe to share.
_latest = threading.local()
_imported: dict[Path, int] = {}
"""The files that jobs have imported, and when each had last changed."""


def do(job: str, work: bytes, batch: bytes) -> bytes:
    loaded = set(sys.modules)
    try:
        if getattr(_latest, "job", None) != job:
            _refuse_stale_code()
            _latest.work, _latest.job = _unpacked(work), job
        return returned(_latest.work(pickle.loads(batch)))
    except Exception as error:
        return raised(error)
    finally:
        for name in set(sys.modules) - loaded:
            if not name.startswith("mulligan."):
                with suppress(KeyError, TypeError, OSError):  # It is not from a file.
                    file = Path(vars(sys.modules[name])["__file__"])
                    _imported[file] = file.stat().st_mtime_ns


def _refuse_stale_code() -> None:
    """A worker outlives jobs, and would go on running a detector as it was before an edit."""
    for file, changed in list(_imported.items()):
        with suppress(OSError):
            if file.stat().st_mtime_ns != changed:
                raise MulliganError(
                    "it has changed since a worker imported it.",
                    where=str(file),
                    advice="Restart the workers.",
                )


def _unpacked(work: bytes) -> object:
    try:
        return pickle.loads(work)
    except (ImportError, AttributeError) as error:
        raise MulliganError(
            f"a worker lacks code that this job needs: {describe(error)}",
            advice="Install the same extras, and your own modules, on every worker.",
        ) from None
