"""`workspace.labels`."""

from collections.abc import Sequence
from pathlib import Path

from mulligan.core.errors import BadOption, MulliganError
from mulligan.ingest.labels.importer import LabelReport, import_labels
from mulligan.review.label_scores import Measurement, measure
from mulligan.workspace.home import Home


class Labels:
    def __init__(self, home: Home) -> None:
        self._home = home

    def import_file(
        self,
        files: str | Path | Sequence[str | Path],
        *,
        name: str | None = None,
        runs: str | Path | None = None,
    ) -> LabelReport:
        """Import labels: rows of conversation, step, reason and mode; AgentRx; or Who&When."""
        paths, store = [files] if isinstance(files, str | Path) else files, self._home.store
        if name is not None and not (name.strip() and name.isprintable()):
            raise BadOption("it needs a name in printable characters.", where="name")
        if not store.conversations.count():
            raise MulliganError(
                "there are no conversations to label.",
                advice="Import the logs first.",
                code="nothing_to_label",
            )
        report = import_labels(store, paths, name and name.strip(), Path(runs) if runs else None)
        if not report.conversations and not report.rejected:
            raise MulliganError("there are no labels in it.", where=", ".join(map(str, paths)))
        return report

    def score(
        self, *, labels: str | None = None, by: str | Sequence[str] = (), any_fault: bool = False
    ) -> Measurement:
        """Score detectors, models and people against a set of imported labels."""
        authors = [by] if isinstance(by, str) else by
        return measure(self._home.store, labels, authors, any_fault=any_fault)
