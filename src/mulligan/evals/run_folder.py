"""A run on disk: `run.json`, and a file for each finished trial."""

import re
from datetime import UTC, datetime
from pathlib import Path

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest, dumps
from mulligan.core.trial import Trial
from mulligan.files import write_text
from mulligan.settings import workspace


class RunFolder:
    def __init__(self, path: Path | None) -> None:
        self.path = path or workspace() / "runs" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]
        if (self.path / "trials").exists():
            raise MulliganError(
                "this folder already holds a run.",
                where=str(self.path),
                advice="Give another folder with --out.",
            )

    def save(self, trial: Trial) -> None:
        readable = re.sub(r"[^\w.-]+", "-", f"{trial.task[:60]}--{trial.agent[-40:]}")
        name = f"{readable}--{digest(trial.task, trial.agent, size=4)}--{trial.trial}.json"
        write_text(self.path / "trials" / name, dumps(trial, indent=1))
