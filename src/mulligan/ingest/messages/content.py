"""Text and media blocks. Media is stored as a label such as `[image]`, never as its bytes."""

import re
from typing import Any

from mulligan.core.jsontext import unwrap

_TEXT_TYPES = frozenset({"text", "input_text", "output_text"})
_MEDIA_TYPES = {
    **dict.fromkeys(("image", "image_url", "image-url", "image-data", "input_image"), "image"),
    **dict.fromkeys(("output_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "audio_url", "audio-url", "input_audio", "output_audio"), "audio"),
    **dict.fromkeys(("video", "video_url", "video-url"), "video"),
    **dict.fromkeys(("file", "file-data", "file-url", "input_file", "document"), "file"),
    **dict.fromkeys(("document-url", "binary", "blob", "media", "uri"), "file"),
}
_MIME_KEYS = ("mime_type", "mimeType", "media_type", "mediaType", "modality")
_TEXT_KEYS = frozenset(
    {"type", "text", "annotations", "citations", "cache_control", "logprobs", "meta", "_meta"}
    | {"index", "id", "internal", "refusal"}
)
_PAYLOAD_KEYS = frozenset(
    {"source", "data", "base64", "image", "image_url", "audio", "input_audio", "video", "file"}
    | {"file_data", "document"}
)
_DATA_URL = re.compile(r"data:([\w.+-]+)/[\w.+-]+(?:;[\w-]+=[\w.-]+)*;base64,(?:[\w+/=-]|\\/)*")


def label(mime: Any) -> str:
    """The placeholder for media of a MIME type."""
    kind = str(mime).partition("/")[0].lower()
    return f"[{kind}]" if kind in ("image", "audio", "video") else "[file]"


def placeholder(block: dict[str, Any]) -> str | None:
    """The placeholder for a block whose type says that it is media."""
    kind = _MEDIA_TYPES.get(str(block.get("type") or block.get("kind")))
    if kind == "file":
        return label(next((block[key] for key in _MIME_KEYS if block.get(key)), None))
    return f"[{kind}]" if kind else None


def without_media(value: Any) -> Any:
    """`value` with a placeholder for each data URL in it."""
    if isinstance(value, str):
        return _DATA_URL.sub(lambda url: label(url[1]), value) if ";base64," in value else value
    if isinstance(value, list):
        return [without_media(inner) for inner in value]
    if isinstance(value, dict):
        return {key: without_media(inner) for key, inner in value.items()}
    return value


def result_of(content: Any) -> Any:
    """A tool's result: JSON in a string is parsed, and a list of blocks becomes its text."""
    value = unwrap(without_media(content))
    if isinstance(value, list):
        text = _text_of_blocks(value)
        return value if text is None else unwrap(text)
    if isinstance(value, dict):
        if _is_media(value):
            return placeholder(value)
        blocks = value.get("content")  # MCP puts them beside `isError`.
        if isinstance(blocks, list) and any(map(_is_media, blocks)):
            shown = [placeholder(block) if _is_media(block) else block for block in blocks]
            return value | {"content": shown}
    return value


def _text_of_blocks(blocks: list[Any]) -> str | None:
    texts = []
    for block in blocks:
        if _is_text(block):
            texts.append(block["text"])
        elif _is_media(block):
            texts.append(placeholder(block))
        else:
            return None
    return "\n".join(texts) if texts else None


# A tool's own data may have "type": "text" or "file" too, so the other keys must fit as well.


def _is_text(block: Any) -> bool:
    return (
        isinstance(block, dict)
        and isinstance(block.get("text"), str)
        and str(block.get("type")) in _TEXT_TYPES
        and _TEXT_KEYS.issuperset(block)
    )


def _is_media(block: Any) -> bool:
    if not (isinstance(block, dict) and ("type" in block or "kind" in block)):
        return False
    if placeholder(block) is None:
        return False
    if "data" in block:
        return any(key in block for key in _MIME_KEYS)
    if "source" in block:
        return isinstance(source := block["source"], dict) and bool({"type", "path"} & set(source))
    return not _PAYLOAD_KEYS.isdisjoint(block) and not {"name", "title"} & block.keys()
