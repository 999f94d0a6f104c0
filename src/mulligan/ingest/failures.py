"""Results that say in words that their call failed, though the log does not flag it."""

from collections.abc import Iterator
from functools import lru_cache

from mulligan.core import language
from mulligan.core.conversation import Conversation


def with_failures(conversation: Conversation) -> Conversation:
    """With those calls marked as errors. If there are none, it is the same object."""
    if not (failed := [at for at, verdict in _verdicts(conversation) if verdict]):
        return conversation
    steps = list(conversation.steps)
    for at in failed:
        steps[at] = steps[at].model_copy(update={"error": True})
    return conversation.model_copy(update={"steps": steps})


def may_hide_a_failure(conversation: Conversation) -> bool:
    return any(verdict is None for _, verdict in _verdicts(conversation))


def _verdicts(conversation: Conversation) -> Iterator[tuple[int, bool | None]]:
    for at, step in enumerate(conversation.steps):
        if step.kind == "call" and isinstance(step.result, str) and not step.error:
            yield at, _is_error(step.result)


@lru_cache(maxsize=256)
def _is_error(result: str) -> bool | None:
    with language.reading_with(language.BUILT_IN):  # An import never calls a model.
        return language.is_error(result)
