"""Gemini's contents, in camelCase and snake_case. Its SDK writes every unset field as null."""

from mulligan.ingest.dialects.common import Json, Piece, called, first, returned
from mulligan.ingest.messages.content import label


def message(value: Json) -> Json | None:
    if isinstance(value.get("parts"), list) and not value.get("role"):
        return {"role": "user", "content": value["parts"]}
    return None


def part(block: Json) -> list[Piece] | None:
    if block.get("type"):
        return None
    if isinstance(call := first(block, "functionCall", "function_call"), dict):
        return [called(call.get("name"), first(call, "args", "arguments"), call.get("id"))]
    if isinstance(answer := first(block, "functionResponse", "function_response"), dict):
        return [returned(answer.get("response"), answer.get("id"), answer.get("name"))]
    if isinstance(code := first(block, "executableCode", "executable_code"), dict):
        return [called("code_execution", code)]
    if isinstance(run := first(block, "codeExecutionResult", "code_execution_result"), dict):
        failed = run.get("outcome") not in (None, "OUTCOME_OK")
        return [returned(run.get("output"), tool="code_execution", error=failed)]
    if isinstance(
        media := first(block, "inlineData", "inline_data", "fileData", "file_data"), dict
    ):
        return [label(first(media, "mimeType", "mime_type"))]
    if block.get("thought") is True:
        return []
    if isinstance(block.get("text"), str):
        return [block["text"]]
    return [] if first(block, "thoughtSignature", "thought_signature") else None
