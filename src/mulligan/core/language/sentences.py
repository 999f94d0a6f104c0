"""A message's form, whatever its language: sentences, list items, and calls written as text."""

import re

from mulligan.core.jsontext import leaves, loads

# These are followed by more of their sentence. A look back has one width, so they go by length.
_ABBREVIATIONS = (
    "[A-Z]|z",
    "Mr|Ms|Dr|Sr|Nr|Hr|Fr|Av|ca",
    r"e\.g|i\.e|z\.B|d\.h|Mrs|Sra|Dra|Mme|bzw|ggf|núm",
    "Srta|Avda|inkl|zzgl|evtl|MwSt",
)
_NOT_SHORT = "".join(rf"(?<!\b(?:{each})\. )" for each in _ABBREVIATIONS)
# German writes an ordinal or a day with a stop: "am 14. Januar", "der 2. Versuch", "zum 14.01. um".
_GERMAN_MONTH = (
    "Januar|Jänner|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
)
_NO_ORDINAL = "".join(
    rf"(?<!\b(?i:{before}) {number}\. )"
    for before in ("am|im|ab", "de[mnrs]|d(?:ie|as)|vom|zum|zur|bis")
    for number in (r"\d", r"\d\d")
)
_NO_DAY = rf"(?!(?<=\d\. )(?:{_GERMAN_MONTH})\b)(?!(?:(?<=\d\.\d\. )|(?<=\d\.\d\d\. ))[a-zäöü])"
# Starting with the space, and not the look back, makes it far faster.
_LATIN_END = re.compile(
    rf" (?:(?<=[.!?] )|(?<=[.!?]\" )){_NOT_SHORT}(?:(?<!\d\. )|{_NO_ORDINAL}{_NO_DAY})"
)
_END = re.compile(rf"{_LATIN_END.pattern}|(?<=[。！？])(?![」』）”。！？])")
_LIST_ITEM = re.compile(r"[-+•・] ?|\d{1,2}[.)] |\d{1,2}[、．]")
_PLAIN = str.maketrans("’‘“”", "''\"\"")

# Every gap is bounded, so that no message can make it slow.
_CALL = re.compile(
    r"""[\[ ]{0,9}[a-z_][\w.]{0,80}\((\)|\ ?\w{1,80}\ ?=|["'\d\[{])     # get_order(id=1)
      | [\[ ]{0,9}\{.{0,120}?["'](name|tool|tool_name|function)["']\ ?:
        .{0,200}?["'](arguments|parameters|args|input)["']\ ?:
      | [\[ ]{0,9}\{.{0,400}?["'](function_call|tool_calls?|action_input)["']\ ?:\ ?[\[{]
    """,
    re.VERBOSE,
)
_CALL_TAG = re.compile(r"<\|?(tool_call|function_call|function=|python_tag)|\[tool_calls\]")
_AND = re.compile(r" (?:and|und|y|e|et) |并且?|然后|そして|それから|(?<=て)、", re.IGNORECASE)
_FENCE = re.compile(r"```\w*")


def sentences(text: str) -> list[str]:
    """With plain quotes and without Markdown's emphasis. A list item keeps its marker."""
    plain = _unwrapped(text).replace("\n* ", "\n- ").replace("*", "").replace("`", "")
    if not plain.isascii():
        plain = plain.translate(_PLAIN)
    found = []
    for line in plain.splitlines():
        if line := " ".join(line.split()).strip("#>_ "):
            start = marker.end() if (marker := _LIST_ITEM.match(line)) else 0
            first, *rest = (_LATIN_END if line.isascii() else _END).split(line[start:])
            found += [line[:start] + first, *filter(None, map(str.strip, rest))]
    return found


def joined_parts(sentence: str) -> list[str]:
    """What "and" joins in it, in the covered languages; nothing, if it has no "and"."""
    parts = _AND.split(sentence)
    return parts if len(parts) > 1 else []


def _unwrapped(text: str) -> str:
    """Some agents answer with a JSON object, whose words are in its strings."""
    if not text.startswith("{"):
        return text
    try:
        strings = [leaf for _, leaf in leaves(loads(text)) if isinstance(leaf, str)]
    except (ValueError, RecursionError):
        return text
    return "\n".join(each for each in strings if " " in each or not each.isascii()) or text


def is_list_item(sentence: str) -> bool:
    return bool(_LIST_ITEM.match(sentence))


def is_statement(sentence: str) -> bool:
    """Neither a question, nor a list item that is less than a sentence."""
    if sentence.endswith(("?", "？")):
        return False
    return sentence.endswith((".", "!", "。", "！")) or not is_list_item(sentence)


def is_call(text: str) -> bool:
    """Whether a message is a tool call written out as text."""
    lower = text.lower()
    # A call stands first in the message or in a code block; prose may mention one in passing.
    blocks = (" ".join(block[:1000].split()).lstrip("`") for block in _FENCE.split(lower))
    tagged = ("<" in lower or "[" in lower) and _CALL_TAG.search(lower)
    return bool(tagged) or any(map(_CALL.match, blocks))
