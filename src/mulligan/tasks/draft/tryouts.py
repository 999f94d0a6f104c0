"""Playing the corrections that a reviewer proposes, before their findings are stored."""

from collections.abc import Iterable, Sequence

from mulligan.core.conversation import Step
from mulligan.core.conversation.written import WrittenStep
from mulligan.core.findings import OTHER, Finding
from mulligan.core.task import Task
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.tasks.draft.drafter import other_calls, working_steps
from mulligan.tasks.make.maker import Maker
from mulligan.tasks.make.orders import Order


class Tryouts:
    """The replay of any step of these conversations, as a task made from it would have it."""

    def __init__(self, store: Store, settings: Settings, conversations: Iterable[str]) -> None:
        self._maker = Maker(store, settings, list(map(Order, conversations)))

    def play(self, conversation: str, step: int, written: Sequence[WrittenStep]) -> list[Step]:
        return working_steps(self._scene(conversation, step), step, written)

    def recorded_calls(self, conversation: str, step: int, room: int) -> str:
        return other_calls(self._scene(conversation, step), room)

    def _scene(self, conversation: str, step: int) -> Task:
        unstored = Finding(id=0, conversation=conversation, step=step, mode=OTHER, by="", reason="")
        return self._maker.scene(Order(conversation), finding=unstored)
