"""The conversations to probe, from a store or from BFCL's files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from mulligan.core.conversation import Conversation
from mulligan.core.findings import PERSON
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.diagnose.probe.labels import ProbeCase
from mulligan.diagnose.probe.saved import DETECTOR
from mulligan.store import Store


def of_store(store: Store, catalogue: ToolCatalogue) -> Iterator[ProbeCase]:
    @cache
    def is_raised(name: str) -> bool:
        mode = store.modes.find(name)
        return bool(mode and mode.is_raised)

    found = store.findings.listed(dismissed=True)
    # A person who dismisses a finding speaks of that step, whoever else marked it too.
    cleared = {(each.conversation, each.step, each.mode) for each in found if each.dismissed}
    standing = defaultdict(list)
    for each in found:
        if each.dismissed or each.by.startswith(f"detector:{DETECTOR}") or not is_raised(each.mode):
            continue
        if each.by == PERSON or (each.conversation, each.step, each.mode) not in cleared:
            standing[each.conversation].append(each)
    reviewed = {review.conversation for review in store.findings.complete_reviews()}
    for conversation in store.conversations:
        id = conversation.id
        yield ProbeCase(
            conversation, catalogue.tools_of(conversation), standing[id], id in reviewed
        )


def of_bfcl(conversations: Iterable[Conversation]) -> Iterator[ProbeCase]:
    catalogue = ToolCatalogue()
    for conversation in conversations:
        # BFCL compares every argument exactly, a message's words too.
        tools = {
            name: tool.model_copy(update={"free_text": []})
            for name, tool in catalogue.tools_of(conversation).items()
        }
        yield ProbeCase(conversation, tools)
