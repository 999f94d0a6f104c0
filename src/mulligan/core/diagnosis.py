"""What a diagnosis has to show, the same in a terminal and in a report."""

from typing import Literal

from mulligan.core.chart import Chart
from mulligan.core.data import Data, optional


class Section(Data):
    """A title over any of a sentence, a table and a chart. All of it is shown as text."""

    title: str
    sentence: str = optional("")
    headings: list[str] = optional([])
    rows: list[list[str]] = optional([])
    """Each begins with its own heading."""
    chart: Chart | None = optional(None)


class Diagnosis(Data):
    """Kept in a run's folder, where its report and its page find it."""

    format: Literal["mulligan.diagnosis/v1"] = "mulligan.diagnosis/v1"
    name: str
    """Its command's name."""
    sections: list[Section]
    advice: str
    """What to do, in a sentence or two."""
    warnings: list[str] = optional([])
