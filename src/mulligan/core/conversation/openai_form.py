"""Steps and tools in OpenAI's chat form, which agents are given."""

from collections.abc import Sequence
from typing import Any

from mulligan.core.conversation import AgentStep, Step, UserStep
from mulligan.core.jsontext import as_text


def chat_messages(steps: Sequence[Step]) -> list[dict[str, Any]]:
    """New message objects for `steps`. Calls that the person made are not the agent's to see."""
    messages: list[dict[str, Any]] = []
    for number, step in enumerate(steps, start=1):
        if isinstance(step, UserStep):
            messages.append({"role": "user", "content": step.text})
        elif isinstance(step, AgentStep):
            messages.append({"role": "assistant", "content": step.text})
        elif step.by == "agent":
            id = f"call_{number}"
            function = {"name": step.tool, "arguments": as_text(step.arguments)}
            call = {"id": id, "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": id, "content": as_text(step.result)})
    return messages
