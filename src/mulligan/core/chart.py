"""A chart as data: what is plotted, and nothing of how it is drawn."""

from typing import Literal

from mulligan.core.data import Data, optional


class Axis(Data):
    title: str
    unit: Literal["number", "share", "dollars"] = "number"
    """A share runs from 0 to 1, and reads as a percentage."""
    categories: list[str] = optional([])
    """Names for the positions 0, 1, 2, …, which are then evenly spaced."""


class Point(Data):
    x: float
    y: float
    low: float | None = optional(None)
    high: float | None = optional(None)
    """With `low`, the interval of `y`."""
    label: str = optional("")
    """What else there is to know of it, such as its count. It shows on hovering."""


class Series(Data):
    name: str
    points: list[Point]
    joined: bool = True
    """Whether a line runs through the points."""


class Chart(Data):
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    diagonal: bool = optional(False)
    """Whether to draw where y equals x. For two axes of shares."""
