"""The parts of OpenTelemetry's GenAI messages. LangChain's call blocks have the same shape."""

from mulligan.ingest.dialects.common import Json, Piece, called, first, returned


def part(block: Json) -> list[Piece] | None:
    kind, call_id, tool = block.get("type"), block.get("id"), block.get("name")
    if kind in ("tool_call", "invalid_tool_call", "server_tool_call"):
        return [called(tool, first(block, "arguments", "args", "server_tool_call"), call_id)]
    if kind in ("tool_call_response", "server_tool_call_response"):
        key = next((key for key in ("response", "result", kind) if key in block), None)
        # With content capture off the part is there, and the result is not.
        return [returned(block[key], call_id, tool)] if key else []
    return None
