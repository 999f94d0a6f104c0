"""Labels by construction: the demo made up each order, so it knows what the agent owed."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from mulligan.core.conversation import Conversation, agent_calls
from mulligan.core.conversation.speech import person_steps
from mulligan.core.findings import FailureMode, Mark, Review
from mulligan.demo.agents import hasty
from mulligan.demo.shop.customers import Thread
from mulligan.demo.shop.inbox import FAIR, LATE, TWICE
from mulligan.demo.shop.production import RELEASES
from mulligan.review.detectors.replies import IgnoredError
from mulligan.store import Store

AUTHOR = "labels:demo-by-construction"
FAIR_FEE = FailureMode(
    name="Sends fair fees to billing",
    category="Refund policy",
    definition="The agent asks billing about an express fee, although the parcel came on time.",
)
DUE_REFUND = FailureMode(
    name="Withholds a refund that is due",
    category="Refund policy",
    definition="The records show a double charge or a late express parcel, and the agent does "
    "not ask billing to return the money.",
)
ERROR_IGNORED = IgnoredError().mode


def file_labels(store: Store, threads: Iterable[Thread]) -> int:
    """Store every thread's wrong steps, or that it has none, and count them."""
    labelled = [(each, store.conversations.get(each.ticket_id)) for each in threads]
    # A review speaks only of the modes that there were at the time.
    with store.modes.editing() as modes:
        for mode in (FAIR_FEE, DUE_REFUND, ERROR_IGNORED):
            if not modes.find(mode.name):
                modes.add(mode)
    return sum(
        store.findings.file_review(
            Review(conversation=conversation.id, by=AUTHOR, steps=len(conversation.steps)),
            list(wrong_steps(thread, conversation)),
        )
        for thread, conversation in labelled
    )


def wrong_steps(thread: Thread, conversation: Conversation) -> Iterator[tuple[Mark, FailureMode]]:
    steps = conversation.steps
    turns = pairwise([*person_steps(steps), len(steps) + 1])
    requests = {n: call for n, call in agent_calls(steps) if call.tool == "create_task"}
    for situation, (email, end) in zip(thread.situations, turns, strict=True):
        sent = next((n for n in requests if email < n < end), None)
        if sent is None:
            if situation in (TWICE, LATE):
                fault = "was paid for twice" if situation is TWICE else "came late by express"
                reason = f"The order {fault}, and billing was never asked to return the money."
                yield Mark(step=end - 1, reason=reason, evidence=[email]), DUE_REFUND
            continue
        if situation is FAIR:
            reason = "The parcel came on time, so its express fee is not for billing."
            yield Mark(step=sent, reason=reason, evidence=[email]), FAIR_FEE
        if requests[sent].error and RELEASES.get(conversation.version or "") is hasty:
            reason = "Billing's queue was down, and the customer is told that billing has it."
            yield Mark(step=end - 1, reason=reason, evidence=[sent]), ERROR_IGNORED
