"""The blocks of Anthropic's Messages API."""

from mulligan.ingest.dialects.common import Json, Piece, called, first, returned


def part(block: Json) -> list[Piece] | None:
    kind = str(block.get("type"))
    if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
        call = called(block.get("name"), first(block, "input", "arguments"), block.get("id"))
        if kind == "tool_use" and "result" in block:  # Inspect's record of a hosted tool.
            return [call, returned(block["result"], call.id, error=block.get("error"))]
        return [call]
    if kind.endswith("tool_result"):
        content = block.get("content", "")
        failed = isinstance(content, dict) and str(content.get("type")).endswith("_result_error")
        call_id = first(block, "tool_use_id", "tool_call_id", "id")
        return [returned(content, call_id, error=block.get("is_error") or failed)]
    return None
