"""`workspace.corrections`: a correction in fields, for somebody who writes no JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from mulligan.core.conversation import CallStep, Conversation, agent_calls
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.findings import PERSON, Finding
from mulligan.core.jsontext import digest
from mulligan.core.task import Task
from mulligan.models.forecast import ModelForecast
from mulligan.tasks.correct.corrector import Corrector
from mulligan.tasks.form.beside import ReplayedCorrection
from mulligan.tasks.form.offers import SeenValues
from mulligan.tasks.form.sheet import CorrectionSheet as CorrectionSheet
from mulligan.tasks.make.orders import Order, chosen_finding, naming, tools_of
from mulligan.workspace.home import Noun

_EXAMPLES = 10
"""The calls of a tool that show its shape."""


@dataclass(frozen=True)
class MarkedStep:
    finding: Finding
    conversation: Conversation

    @property
    def version(self) -> str:
        """Changes with the correction, so that an edit can tell that it comes too late."""
        return digest(self.finding.model_dump(include={"correction", "expected"}, mode="json"))


class Correcting(Noun):
    def marked(self, finding: int) -> MarkedStep:
        """A finding that names a step, with its conversation."""
        store = self._home.store
        found = store.findings.get(finding)
        conversation = store.conversations.get(found.conversation)
        chosen = chosen_finding(store, Order(conversation.id, finding), conversation)
        return MarkedStep(chosen or found, conversation)

    def finding_of(self, task: Task) -> Finding | None:
        """The standing finding that `task` was made from, if that was in this workspace."""
        if not task.source or task.variant:
            return None
        standing = self._home.store.findings.listed(conversation=task.source.conversation)
        fitting = [each for each in standing if each.step == task.source.step]
        return next((each for each in fitting if each.id == task.source.finding), None)

    def opened(self, marked: MarkedStep) -> CorrectionSheet:
        """With the correction that it has, or else with production's wrong turn."""
        sheet = self._sheet(marked)
        sheet.show(self._corrector(marked).start)
        return sheet

    def typed(
        self, marked: MarkedStep, state: str, typed: Mapping[str, str], button: str = ""
    ) -> CorrectionSheet:
        """A sheet's `state`, after what was typed over it and the button that was pressed."""
        sheet = self._sheet(marked)
        sheet.take(state, typed, button)
        return sheet

    def save(self, marked: MarkedStep, sheet: CorrectionSheet, seen: str, expected: str) -> Finding:
        """Store it in place of the version `seen`. To send the same one twice is no clash."""
        steps, finding = sheet.steps(), marked.finding
        if (finding.correction, finding.expected) != (steps, expected.strip()):
            _still(marked, seen)
        return self._corrector(marked).from_steps(steps, expected=expected.strip())

    def forecast(self, marked: MarkedStep, model: str) -> list[ModelForecast]:
        """What it would cost to have `model` propose a correction."""
        return self._corrector(marked).forecast(model)

    def accept(self, marked: MarkedStep, seen: str) -> Finding:
        """Make a model's proposal a person's, which confirms its finding too."""
        _still(marked, seen)
        if marked.finding.correction_by == PERSON:
            return marked.finding
        if not marked.finding.correction:
            raise MulliganError("no correction is proposed.")
        self._home.store.findings.confirm(marked.finding.id)
        return self._home.store.findings.get(marked.finding.id)

    def take_back(self, marked: MarkedStep, seen: str) -> Finding:
        """Remove the correction `seen`, which brings back the one before it."""
        _still(marked, seen)
        return self._home.store.findings.uncorrect(marked.finding.id)

    def replayed(self, marked: MarkedStep) -> ReplayedCorrection:
        corrector = self._corrector(marked)
        conversation = marked.conversation
        earlier = conversation.steps[: (marked.finding.step or 1) - 1]
        return ReplayedCorrection(
            earlier, conversation.instructions or "", corrector.wrong, corrector.replayed()
        )

    def _corrector(self, marked: MarkedStep) -> Corrector:
        return Corrector(self._home.store, self._home.settings, marked.finding.id)

    def _sheet(self, marked: MarkedStep) -> CorrectionSheet:
        store, conversation = self._home.store, marked.conversation
        tools = tools_of(store, store.tools.catalogue(self._home.settings.tools), [conversation])
        calls_of = partial(self._calls, conversation)
        return CorrectionSheet(tools, calls_of, SeenValues(conversation.steps))

    def _calls(self, own: Conversation, tool: str) -> list[CallStep]:
        read = chain([own], naming(self._home.store, tool))
        calls = (call for each in read for _, call in agent_calls(each.steps))
        return list(islice((it for it in calls if it.tool == tool and not it.error), _EXAMPLES))


def _still(marked: MarkedStep, seen: str) -> None:
    if seen != marked.version:
        raise ChangedMeanwhile(
            "the correction was changed meanwhile, and nothing was stored.",
            advice="Look at it as it is now, then choose again.",
        )
