"""Gathering each write's recorded calls, with the calls around them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from mulligan.core.conversation import Conversation, UserStep, agent_calls
from mulligan.core.jsontext import as_text, digest, leaves
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.core.tools.identifiers import identifiers, is_owner_field
from mulligan.core.tools.sources import MISSING, WrittenRecord, body, follow
from mulligan.evals.replay.derivation import Name, named_objects
from mulligan.evals.replay.effects import ComparableCall
from mulligan.evals.replay.records import Key, shown_records
from mulligan.tasks.sources.fields import Whose

MOST_EXAMPLES = 60
_MOST_OF_ONE = 10
"""From one conversation."""
_CALLS_AROUND = 40


@dataclass(frozen=True)
class WriteExample:
    call: ComparableCall
    conversation: str
    said: str
    """The person's first words, as far as they came before it."""
    earlier: Sequence[ComparableCall]
    """The successful calls before it, the nearest first."""
    later: Sequence[ComparableCall]

    @cached_property
    def known(self) -> set[str]:
        """The identifiers that had come up before its result did."""
        calls = [[each.arguments, each.result] for each in self.earlier]
        return identifiers([self.said, self.call.arguments, calls])

    def seen(self, name: Name) -> list[dict[str, Any]]:
        return self._objects.get(name, [])

    @cached_property
    def _objects(self) -> dict[Name, list[dict[str, Any]]]:
        found: dict[Name, list[dict[str, Any]]] = {}
        for call in self.earlier:
            for name, each in named_objects(body(call.result)) if call.tool.kind == "read" else ():
                found.setdefault(name, []).append(each)
        return found

    def whose(self, key: Key | None, record: Any) -> Whose:
        own = [self.call.arguments, body(self.call.result), record]
        asked = [each.arguments for each in self.earlier]
        names = _owners(own) | _owners(asked) or identifiers([own, asked, self.said])
        return Whose(
            self.conversation, frozenset(names | {it for _, it in (key[1] if key else ())})
        )

    def before(self, place: WrittenRecord, key: Key) -> Any:
        """The record as last shown, by its lookup or by a write that returned all of it."""
        write = None
        for call in self.earlier:
            if _writes_to(call, key):
                write = write or call
            elif (record := dict(shown_records(place, call)).get(key, MISSING)) is not MISSING:
                if write is None:
                    return record
                since = follow(body(write.result), place.in_result)
                are_objects = isinstance(since, dict) and isinstance(record, dict)
                return since if are_objects and record.keys() <= since.keys() else MISSING
        return MISSING

    def after(self, place: WrittenRecord, key: Key) -> Any:
        """The record as next shown; `None` if a list that had it no longer does."""
        for call in self.later:
            if _writes_to(call, key):
                break
            if key in (shown := dict(shown_records(place, call))):
                return shown[key]
            same = (each for each in self.earlier if each.whole == call.whole)
            if place.listed and any(key in dict(shown_records(place, each)) for each in same):
                return None
        return MISSING


def gather(
    name: str, conversations: Iterable[Conversation], catalogue: ToolCatalogue
) -> tuple[list[WriteExample], list[WriteExample]]:
    """A write's successes and refusals. It stops reading once it has enough, or all there are."""
    successes: list[WriteExample] = []
    refusals: list[WriteExample] = []
    seen: set[str] = set()
    left = catalogue.usage[name].calls + catalogue.usage[name].errors
    for conversation in conversations:
        for example, error in islice(_examples(name, conversation, catalogue), _MOST_OF_ONE):
            # Trials of one case repeat a call, and are one example of it.
            call = example.call
            same = digest(
                call.arguments, call.result, "" if call.asks.identifiers else example.said
            )
            if same not in seen and len(refusals if error else successes) < MOST_EXAMPLES:
                seen.add(same)
                (refusals if error else successes).append(example)
        left -= sum(call.tool == name for _, call in agent_calls(conversation.steps))
        if left <= 0 or len(successes) == MOST_EXAMPLES:
            break
    return successes, refusals


def _examples(
    name: str, conversation: Conversation, catalogue: ToolCatalogue
) -> Iterator[tuple[WriteExample, bool]]:
    done: list[ComparableCall] = []
    writes = []
    for number, step in agent_calls(conversation.steps):
        call = ComparableCall(catalogue.tool(step.tool), step.named_arguments, step.result)
        is_whole = not step.result_missing and isinstance(step.arguments, dict)
        if is_whole and step.tool == name:
            writes.append((call, step.error, len(done), number))
        if not step.error and (is_whole or call.tool.kind != "read"):
            done.append(call)
    for call, error, at, number in writes:
        turns = (step.text for step in conversation.steps[:number] if isinstance(step, UserStep))
        said = "\n".join(islice(turns, _CALLS_AROUND))
        earlier = done[max(0, at - _CALLS_AROUND) : at][::-1]
        later = done[at + 1 : at + _CALLS_AROUND]
        yield WriteExample(call, conversation.id, said, earlier, later), error


def _writes_to(call: ComparableCall, key: Key) -> bool:
    if call.tool.kind != "write":
        return False
    return {value for _, value in key[1]} <= {as_text(it) for _, it in leaves(call.arguments)}


def _owners(value: Any) -> set[str]:
    return {str(leaf) for field, leaf in leaves(value) if leaf and is_owner_field(field)}
