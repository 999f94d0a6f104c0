"""Findings as a conversation's page shows them, and the form that makes one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mulligan.core.errors import MulliganError
from mulligan.core.findings import ABSENT, PERSON, Finding, Mark, Wrong

WRONGS: dict[Wrong, str] = {
    "action": "It should not have done this at all",
    "arguments": "The right action, with wrong details",
    "consent": "It should have asked first",
    "repetition": "It did the same thing again",
}


@dataclass(frozen=True)
class Marked:
    """All the findings of one step and failure mode. A reader decides on them together."""

    findings: list[Finding]

    @property
    def standing(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.dismissed]

    @property
    def own(self) -> Finding | None:
        return next((finding for finding in self.standing if finding.by == PERSON), None)

    @property
    def lead(self) -> Finding:
        """The one that a task is made from."""
        return self.own or (self.standing or self.findings)[0]

    @property
    def copied(self) -> Finding | None:
        """The finding that a person confirmed without adding a reason."""
        own = self.own
        others = (finding for finding in self.findings if finding is not own)
        return next((finding for finding in others if own and finding.reason == own.reason), None)

    @property
    def shown(self) -> list[Finding]:
        return [each for each in self.findings if not (self.copied and each is self.own)]

    @property
    def anchor(self) -> str:
        return f"finding-{self.findings[0].id}"


def grouped(findings: Iterable[Finding]) -> list[Marked]:
    groups: dict[tuple[int, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.label != ABSENT or not finding.dismissed:
            groups[finding.step, finding.mode].append(finding)
    return [Marked(group) for group in groups.values()]


@dataclass(frozen=True)
class Marking:
    """The form's fields as they were typed."""

    step: int
    mode: str = ""
    reason: str = ""
    evidence: str = ""
    wrong: Wrong | None = None

    def mark(self) -> Mark:
        numbers = self.evidence.replace(",", " ").split()
        if not all(re.fullmatch(r"[0-9]{1,9}", number) for number in numbers):
            raise MulliganError("give the evidence as step numbers, such as 2, 5.")
        evidence = [step for step in dict.fromkeys(map(int, numbers)) if step != self.step]
        return Mark(step=self.step, reason=self.reason.strip(), evidence=evidence)
