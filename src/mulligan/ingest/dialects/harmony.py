"""Harmony-style messages, in which a call is a message addressed to a tool."""

import re

from mulligan.ingest.dialects.common import Json

_TOOL = re.compile(r"(functions|multi_tool_use|browser|container|web)\.[\w.-]+|python|browser")


def message(value: Json) -> Json | None:
    if "recipient" not in value and "channel" not in value:
        return None
    author = value["author"] if isinstance(value.get("author"), dict) else value
    role, content = author.get("role"), value.get("content")
    if not role:
        return None
    if isinstance(content, dict):
        content = content.get("parts") or content.get("text") or content
    recipient = str(value.get("recipient"))
    if role == "assistant" and _TOOL.fullmatch(recipient):
        if isinstance(content, list):
            content = "".join(str(p.get("text", "") if isinstance(p, dict) else p) for p in content)
        return {"role": role, "tool_calls": [{"name": recipient, "arguments": content}]}
    if value.get("channel") == "analysis" and role == "assistant":
        return {"role": role}
    if isinstance(content, str):
        content = content.removeprefix("MultimodalText\n* ")
    return value | {"role": role, "name": author.get("name"), "content": content}
