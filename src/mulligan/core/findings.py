"""Findings, and the failure modes that they belong to."""

from typing import Literal

from mulligan.core.data import Data

Wrong = Literal["action", "arguments", "consent", "repetition"]
"""What was wrong with a step. It decides what a task made from the finding forbids."""


class FailureMode(Data):
    """A named kind of mistake, with the company's decision on it."""

    name: str
    category: str = ""
    definition: str = ""
    wrong: Wrong = "action"
    decision: Literal["fix", "fine"] | None = None
    note: str = ""


class Mark(Data):
    """A step marked wrong, before it is stored as a finding."""

    step: int
    reason: str
    evidence: list[int] = []
    """The other steps that show the mistake."""


class Finding(Mark):
    """One step of one conversation, marked wrong."""

    id: int
    conversation: str
    mode: str
    wrong: Wrong = "action"
    by: str
    """`person`, `detector:NAME` or `model:NAME`."""
    dismissed: bool = False
