"""What a diagnosis has to show, the same in a terminal and in a report."""

from pathlib import Path
from typing import Literal

from pydantic import Field, computed_field

from mulligan.core.chart import Chart
from mulligan.core.data import Data, optional
from mulligan.core.progress import Note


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
    """Such as `efficiency`."""
    sections: list[Section]
    advice: str
    """What to do, in a sentence or two."""
    warnings: list[Note] = optional([])


class Diagnosed(Data):
    """What the result of every diagnosis has beside its own figures."""

    diagnosis: Diagnosis = Field(exclude=True)
    run: Path | None = None
    """The run's folder, if the diagnosis is kept there."""
    html: Path | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def advice(self) -> str:
        return self.diagnosis.advice

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[Note]:
        return self.diagnosis.warnings
