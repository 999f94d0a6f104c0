"""Working out what a tool is from its name, its definition and its recorded calls."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple
from zlib import crc32

from mulligan.core import language
from mulligan.core.conversation import CallStep, Conversation, agent_calls
from mulligan.core.jsontext import leaves
from mulligan.core.language import tool_words
from mulligan.core.scripts import SPACELESS
from mulligan.core.tools import Nothing, Tool, ToolDefinition, ToolKind, ToolSetting
from mulligan.core.tools.identifiers import (
    is_identifier_field,
    is_owner_field,
    is_per_call_field,
    name_words,
)
from mulligan.core.tools.lists import is_collection

_FREE_TEXT = """query q question details description summary note notes comment message body text
thought content subject title explanation reason reply answer keywords
problem complaint symptom symptoms remark remarks feedback justification
beschreibung grund bemerkung kommentar nachricht notiz motif raison commentaire remarque probleme
descripcion descricao motivo comentario mensaje mensagem problema observacao observaciones"""
_FREE_TEXT_WORDS = frozenset(_FREE_TEXT.split())
_EXACT_TEXT = re.compile(
    "addr|adress|street|expr|formula|sql|code|command|name|anschrift|direcci|endere|nom(e|bre)?$"
    "|.*(地址|住所|名)"
)
"""An address or a formula is long, but every word of it matters."""
_UNSPACED_PROSE = re.compile(f"(?:[{SPACELESS}][^{SPACELESS}]{{0,20}}){{8}}")
"""About four words, in a script that does not part them."""
_CHOICES = re.compile(
    r"""\b(either|one of):? ['"`][^'"`]{1,40}['"`],? (or )?['"`]""", re.IGNORECASE
)
"""A description that lists the allowed values, in place of an `enum`."""
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_TRACING_FIELD = re.compile(r"(\w+ )?(request|req|trace|span|call|client) (id|uuid|key|token)")
_SAID_PER_CALL = re.compile(
    r"idempoten|\b(fresh|new|unique|random)\b[^.]{0,40}\b(each|every|per) (call|request|attempt)",
    re.IGNORECASE,
)
_SAID_ORDERED = re.compile(
    r"\b(in (the )?order(?! to)(?=[.,;]|$| of| they| in which)|ordered (list|array|by)"
    r"|sorted|sequence|rank\w*|reorder\w*|sort|priorit\w+|preference|route|path|steps|stops|legs"
    r"|order matters|waypoints|segments|queue|playlist|messages)\b",
    re.IGNORECASE,
)
_SET_WORDS = frozenset({"tags", "labels", "recipients", "emails", "skus", "roles", "permissions"})
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_CALLS_READ_FOR_OWNERS = 200
_MOST_ARGUMENTS = 100
_FEW_VALUES = 6
_CALLS_TO_BE_SURE = 3


class CallOutline(NamedTuple):
    """What is counted of a call. It is small enough to pass between processes."""

    tool: str
    arguments: dict[str, Any]
    error: bool
    acknowledged: bool
    returned: Nothing | Literal["something"] | None
    """None if the log lacks the result."""


def outline(call: CallStep) -> CallOutline:
    acknowledged = tool_words.acknowledges(call.result)
    return CallOutline(call.tool, call.named_arguments, call.error, acknowledged, _returned(call))


def _returned(call: CallStep) -> Nothing | Literal["something"] | None:
    if call.result_missing:
        return None
    if call.result is None:
        return "null"
    return "empty" if isinstance(call.result, str) and not call.result.strip() else "something"


@dataclass
class ArgumentUsage:
    seen: int = 0
    prose: int = 0
    """How often its value was four words or more."""
    types: list[str] = field(default_factory=list)
    longest: int = 0
    values: list[int] = field(default_factory=list)
    """Tiny hashes of its first few texts. A handful, often repeated, are not free text."""
    collections: int = 0
    """How often its value was a list of identifiers or of records."""
    uuids: int = 0
    """How often its value was a UUID."""

    def observe(self, name: str, value: Any) -> None:
        self.seen += 1
        self.collections += isinstance(value, list) and is_collection(name, value[:3])
        if (kind := _JSON_TYPES[type(value)]) not in self.types:
            self.types.append(kind)
        if isinstance(value, str):
            self.prose += value.count(" ") >= 3 or (
                not value.isascii() and bool(_UNSPACED_PROSE.search(value))
            )
            self.uuids += bool(_UUID.fullmatch(value))
            self.longest = max(self.longest, len(value))
            if len(self.values) < _FEW_VALUES:
                self.values = sorted({*self.values, crc32(value.encode()) % 251})

    @property
    def is_choice(self) -> bool:
        few_short = len(self.values) < _FEW_VALUES and self.longest < 30
        return few_short and self.seen >= 5 * len(self.values) > 0


@dataclass
class ToolUsage:
    """A summary, of bounded size, of a tool's successful calls."""

    calls: int = 0
    errors: int = 0
    acknowledged: int = 0
    """Calls whose result was a short acknowledgement, as a write's often is."""
    returned: dict[str, int] = field(default_factory=dict)
    """How many results were empty, null or something."""
    shows_people: bool = False
    """A result has had a field that names a person."""
    arguments: dict[str, ArgumentUsage] = field(default_factory=dict)

    @property
    def reads_results(self) -> bool:
        return not self.shows_people and self.calls < _CALLS_READ_FOR_OWNERS

    def count(self, call: CallOutline) -> None:
        if call.error:
            self.errors += 1
            return
        self.calls += 1
        self.acknowledged += call.acknowledged
        if call.returned:
            self.returned[call.returned] = self.returned.get(call.returned, 0) + 1
        for name, value in call.arguments.items():
            if name not in self.arguments and len(self.arguments) < _MOST_ARGUMENTS:
                self.arguments[name] = ArgumentUsage()
            if name in self.arguments:
                self.arguments[name].observe(name, value)

    def schema(self) -> dict[str, Any]:
        """The JSON Schema that every observed call fits."""
        properties: dict[str, Any] = {
            name: {"type": usage.types[0] if len(usage.types) == 1 else sorted(usage.types)}
            | ({"items": {}} if "array" in usage.types else {})
            for name, usage in self.arguments.items()
        }
        required = [name for name, usage in self.arguments.items() if usage.seen == self.calls]
        return {"type": "object", "properties": properties, "required": required}


