"""Working out what a tool is from its name, its definition and its recorded calls."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zlib import crc32

from mulligan.core.conversation import CallStep, Conversation, agent_calls
from mulligan.core.jsontext import leaves
from mulligan.core.tools import Tool, ToolDefinition, ToolKind, ToolSetting
from mulligan.core.tools.identifiers import is_identifier_field, is_owner_field, name_words


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READ_VERBS = _words(
    "get list search find lookup look read fetch query check view show describe retrieve "
    "calculate compute think count browse inspect access validate verify can is has estimate "
    "convert display load glob grep quote compare track preview summarize summarise"
)
_WRITE_VERBS = _words(
    "create update delete remove add set cancel book modify send post put patch submit issue "
    "refund exchange return transfer escalate assign close open schedule reschedule move write "
    "edit insert apply approve reject charge pay place enable disable suspend resume toggle reset "
    "change make grant revoke upload save mark waive activate deactivate lock unlock freeze "
    "register subscribe unsubscribe reserve buy sell archive notify forward reply"
)
_HANDOFF = re.compile(
    r"^(transfer|escalate|hand ?off|hand ?over|route|connect)( \w+)? to (?!.*\b(account|wallet))"
    r"|^(escalate|hand ?off|hand ?over)$"
)
_REPLY = re.compile(
    r"^(final (answer|result|response)|(send |post )?(reply|response)|respond)"
    r"( to)?( (the )?(customer|user|ticket))?$"
    r"|^(send )?(message|email) (to )?(customer|user)$"
)
_REPLY_WORDS = ("reply", "answer", "response", "body", "message", "text", "content")
_FREE_TEXT_WORDS = _words(
    "query q question details description summary note notes comment message body text thought "
    "content subject title explanation reason reply answer keywords"
)
_ACKNOWLEDGEMENT = re.compile(
    r"\b(ok|done|success(ful(ly)?)?|created|updated|deleted|sent|accepted|queued)\b", re.IGNORECASE
)
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_CATALOGUE = re.compile(
    r"\b(search|list all|catalog(ue)?|products?|articles?|polic(y|ies)|faqs?|knowledge|docs"
    r"|calculat\w+|weather|prices?|stock|availability|incidents?)\b"
)
_OWNED = re.compile(r"\b(my|orders?|bookings?|reservations?|tickets?|e?mails?|records?|history)\b")
_CALLS_READ_FOR_OWNERS = 200
_MOST_ARGUMENTS = 100
_FEW_VALUES = 6


class CallOutline(NamedTuple):
    """What is counted of a call. It is small enough to pass between processes."""

    tool: str
    arguments: dict[str, Any]
    error: bool
    acknowledged: bool


def outline(call: CallStep) -> CallOutline:
    return CallOutline(call.tool, call.named_arguments, call.error, _acknowledges(call.result))


@dataclass
class ArgumentUsage:
    seen: int = 0
    prose: int = 0
    """How often its value was four words or more."""
    types: list[str] = field(default_factory=list)
    longest: int = 0
    values: list[int] = field(default_factory=list)
    """Tiny hashes of its first few texts. A handful, often repeated, are not free text."""

    def observe(self, value: Any) -> None:
        self.seen += 1
        if (kind := _JSON_TYPES[type(value)]) not in self.types:
            self.types.append(kind)
        if isinstance(value, str):
            self.prose += value.count(" ") >= 3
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
        for name, value in call.arguments.items():
            if name not in self.arguments and len(self.arguments) < _MOST_ARGUMENTS:
                self.arguments[name] = ArgumentUsage()
            if name in self.arguments:
                self.arguments[name].observe(value)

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
        declared = {tool.name: tool for tool in conversation.tools}
        called = {call.tool for _, call in agent_calls(conversation.steps)}
        replies = {name for name, setting in self.settings.items() if setting.kind == "reply"}
        names = called | replies | declared.keys()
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
        kind = setting.kind or known.kind or _guess_kind(known, usage, reply_argument)
        guessed = {
            "kind": kind,
            "kind_from": "setting" if setting.kind else "declared" if known.kind else "guess",
            "inferred": inferred,
            "free_text": free_text,
            "personal": kind != "read" or _guess_personal(known, usage),
            "handoff": kind == "write" and bool(_HANDOFF.search(_phrase(name))),
        }
        if kind == "reply":
            guessed |= {"reply_argument": reply_argument or "text", "ends_turn": True}
        return Tool.model_validate(known.model_dump() | guessed | setting.model_dump())


def _phrase(name: str) -> str:
    """A tool's name as words, without the server prefix of `mcp__shop__get_order`."""
    return " ".join(name_words(re.split(r"__|\.", name)[-1]))


def _guess_kind(tool: ToolDefinition, usage: ToolUsage, reply_argument: str | None) -> ToolKind:
    phrase = _phrase(tool.name)
    if reply_argument and _REPLY.search(phrase):
        return "reply"
    if _HANDOFF.search(phrase):
        return "write"
    words = phrase.split()
    described = [word.removesuffix("s") for word in name_words(tool.description[:40])[:1]]
    # The verb comes first, or last as in `refund_lookup`; a write's verb is often a noun too.
    for word in [*(w for w in words[-1:] if w in ("lookup", "search", "get")), *words, *described]:
        if word in _READ_VERBS:
            return "read"
        if word in _WRITE_VERBS:
            return "write"
    return "write" if usage.acknowledged * 2 > usage.calls else "read"


def _guess_personal(tool: ToolDefinition, usage: ToolUsage) -> bool:
    """Personal, unless it is named like a catalogue and nothing in it is about a person."""
    phrase = _phrase(tool.name)
    about_people = (
        any(map(is_owner_field, [*phrase.split(), *tool.properties])) or usage.shows_people
    )
    return about_people or bool(_OWNED.search(phrase)) or not _CATALOGUE.search(phrase)


def _guess_free_text(tool: ToolDefinition, usage: ToolUsage) -> list[str]:
    free_text = []
    for name, schema in tool.properties.items():
        seen = usage.arguments.get(name, ArgumentUsage())
        if not _is_open_string(schema) or is_identifier_field(name) or seen.is_choice:
            continue
        words = name_words(name)
        # An address or a formula is long, but every word of it matters.
        exact = any(re.match("addr|street|expr|formula|sql|code|command|name", w) for w in words)
        named = bool(words) and words[-1] in _FREE_TEXT_WORDS
        if not exact and (named or seen.prose * 2 > seen.seen):
            free_text.append(name)
    return free_text


def _is_open_string(schema: Any) -> bool:
    if not isinstance(schema, dict) or schema.keys() & {"enum", "const", "format", "pattern"}:
        return False
    if isinstance(options := schema.get("anyOf"), list):
        return any(_is_open_string(option) for option in options)
    return "string" in str(schema.get("type"))


def _guess_reply_argument(tool: ToolDefinition, free_text: list[str]) -> str | None:
    for word in _REPLY_WORDS:
        for name in tool.properties:
            if word in name_words(name) and not is_identifier_field(name):
                return name
    return free_text[0] if free_text else None


def _acknowledges(result: Any) -> bool:
    if isinstance(result, dict):
        said = [key for key, value in result.items() if value is True]
        said += [str(result.get(key, "")) for key in ("status", "message")]
        result = " ".join(said) if len(result) <= 3 else ""
    return isinstance(result, str) and len(result) < 120 and bool(_ACKNOWLEDGEMENT.search(result))
