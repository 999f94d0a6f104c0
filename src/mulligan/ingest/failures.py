"""Results that say in words that their call failed, though the log does not flag it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from mulligan.core import language
from mulligan.core.conversation import CallStep, Conversation


def with_flag(call: CallStep, flag: bool | None) -> CallStep:
    """With the log's flag. Where it has none, `error` is set to false, so that it is read later.

    A step that leaves `error` out is settled: its log called it fine, or it was stored before.
    """
    field = error_field(call.result, flag)
    return call.model_copy(update=field) if field else call


def error_field(result: Any, flag: bool | None) -> dict[str, Any]:
    """What `with_flag` sets, for a step that is still to be built."""
    error = bool(flag) or language.reports_failure(result)
    return {"error": error} if error or flag is None else {}


def with_failures(conversation: Conversation) -> Conversation:
    """With those calls marked as errors. If there are none, it is the same object."""
    return _marked(conversation, [at for at, verdict in _verdicts(conversation) if verdict])


def with_failures_of(record: Conversation, stored: Conversation) -> Conversation:
    """`stored`, with the errors that a record of it has. If it has them, it is the same object."""
    errors = [(s.signature, s.result) for s in record.steps if s.kind == "call" and s.error]
    fine = ((at, s) for at, s in enumerate(stored.steps) if s.kind == "call" and not s.error)
    return _marked(stored, [at for at, call in fine if (call.signature, call.result) in errors])


def _marked(conversation: Conversation, failed: list[int]) -> Conversation:
    if not failed:
        return conversation
    steps = list(conversation.steps)
    for at in failed:
        steps[at] = steps[at].model_copy(update={"error": True})
    return conversation.model_copy(update={"steps": steps})


def may_hide_a_failure(conversation: Conversation) -> bool:
    return any(verdict is None for _, verdict in _verdicts(conversation))


def _verdicts(conversation: Conversation) -> Iterator[tuple[int, bool | None]]:
    for at, step in enumerate(conversation.steps):
        if step.kind != "call" or step.error or not isinstance(step.result, str):
            continue
        if "error" in step.model_fields_set:  # Else it is settled.
            yield at, _is_error(step.result)


@lru_cache(maxsize=256)
def _is_error(result: str) -> bool | None:
    with language.reading_with(language.BUILT_IN):  # An import never calls a model.
        return language.is_error(result)
