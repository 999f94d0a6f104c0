"""Steps as a model reads them: one JSON object a line, so that no text can pose as structure."""

from collections.abc import Mapping, Sequence
from typing import Any

from mulligan.core.conversation import AgentStep, CallStep, Conversation, Step
from mulligan.core.conversation.speech import speech
from mulligan.core.jsontext import dumps
from mulligan.core.tools import Tool


def transcript(steps: Sequence[Step], tools: Mapping[str, Tool]) -> str:
    heard = speech(steps, tools)
    return "\n".join(
        quoted({"step": number} | _line(step, number in heard))
        for number, step in enumerate(steps, start=1)
    )


def framed(conversation: Conversation, lines: str, notes: str = "") -> str:
    """The `lines` of its transcript in tags, after the agent's instructions and any `notes`."""
    if conversation.gaps:
        notes += "The log lacks some of its content, which is nobody's mistake.\n\n"
    return (
        f"<agent_instructions>\n{quoted(conversation.instructions)}\n</agent_instructions>\n\n"
        f"{notes}<transcript>\n{lines}\n</transcript>"
    )


def quoted(value: Any) -> str:
    """JSON that cannot close the tag around it."""
    return dumps(value).replace("</", "<\\/")


def _line(step: Step, heard: bool) -> dict[str, Any]:
    if isinstance(step, CallStep):
        line = {"by": step.by, "call": step.tool, "arguments": step.arguments}
        if not step.result_missing:
            line["error" if step.error else "result"] = step.result
        return line | ({"sent_to_person": True} if heard else {})
    if isinstance(step, AgentStep):
        return {"agent" if heard else "agent_note_unseen_by_person": step.text}
    return {"person": step.text}
