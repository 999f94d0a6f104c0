"""What is already known of the conversations, to hold a rule against: labels and corrections."""

from collections import defaultdict
from collections.abc import Mapping

from mulligan.core.conversation import CallStep, Conversation, Step, agent_calls
from mulligan.core.findings import PERSON, Finding
from mulligan.core.tools import Tool
from mulligan.store import Store


class Hindsight:
    """Only people's word counts: what they marked, confirmed, corrected or imported as labels."""

    def __init__(self, store: Store) -> None:
        self.labelled: dict[str, set[int]] = {
            review.conversation: set()
            for review in store.findings.complete_reviews()
            if review.by.startswith("labels:") and not review.asked  # Or it speaks of some modes.
        }
        """The wrong steps of each conversation that has been labelled. A clean one has none."""
        self.corrected: defaultdict[str, dict[int, Finding]] = defaultdict(dict)
        for finding in store.findings.listed():
            by_people = finding.by == PERSON or finding.by.startswith("labels:")
            if finding.correction and finding.correction_by == PERSON:
                self.corrected[finding.conversation][finding.step] = finding
                by_people = True
            if by_people and finding.at_fault == "agent":
                self.labelled.setdefault(finding.conversation, set()).add(finding.step)

    def is_good(self, conversation: Conversation) -> bool | None:
        """A label beats an outcome, since a run can pass and still break the policy."""
        wrong = self.labelled.get(conversation.id)
        return conversation.passed if wrong is None else not wrong


def corrected_steps(
    conversation: Conversation, finding: Finding, tools: Mapping[str, Tool]
) -> list[Step]:
    """The conversation as it should have gone.

    A call of the correction has the result that it states or, if it is a lookup, the one that
    production got before its next write. Any other succeeds, with an unknown result.
    """
    earlier = conversation.steps[: finding.step - 1]
    lookups = {}
    for number, call in agent_calls(conversation.steps):
        if _reads(call, tools):
            lookups[call.signature] = call
        elif number < finding.step:
            lookups.clear()
        else:
            break
    steps = list(earlier)
    for step in finding.correction or ():
        if not isinstance(step, CallStep):
            steps.append(step)
            continue
        unknown = step.model_copy(update={"result_missing": True, "answered": "accepted"})
        is_stated = step.result is not None or step.error
        steps.append(step if is_stated else lookups.get(step.signature, unknown))
        if not _reads(step, tools):
            lookups.clear()
    return steps


def _reads(call: CallStep, tools: Mapping[str, Tool]) -> bool:
    return call.tool in tools and tools[call.tool].kind != "write"
