"""The items of OpenAI's Responses API and Agents SDK."""

from mulligan.ingest.dialects.common import Json, Piece, called, first, returned

_RESULTS = ("_call_output", "_call_result")
_SILENT = ("reasoning", "item_reference", "compaction", "mcp_list_tools", "mcp_approval_")
_CALLS = (
    *("function_call", "custom_tool_call", "hosted_tool_call", "mcp_call", "web_search_call"),
    *("file_search_call", "code_interpreter_call", "image_generation_call"),
)


def _is_call(item: Json) -> bool:
    kind = str(item.get("type"))
    return kind in _CALLS or (kind.endswith("_call") and "call_id" in item)


def message(value: Json) -> Json | None:
    kind = value.get("type")
    if not isinstance(kind, str) or (value.get("content") and "role" in value):
        return None
    if _is_call(value) or kind.endswith(_RESULTS) or kind.startswith(_SILENT):
        return {"role": "assistant", "content": [value]}
    return None


def part(block: Json) -> list[Piece] | None:
    kind = str(block.get("type"))
    call_id = first(block, "call_id", "callId", "id")
    if kind.startswith(_SILENT):
        return []
    if kind.endswith(_RESULTS):
        output = block.get("output")
        is_text = isinstance(output, dict) and output.keys() == {"type", "text"}
        return [returned([output] if is_text else output, call_id, block.get("name"))]
    if not _is_call(block):
        return None
    is_named = kind in ("function_call", "custom_tool_call")
    name = block.get("name") or (None if is_named else kind.removesuffix("_call"))
    arguments = first(block, "arguments", "input", "action", "operation")
    if arguments is None:
        arguments = {key: block[key] for key in ("queries", "code") if block.get(key)}
    pieces: list[Piece] = [called(name, arguments, call_id)]
    # The provider runs a hosted tool itself, and may put the result in the same item.
    if kind == "image_generation_call" and block.get("result"):
        pieces.append(returned("[image]", call_id, name))
    elif (output := first(block, "error", "output", "outputs", "results")) is not None:
        pieces.append(returned(output, call_id, name, block.get("error")))
    return pieces
