"""Amazon Bedrock's Converse blocks, which have no type. Its `{text}` is read as Gemini's."""

from typing import Any

from mulligan.core.jsontext import as_text
from mulligan.ingest.dialects.common import Json, Piece, called, returned

_MEDIA = {"image": "[image]", "audio": "[audio]", "video": "[video]", "document": "[file]"}


def part(block: Json) -> list[Piece] | None:
    if block.get("type"):
        return None
    if isinstance(call := block.get("toolUse"), dict):
        return [called(call.get("name"), call.get("input"), call.get("toolUseId"))]
    if isinstance(answer := block.get("toolResult"), dict):
        failed = answer.get("status") == "error"
        return [returned(_result(answer.get("content")), answer.get("toolUseId"), error=failed)]
    if isinstance(guarded := block.get("guardContent"), dict):
        text = guarded.get("text")
        return [as_text(text.get("text") or "")] if isinstance(text, dict) else ["[image]"]
    if isinstance(cited := block.get("citationsContent"), dict):
        return [as_text(_result(cited.get("content") or ""))]
    if block.get("reasoningContent") or block.get("cachePoint"):
        return []
    return [media] if (media := _placeholder(block)) else None


def _placeholder(block: Json) -> str | None:
    return next((text for key, text in _MEDIA.items() if isinstance(block.get(key), dict)), None)


def _result(blocks: Any) -> Any:
    if not isinstance(blocks, list):
        return blocks
    values = [_value(block) if isinstance(block, dict) else block for block in blocks]
    return values[0] if len(values) == 1 else "\n".join(map(as_text, values))


def _value(block: Json) -> Any:
    for key in ("text", "json"):
        if block.get(key) is not None:
            return block[key]
    return _placeholder(block) or block
