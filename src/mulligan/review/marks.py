"""Marking a step by hand."""

from mulligan.core.errors import MulliganError
from mulligan.core.findings import PERSON, FailureMode, Finding, Mark, Wrong
from mulligan.store import Store


def mark_step(
    store: Store,
    conversation_id: str,
    mark: Mark,
    mode_name: str,
    wrong: Wrong | None = None,
) -> Finding:
    """A person's finding. A failure mode that is new is added."""
    conversation = store.conversations.get(conversation_id)
    for step in (mark.step, *mark.evidence):
        if not 1 <= step <= len(conversation.steps):
            raise MulliganError(
                f"there is no step {step}: its steps are 1 to {len(conversation.steps)}.",
                where=f"conversation {conversation.id}",
                advice=f"See them with: mulligan conversations show {conversation.id}",
            )
    if not mode_name.strip() or not mark.reason.strip():
        raise MulliganError("a finding needs a failure mode and a reason.")
    mode = store.modes.find(mode_name) or FailureMode(name=mode_name.strip())
    mode = mode.model_copy(update={"wrong": wrong or mode.wrong})
    return store.findings.add(conversation.id, mark, mode, PERSON, chosen=wrong)
