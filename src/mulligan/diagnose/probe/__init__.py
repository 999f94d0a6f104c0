"""A linear probe on an open model's hidden states, for telling wrong calls from right ones."""

import os
from pathlib import Path

from mulligan.diagnose.probe.states import StateSource
from mulligan.extras import require


def open_reader(model: str) -> StateSource:
    require("probe", "a probe")
    from mulligan.diagnose.probe.huggingface import HuggingFaceReader

    return HuggingFaceReader(model)


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mulligan" / "probe"
