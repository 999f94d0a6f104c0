"""What both kinds of variant are built from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep
from mulligan.core.jsontext import digest
from mulligan.core.task import Reference, Task, Variant
from mulligan.core.wording import slugify


@dataclass(frozen=True)
class Parent:
    """A task, and the steps of its passing reference."""

    task: Task
    steps: list[Step]

    @cached_property
    def turn_steps(self) -> dict[int, int]:
        """For each scripted turn that the reference has, counted from 1, the index of its step."""
        found: dict[int, int] = {}
        turns = self.task.person.turns
        for index, step in enumerate(self.steps):
            is_next = isinstance(step, UserStep) and [step.words] == turns[len(found) :][:1]
            if is_next and index >= len(self.task.history):
                found[len(found) + 1] = index
        return found

    def turn_at(self, index: int) -> int | None:
        """The scripted turn that the step at `index` answers."""
        return max((turn for turn, at in self.turn_steps.items() if at < index), default=None)

    def saying(self, text: str) -> Step:
        """A step that gets `text` to the person."""
        for tool in self.task.tools:
            if tool.kind == "reply" and tool.reply_argument and not tool.or_text:
                return CallStep(tool=tool.name, arguments={tool.reply_argument: text})
        return AgentStep(text=text)

    def derive(self, name: str, variant: Variant, steps: list[Step], **changes: Any) -> Task:
        """The task with `changes`, and `steps` as its one reference."""
        slug = self.task.slug
        stem = slug if len(slug) <= 70 else f"{slug[:60]}-{digest(slug, size=3)}"
        own = {
            "slug": f"{stem}-{slugify(name, 48)}",
            "variant": variant,
            "earlier_hashes": {},
            "references": [Reference(label="constructed", expect="pass", steps=steps)],
        }
        return self.task.model_copy(update=own | changes)
