"""Who&When's logs of multi-agent runs."""

from collections.abc import Iterator
from typing import Any

from mulligan.core.conversation import AgentStep, Conversation, Outcome, Step, UserStep
from mulligan.core.jsontext import as_text, digest
from mulligan.ingest.envelopes.rows import cell, fields_of, name_of
from mulligan.ingest.reader import Item
from mulligan.records.record import Record, Unreadable


class WhoAndWhen:
    name = "Who&When log"

    def accepts(self, value: Any) -> bool:
        return isinstance(value, dict) and {"history", "question", "mistake_step"} <= value.keys()

    def read(self, record: Record) -> Iterator[Item]:
        yield read_log(record)[0]


def read_log(record: Record) -> tuple[Conversation, range]:
    """The conversation, and the step number of each message of its history."""
    row = fields_of(record.value)
    history = cell(row["history"])
    if not isinstance(history, list) or not history:
        raise Unreadable("its history holds no messages")
    steps = [_step(message) for message in history]
    if not isinstance(steps[0], UserStep) and (question := name_of(row["question"])):
        steps.insert(0, UserStep(text=question))
    task = name_of(row.get("questionid"))
    verdict = name_of(row.get("iscorrect", row.get("iscorrected"))).lower()
    # Different systems were given the same question, so its id alone names no run.
    mark = digest([step.text for step in steps], size=4)
    conversation = Conversation(
        id=f"{task[:8] or 'who-and-when'}-{mark}",
        steps=list[Step](steps),
        outcome=Outcome(task=task or None, reward={"true": 1, "false": 0}.get(verdict)),
        instructions=_instructions(cell(row.get("systemprompt"))),
        source=record.file,
    )
    return conversation, range(len(steps) - len(history) + 1, len(steps) + 1)


def _step(message: Any) -> UserStep | AgentStep:
    fields = fields_of(message)
    # Where there is a name, the role is only the seat that the speaker had in a group chat.
    if not (speaker := name_of(fields.get("name") or fields.get("role"))):
        raise Unreadable("a message of its history has no speaker")
    text = as_text(fields.get("content") or "")
    return UserStep(text=text) if speaker == "human" else AgentStep(text=f"{speaker}: {text}")


def _instructions(prompts: Any) -> str:
    if isinstance(prompts, dict):
        return "\n\n".join(f"{name}: {as_text(text)}" for name, text in prompts.items() if text)
    return as_text(prompts or "")
