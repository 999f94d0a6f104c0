"""The conversations to probe, from a store or from BFCL's files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from mulligan.core.conversation import Conversation
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.diagnose.probe.labels import ProbeCase
from mulligan.diagnose.probe.saved import DETECTOR
from mulligan.store import Store


def of_store(store: Store, catalogue: ToolCatalogue) -> Iterator[ProbeCase]:
    @cache
    def is_raised(name: str) -> bool:
        mode = store.modes.find(name)
        return bool(mode and mode.is_raised)

    standing = defaultdict(list)
    for each in store.findings.listed():
        if is_raised(each.mode) and not each.by.startswith(f"detector:{DETECTOR}"):
            standing[each.conversation].append(each)
    reviewed = {each.conversation for each in store.findings.complete_reviews() if not each.asked}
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
