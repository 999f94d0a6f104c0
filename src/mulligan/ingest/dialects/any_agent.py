"""The calls that any-agent writes as a model's output."""

from mulligan.ingest.dialects.common import Json


def message(value: Json) -> Json | None:
    if "tool.name" not in value or "tool.args" not in value:
        return None
    call = {"name": value["tool.name"], "arguments": value["tool.args"]}
    return {"role": "assistant", "tool_calls": [call]}
