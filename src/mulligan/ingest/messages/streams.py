"""Streamed chunks, joined into the response that would have come whole."""

from typing import Any

from mulligan.core.jsontext import unwrap
from mulligan.ingest.fields import Json, objects


def chunks_of(text: str) -> list[Any]:
    """The chunks in a stream of server-sent events."""
    return [unwrap(line[5:]) for line in text.split("\n") if line.startswith("data:")]


def joined(values: list[Any]) -> Json | None:
    """The whole response, if `values` are the chunks of one."""
    chunks = [chunk for chunk in values if isinstance(chunk, dict)]
    kinds = {str(chunk.get("type")) for chunk in chunks}
    if any(kind.startswith("response.") for kind in kinds):
        return _responses(chunks)
    if kinds & {"message_start", "content_block_start"}:
        return _anthropic(chunks)
    if any("delta" in choice for chunk in chunks for choice in objects(chunk.get("choices"))):
        return _chat(chunks)
    if chunks and all("candidates" in chunk for chunk in chunks):
        return _gemini(chunks)
    return None


def _append(whole: Json, key: str, more: Any) -> None:
    if isinstance(more, str):
        whole[key] = (whole.get(key) or "") + more


def _chat(chunks: list[Json]) -> Json:
    message: Json = {"role": "assistant", "content": ""}
    calls: list[Json] = []
    by_index: dict[Any, Json] = {}
    for choice in (choice for chunk in chunks for choice in objects(chunk.get("choices"))):
        if choice.get("index") or not isinstance(delta := choice.get("delta"), dict):
            continue
        _append(message, "content", delta.get("content"))
        _append(message, "refusal", delta.get("refusal"))
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in objects(delta.get("tool_calls")) or legacy:
            call = by_index.get(piece.get("index"))
            # Some servers give every call the index 0, and only a new id tells them apart.
            if call is None or (piece.get("id") and piece["id"] != call["id"]):
                call = by_index[piece.get("index")] = {"id": piece.get("id")}
                calls.append(call)
            function = piece.get("function") or {}
            if function.get("name") != call.get("name"):
                _append(call, "name", function.get("name"))
            _append(call, "arguments", function.get("arguments"))
    header = next((chunk for chunk in chunks if chunk.get("model")), chunks[0])
    return header | {"choices": [{"message": message | {"tool_calls": calls}}]}


def _responses(chunks: list[Json]) -> Json:
    response: Json = {}
    items: dict[Any, Json] = {}
    for chunk in chunks:
        kind, index = chunk.get("type"), chunk.get("output_index")
        if isinstance(chunk.get("response"), dict):
            response = chunk["response"]
        elif isinstance(chunk.get("item"), dict):
            items[index] = dict(chunk["item"])
        elif kind == "response.output_text.delta":
            item = items.setdefault(index, {"role": "assistant"})
            _append(item, "content", chunk.get("delta"))
        elif kind == "response.function_call_arguments.delta" and index in items:
            _append(items[index], "arguments", chunk.get("delta"))
    return response | {"output": response.get("output") or list(items.values())}


def _anthropic(chunks: list[Json]) -> Json:
    message: Json = {}
    blocks: dict[Any, Json] = {}
    for chunk in chunks:
        kind, index = chunk.get("type"), chunk.get("index")
        if kind == "message_start":
            message = chunk["message"]
        elif kind == "content_block_start":
            blocks[index] = dict(chunk["content_block"])
        elif kind == "content_block_delta" and index in blocks:
            _append(blocks[index], "text", chunk["delta"].get("text"))
            _append(blocks[index], "json", chunk["delta"].get("partial_json"))
    content = [
        block | {"input": block.get("json") or block.get("input")} for block in blocks.values()
    ]
    return message | {"role": "assistant", "content": content}


def _gemini(chunks: list[Json]) -> Json:
    parts: list[Json] = []
    for candidate in (one for chunk in chunks for one in objects(chunk["candidates"])[:1]):
        for part in objects((candidate.get("content") or {}).get("parts")):
            if part.get("thought") is True:
                continue
            if parts and parts[-1].get("text") and isinstance(part.get("text"), str):
                _append(parts[-1], "text", part["text"])
            else:
                parts.append(dict(part))
    return chunks[-1] | {"candidates": [{"content": {"role": "model", "parts": parts}}]}
