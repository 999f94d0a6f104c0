"""The Vercel AI SDK: model messages of v4 and v5, and stored UI messages."""

from typing import Any

from mulligan.ingest.dialects.common import Json, Piece, called, first, returned

_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")
_SILENT = ("step-start", "source", "data-", "redacted-reasoning", "tool-approval-")


def message(value: Json) -> Json | None:
    invocations = value.get("toolInvocations")
    if not isinstance(invocations, list) or value.get("parts"):
        return None
    parts = [{"type": "tool-invocation", "toolInvocation": call} for call in invocations]
    return {"role": value.get("role"), "content": [*parts, value.get("content") or ""]}


def part(block: Json) -> list[Piece] | None:
    kind = str(block.get("type") or "")
    call_id, tool = block.get("toolCallId"), block.get("toolName")
    if kind.startswith(_SILENT):
        return []
    if kind == "tool-invocation" and isinstance(call := block.get("toolInvocation"), dict):
        return _with_result(call, call.get("toolName"))
    if "state" in block and (kind.startswith("tool-") or kind == "dynamic-tool"):
        return _with_result(block, tool or kind.removeprefix("tool-"))
    if kind == "tool-result":
        output, failed = _output(block["output"] if "output" in block else block.get("result"))
        return [returned(output, call_id, tool, failed or block.get("isError"))]
    if kind == "tool-error":
        return [returned(block.get("error"), call_id, tool, error=True)]
    if kind == "tool-call" or (tool and not kind):
        return [called(tool, first(block, "input", "args"), call_id)]
    return None


def _output(output: Any) -> tuple[Any, bool]:
    if (
        isinstance(output, dict)
        and output.get("type") in _OUTPUTS
        and output.keys() <= {"type", "value", "reason", "providerOptions"}
    ):
        failed = output["type"].startswith(("error", "execution"))
        return output.get("value", output.get("reason")), failed
    return output, False


def _with_result(block: Json, tool: Any) -> list[Piece]:
    """A UI message keeps a call and its result together."""
    call = called(tool, first(block, "input", "args", "rawInput"), block.get("toolCallId"))
    state = block.get("state")
    if state in ("output-error", "output-denied"):
        return [call, returned(block.get("errorText"), call.id, tool, error=True)]
    if state in ("result", "output-available") or (state is None and "result" in block):
        return [call, returned(block.get("output", block.get("result")), call.id, tool)]
    return [call]
