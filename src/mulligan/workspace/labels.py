"""`workspace.labels`."""

from pathlib import Path

from mulligan.core.errors import MulliganError
from mulligan.ingest.labels.importer import LabelReport, import_labels
from mulligan.review.label_scores import Measurement, measure
from mulligan.workspace.home import Noun
from mulligan.workspace.parameters import Names, Paths, printable_name, several


class Labels(Noun):
    def import_file(
        self,
        files: Paths,
        *,
        name: str | None = None,
        runs: str | Path | None = None,
        random: bool = False,
    ) -> LabelReport:
        """Import labels: rows of conversation, step, reason and mode; AgentRx; or Who&When.

        Only with `random`, which says that their conversations were drawn so, do they enter a rate.
        """
        paths, store = several(files), self._home.store
        name = printable_name(name)
        if not store.conversations.count():
            raise MulliganError(
                "there are no conversations to label.",
                advice="Import the logs first.",
                code="nothing_to_label",
            )
        report = import_labels(store, paths, name, Path(runs) if runs else None, random=random)
        if not report.conversations and not report.rejected:
            raise MulliganError("there are no labels in it.", where=", ".join(map(str, paths)))
        return report

    def score(
        self, *, labels: str | None = None, by: Names = (), any_fault: bool = False
    ) -> Measurement:
        """Score detectors, models and people against a set of imported labels."""
        return measure(self._home.store, labels, by, any_fault=any_fault)
