"""`workspace.findings`: steps that are marked wrong."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mulligan.core.conversation import Step
from mulligan.core.data import Data
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.findings import PERSON, FailureMode, Finding, Mark, Mistake, Wrong
from mulligan.files import read_json
from mulligan.workspace.home import Noun


class FollowUp(Data):
    """What has been made of a conversation."""

    tasks: dict[str, str]
    """Their titles, by slug."""
    has_scores: bool


class Findings(Noun):
    def list(
        self, *, conversation: str | None = None, mode: str | None = None, all: bool = False
    ) -> list[Finding]:
        """Findings in the order of their conversations; with `all`, dismissed ones too."""
        store = self._home.store
        id = store.conversations.get(conversation).id if conversation else None
        return store.findings.listed(conversation=id, mode=mode, dismissed=all)

    def add(
        self,
        conversation: str,
        *,
        step: int,
        mode: str,
        reason: str,
        evidence: Sequence[int] = (),
        wrong: Wrong | None = None,
        settle: bool = False,
    ) -> Finding:
        """Mark a step wrong, beside what others said of it. `settle` overrules their `wrong`."""
        if settle and not wrong:
            raise BadOption("to settle a disagreement, say what was wrong.", where="wrong")
        store = self._home.store
        read = store.conversations.get(conversation)
        for number in (step, *evidence):
            if number not in range(1, len(read.steps) + 1):
                raise MulliganError(
                    f"there is no step {number!r}: its steps are 1 to {len(read.steps)}.",
                    where=f"conversation {read.id}",
                    code="no_step_to_mark",
                    conversation=read.id,
                )
        if not mode.strip() or not reason.strip():
            raise MulliganError("a finding needs a failure mode and a reason.")
        others = [number for number in dict.fromkeys(evidence) if number != step]
        mark = Mark(step=step, reason=reason.strip(), evidence=others)
        known = store.modes.find(mode) or FailureMode(name=mode)
        return store.findings.add(read.id, mark, known, PERSON, chosen=wrong, settle=settle)

    def correct(self, id: int, steps: Sequence[Step | dict[str, Any]] | str | Path) -> Finding:
        """Say what should have happened from a finding's step on."""
        from mulligan.tasks.make.correction import parsed

        written = read_json(Path(steps)) if isinstance(steps, str | Path) else steps
        return self._home.store.findings.correct(id, parsed(written), PERSON)

    def confirm(self, id: int, *, undo: bool = False) -> Finding:
        """Agree with a finding, and give people's finding on its step and mode."""
        findings = self._home.store.findings
        return findings.unconfirm(id) if undo else findings.confirm(id)

    def dismiss(self, id: int, *, undo: bool = False) -> Finding:
        """Reject one finding. Its mistake still counts while another finding of it stands."""
        return self._home.store.findings.dismiss(id, dismissed=not undo)

    def mistake(self, id: int) -> Mistake:
        """A finding with all the others of its step and failure mode."""
        return self._home.store.findings.mistake(id)

    def follow_up(self, conversation: str) -> FollowUp:
        """The tasks and scores of a conversation, given its whole id."""
        store = self._home.store
        tasks = {task.slug: task.title for task in store.tasks.of_conversation(conversation)}
        return FollowUp(tasks=tasks, has_scores=store.scores.exist_for(conversation))
