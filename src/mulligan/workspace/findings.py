"""`workspace.findings`: steps that are marked wrong."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from mulligan.core.conversation import Conversation
from mulligan.core.conversation.times import past_moment
from mulligan.core.data import Data
from mulligan.core.errors import BadOption, MulliganError, suggest
from mulligan.core.findings import (
    PERSON,
    FailureMode,
    Finding,
    Mark,
    Mistake,
    VoidFinding,
    Wrong,
    decisive_first,
)
from mulligan.workspace.home import Noun, finish
from mulligan.workspace.parameters import Amount, Count, Natural

Steps = list[Any] | tuple[Any, ...]
"""Steps, or their dicts. A mistake in one is reported with its number."""


class FollowUp(Data):
    """What has been made of a conversation."""

    tasks: dict[str, str]
    """Their titles, by slug."""
    has_scores: bool


class Voided(VoidFinding):
    conversation: str
    by: str


def _author(model: str | None) -> str:
    return f"model:{model}" if model else PERSON


def _respect_dismissals(earlier: list[Finding], step: int) -> None:
    """A model that marked the step again would make it count again."""
    if dismissed := next((each for each in earlier if each.dismissed and each.step == step), None):
        problem = f"a person dismissed finding {dismissed.id} of that step."
        raise MulliganError(problem, code="finding_dismissed", id=dismissed.id)


def _checked_mark(
    read: Conversation, step: int, mode: str, reason: str, evidence: Sequence[int]
) -> Mark:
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
    return Mark(step=step, reason=reason.strip(), evidence=others)


class Findings(Noun):
    def list(
        self,
        *,
        conversation: str | None = None,
        mode: str | None = None,
        all: bool = False,
        since: str | datetime | None = None,
        version: str | None = None,
        limit: Count | None = None,
    ) -> list[Finding]:
        """By conversation, the decisive step first; with `all`, dismissed findings too.

        `since` and `version` are of the conversation. A `limit` keeps those of the latest ones.
        """
        store = self._home.store
        found = store.findings.listed(
            conversation=store.conversations.get(conversation).id if conversation else None,
            mode=mode,
            dismissed=all,
            since=None if since is None else past_moment(since, "since"),
            version=version,
            limit=limit,
        )
        if version is not None and not found:
            known = store.conversations.versions()
            if version not in known:
                problem = f'no conversation is of version "{version}".'
                raise BadOption(problem, where="version", advice=suggest(version, known))
        return decisive_first(found)

    def voided(self, *, conversation: str | None = None) -> Sequence[Voided]:
        """What reviewers claimed and could not show, even when asked again."""
        store = self._home.store
        id = store.conversations.get(conversation).id if conversation else None
        return [
            Voided(conversation=review.conversation, by=review.by, **dict(each))
            for review in store.findings.with_void(id)
            for each in review.void
        ]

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
        by_model: str | None = None,
    ) -> Finding:
        """Mark a step wrong, beside what others said of it. `settle` overrules their `wrong`.

        With `by_model` it is that model's finding, and a new mode is only proposed.
        """
        if settle and by_model:
            raise BadOption("only a person settles a disagreement.", where="settle")
        if settle and not wrong:
            raise BadOption("to settle a disagreement, say what was wrong.", where="wrong")
        store = self._home.store
        read = store.conversations.get(conversation)
        mark = _checked_mark(read, step, mode, reason, evidence)
        known = store.modes.find(mode) or FailureMode(name=mode, proposed=bool(by_model))
        by = _author(by_model)
        if by_model:
            _respect_dismissals(store.findings.listed(conversation=read.id, dismissed=True), step)
        return store.findings.add(read.id, mark, known, by, chosen=wrong, settle=settle)

    def edit(
        self,
        id: int,
        *,
        mode: str,
        reason: str,
        evidence: Sequence[int] = (),
        wrong: Wrong | None = None,
        step: int | None = None,
        statement: Natural = 0,
        version: str | None = None,
    ) -> Finding:
        """Rewrite a person's mark. Where several people gave a reason, the others' stay.

        With `step` it moves there, unless that would leave a correction or a task behind.
        """
        store = self._home.store
        found = store.findings.get(id)
        read = store.conversations.get(found.conversation)
        mark = _checked_mark(read, found.step if step is None else step, mode, reason, evidence)
        known = store.modes.find(mode) or FailureMode(name=mode, wrong=wrong or found.wrong)
        return store.findings.revise(id, statement, mark, wrong, known, version)

    def correct(
        self,
        id: int,
        steps: Steps | str | Path | None = None,
        *,
        trial: str | Path | None = None,
        task: str | None = None,
        agent: str | None = None,
        trial_number: int | None = None,
        like: str | None = None,
        model: str | None = None,
        expected: str = "",
        budget: Amount | None = None,
        undo: bool = False,
        reopen: Callable[[MulliganError], bool] = lambda error: False,
        quiet: bool = False,
        by_model: str | None = None,
    ) -> Finding:
        """Say what should have happened from a finding's step on. An earlier correction is kept.

        It starts from `steps` (a list, or a file's path), a `trial` in that run's folder, the
        conversation `like`, or a `model`; with none of them, from production's in the editor.
        With `by_model`, the list of `steps` is that model's, and replaces no person's correction.
        """
        from mulligan.tasks.correct.corrector import Corrector

        starts = {
            "steps": steps,
            "trial": trial,
            "like": like,
            "model": model,
            "undo": undo or None,
        }
        if len(chosen := [name for name, start in starts.items() if start is not None]) > 1:
            raise BadOption("a correction has one start, and another is given.", where=chosen[1])
        for name, value in {"task": task, "agent": agent, "trial_number": trial_number}.items():
            if value is not None and trial is None:
                raise BadOption("it picks a trial, and no run is given.", where=name)
        if by_model and not isinstance(steps, list | tuple):
            raise BadOption("it goes with a list of steps.", where="by_model")
        home = self._home
        if undo:
            return home.store.findings.uncorrect(id)
        corrector = Corrector(home.store, home.settings, id, expected)
        if isinstance(steps, str | Path):
            return corrector.from_file(Path(steps))
        if steps is not None:
            return corrector.from_steps(steps, by=_author(by_model))
        if trial is not None:
            return corrector.from_trial(Path(trial), task, agent, trial_number)
        if like is not None:
            return corrector.from_conversation(like)
        if drafter := model or (expected and home.settings.models.drafter):
            return finish(corrector.from_model(drafter, budget))
        return corrector.from_editor(home.path, reopen=reopen, quiet=quiet)

    def confirm(
        self, id: int, *, wrong: Wrong | None = None, undo: bool = False, version: str | None = None
    ) -> Finding:
        """Agree with a finding and any model's correction of it. Gives people's finding.

        `wrong` amends what was wrong with the step. A mistake no longer of `version` is left alone.
        """
        if wrong and undo:
            raise BadOption("taking a confirmation back takes its choice too.", where="wrong")
        findings = self._home.store.findings
        return findings.unconfirm(id, version) if undo else findings.confirm(id, wrong, version)

    def dismiss(self, id: int, *, reason: str = "", undo: bool = False) -> Finding:
        """Reject one finding. Its mistake still counts while another finding of it stands."""
        self.dismiss_each([id], reason=reason, undo=undo)
        return self._home.store.findings.get(id)

    def dismiss_each(
        self,
        ids: Sequence[int],
        *,
        reason: str = "",
        undo: bool = False,
        version: str | None = None,
    ) -> None:
        """`dismiss` for all of them or, if their mistake is no longer of `version`, for none."""
        if undo and reason.strip():
            raise BadOption("it says why a finding is dismissed, not brought back.", where="reason")
        findings = self._home.store.findings
        findings.dismiss_each(ids, dismissed=not undo, reason=reason.strip(), version=version)

    def mistake(self, id: int) -> Mistake:
        """A finding with all the others of its step and failure mode."""
        return self._home.store.findings.mistake(id)

    def follow_up(self, conversation: str) -> FollowUp:
        """The tasks and scores of a conversation, given its whole id."""
        store = self._home.store
        tasks = {task.slug: task.title for task in store.tasks.of_conversation(conversation)}
        return FollowUp(tasks=tasks, has_scores=store.scores.exist_for(conversation))