@dataclass
class ToolCatalogue:
    """All that is known of each tool, by name."""

    definitions: dict[str, ToolDefinition] = field(default_factory=dict)
    usage: dict[str, ToolUsage] = field(default_factory=dict)
    settings: dict[str, ToolSetting] = field(default_factory=dict)
    model_kinds: dict[str, ToolKind] = field(default_factory=dict)
    """What a model said of tools whose kind would otherwise be unsure."""
    _resolved: dict[str, tuple[ToolDefinition | None, Tool]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return sorted({*self.definitions, *self.usage})

    def observe(self, call: CallStep) -> None:
        usage = self.usage.setdefault(call.tool, ToolUsage())
        if usage.reads_results and not call.error:
            usage.shows_people = any(is_owner_field(name) for name, _ in leaves(call.result))
        self.count(outline(call))

    def can_count(self, call: CallOutline) -> bool:
        """Whether an outline is as good as the call: once the tool's first results are read."""
        return call.tool in self.usage and (call.error or not self.usage[call.tool].reads_results)

    def count(self, call: CallOutline) -> None:
        self.usage[call.tool].count(call)
        self._resolved.pop(call.tool, None)

    def tool(self, name: str, definition: ToolDefinition | None = None) -> Tool:
        """The tool `name`. The user's setting wins, then what it declares, then a guess."""
        definition = definition or self.definitions.get(name)
        if name not in self._resolved or self._resolved[name][0] is not definition:
            self._resolved[name] = definition, self._resolve(name, definition)
        return self._resolved[name][1]

    def tools_of(self, conversation: Conversation) -> dict[str, Tool]:
        """The tools that it declares or calls, and any that the user has set as replies."""
        called = (call.tool for _, call in agent_calls(conversation.steps))
        return self.tools_among(conversation.tools, called)

    def tools_among(
        self, definitions: Iterable[ToolDefinition], called: Iterable[str]
    ) -> dict[str, Tool]:
        """As `tools_of`, for a conversation that declares and calls these."""
        declared = {tool.name: tool for tool in definitions}
        replies = {name for name, setting in self.settings.items() if setting.kind == "reply"}
        names = {*called, *replies, *declared}
        return {name: self.tool(name, declared.get(name)) for name in names}

    def _resolve(self, name: str, definition: ToolDefinition | None) -> Tool:
        usage = self.usage.get(name, ToolUsage())
        setting = self.settings.get(name, ToolSetting())
        known = definition or ToolDefinition(name=name)
        # A marked function may declare its kind and nothing else.
        inferred = definition is None or (not known.properties and bool(usage.arguments))
        if inferred:
            known = known.model_copy(update={"parameters": usage.schema()})
        free_text = _guess_free_text(known, usage)
        reply_argument = setting.reply_argument or _guess_reply_argument(known, free_text)
        kind, unsure = setting.kind or known.kind, ""
        kind_from = "setting" if setting.kind else "declared" if known.kind else "guess"
        if kind is None:
            kind, unsure = _guess_kind(known, usage, reply_argument)
        if unsure and name in self.model_kinds:
            kind, unsure, kind_from = self.model_kinds[name], "", "model"
        guessed = {
            "kind": kind,
            "kind_from": kind_from,
            "unsure": unsure,
            "inferred": inferred,
            "free_text": free_text,
            "per_call": _guess_per_call(known, usage),
            "unordered": _guess_unordered(known, usage),
            "personal": kind != "read" or _guess_personal(known, usage),
            "handoff": kind == "write" and tool_words.hands_off(name),
        }
        if kind == "read":
            guessed["returns_nothing"] = _guess_returns_nothing(known, usage)
        if kind == "reply":
            guessed |= {"reply_argument": reply_argument or "text", "ends_turn": True}
        return Tool.model_validate(known.model_dump() | guessed | setting.model_dump())


def _guess_kind(
    tool: ToolDefinition, usage: ToolUsage, reply_argument: str | None
) -> tuple[ToolKind, str]:
    """The kind, and why it is unsure if it is. What is not clearly a read is a write."""
    if reply_argument and tool_words.replies(tool.name):
        return "reply", ""
    reads = False if tool_words.hands_off(tool.name) else _reads(tool.name, tool.description)
    if reads or (reads is None and tool_words.is_scratchpad(tool.name)):
        return "read", ""
    if reads is False or usage.acknowledged * 2 > usage.calls:
        return "write", ""
    said = "its name and description do" if tool.description else "its name alone does"
    shown = "its results are not acknowledgements" if usage.calls else "no call of it has succeeded"
    return "write", f"{said} not tell, and {shown}"


def named_as_read(name: str) -> bool:
    """The guess of a tool of which only the name is known."""
    return _guess_kind(ToolDefinition(name=name), ToolUsage(), None)[0] == "read"


@lru_cache(maxsize=4096)
def _reads(name: str, description: str) -> bool | None:
    # A guess is the same in every job. What a model says is stored, and shown as the model's.
    with language.reading_with(language.BUILT_IN):
        return language.tool(name, description).has("read")


def _guess_personal(tool: ToolDefinition, usage: ToolUsage) -> bool:
    """Personal, unless it is named like a catalogue and nothing in it is about a person."""
    names = [*tool_words.phrase(tool.name).split(), *tool.properties]
    about_people = any(map(is_owner_field, names)) or usage.shows_people
    return about_people or not tool_words.is_catalogue(tool.name)


def _guess_returns_nothing(tool: ToolDefinition, usage: ToolUsage) -> Nothing | None:
    if "something" in usage.returned:
        return None
    # A lookup that has found nothing so far may find something the next time.
    looks_up = any(map(is_identifier_field, tool.properties)) or tool_words.looks_up(tool.name)
    always = sum(usage.returned.values()) == usage.calls >= _CALLS_TO_BE_SURE and not usage.errors
    if not (tool_words.is_scratchpad(tool.name) or (always and not looks_up)):
        return None
    return "null" if usage.returned.keys() == {"null"} else "empty"


def _guess_free_text(tool: ToolDefinition, usage: ToolUsage) -> list[str]:
    free_text = []
    for name, schema in tool.properties.items():
        seen = usage.arguments.get(name, ArgumentUsage())
        if not _is_open_string(schema) or is_identifier_field(name) or seen.is_choice:
            continue
        words = name_words(name)
        exact = any(map(_EXACT_TEXT.match, [*words, name]))
        named = bool(words) and words[-1] in _FREE_TEXT_WORDS
        if not exact and (named or seen.prose * 2 > seen.seen):
            free_text.append(name)
    return free_text


def _guess_per_call(tool: ToolDefinition, usage: ToolUsage) -> list[str]:
    per_call = []
    for name, schema in tool.properties.items():
        seen, words = usage.arguments.get(name, ArgumentUsage()), name_words(name)
        # `approve(request_id)` names a record with it, and a wrong one must never pass.
        others = [n for n in tool.properties if n != name and is_identifier_field(n)]
        its_subject = not others or any(
            word.startswith(noun) for word in name_words(tool.name) for noun in words[:-1]
        )
        traces = (
            _TRACING_FIELD.fullmatch(" ".join(words))
            and not (its_subject or is_owner_field(name) or seen.is_choice)
            and seen.uuids == seen.seen > 0
            and name not in _required(tool, usage)
        )
        if is_per_call_field(name) or traces or _SAID_PER_CALL.search(_described(schema)):
            per_call.append(name)
    return per_call


def _required(tool: ToolDefinition, usage: ToolUsage) -> list[str]:
    """What the tool itself insists on. An inferred schema only repeats what was always sent."""
    required = tool.parameters.get("required")
    return required if isinstance(required, list) and tool.parameters != usage.schema() else []


def _guess_unordered(tool: ToolDefinition, usage: ToolUsage) -> list[str]:
    unordered = []
    for name, schema in tool.properties.items():
        if (array := _array_in(schema)) is None or "prefixItems" in array:
            continue
        said = ". ".join([*name_words(tool.name), *name_words(name), _described(schema)])
        items = array["items"] if isinstance(array.get("items"), dict) else {}
        collection = (
            is_identifier_field(name)
            or not _SET_WORDS.isdisjoint(name_words(name)[-1:])
            or items.keys() & {"properties", "$ref"}
            or items.get("type") == "object"
            or usage.arguments.get(name, ArgumentUsage()).collections
        )
        if collection and not _SAID_ORDERED.search(said):
            unordered.append(name)
    return unordered


def _array_in(schema: Any) -> dict[str, Any] | None:
    if not isinstance(schema, dict):
        return None
    if isinstance(options := schema.get("anyOf"), list):
        return next(filter(None, map(_array_in, options)), None)
    return schema if "array" in str(schema.get("type")) else None


def _described(schema: Any) -> str:
    return str(schema.get("description", "")) if isinstance(schema, dict) else ""


def _is_open_string(schema: Any) -> bool:
    if not isinstance(schema, dict) or schema.keys() & {"enum", "const", "format", "pattern"}:
        return False
    if _CHOICES.search(_described(schema)):
        return False
    if isinstance(options := schema.get("anyOf"), list):
        return any(_is_open_string(option) for option in options)
    return "string" in str(schema.get("type"))


def _guess_reply_argument(tool: ToolDefinition, free_text: list[str]) -> str | None:
    for word in tool_words.REPLY_ARGUMENTS:
        for name in tool.properties:
            if word in name_words(name) and not is_identifier_field(name):
                return name
    return free_text[0] if free_text else None
