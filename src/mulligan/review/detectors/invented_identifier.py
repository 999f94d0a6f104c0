"""An identifier in a call that nobody supplied."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mulligan.core.conversation import CallStep, Conversation, UserStep, agent_calls
from mulligan.core.findings import FailureMode, Mark
from mulligan.core.identifiers import is_identifier, name_words, text_identifiers
from mulligan.core.jsontext import as_text, leaves
from mulligan.core.tools import Tool
from mulligan.core.wording import listed, shorten

_MODE = FailureMode(
    name="Invented identifier",
    category="Made-up information",
    definition="A call names a record by an identifier that is not in the agent's instructions, "
    "the person's words or an earlier result.",
    wrong="arguments",
)

# Values that a caller is meant to make up.
_MINTED = frozenset({"idempotency", "nonce", "correlation", "new", "page"})
_PREFIXED_NUMBER = re.compile(r"[a-z]{1,3}[-_]?(\d{5,})")
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-f]{4})")
_SEPARATORS = " \u00a0\u202f._()-\u2011–+"
_NO_SEPARATORS = str.maketrans("", "", _SEPARATORS)
_LONGEST = 200


@dataclass(frozen=True)
class _Source:
    """Lower-case text that an identifier may have come from."""

    text: str
    step: int = 0
    echoes: str = ""
    """The agent's own arguments, which a result does not make true by repeating them."""


@dataclass(frozen=True)
class InventedIdentifier:
    """Marks a call with an identifier from nowhere. Its evidence is the person's last message."""

    name: str = "invented-identifier"
    mode: FailureMode = _MODE

    def detect(self, conversation: Conversation, tools: Mapping[str, Tool]) -> Iterator[Mark]:
        told = [_Source(conversation.instructions.lower())]
        results: list[_Source] = []
        known = _from_a_lost_request(conversation, tools)
        for number, step in enumerate(conversation.steps, start=1):
            if isinstance(step, UserStep):
                told.append(_Source(step.text.lower(), number))
            elif isinstance(step, CallStep) and step.by == "user":
                results.append(_Source(_searchable([step.arguments, step.result])))
            elif isinstance(step, CallStep):
                tool = tools[step.tool]
                used = [name for name in _identifiers(step, tool) if name not in known]
                known.update(name for name in used if _supplied(name, told, results, tool))
                if invented := [name for name in used if name not in known]:
                    yield _mark(number, step, invented, told[-1].step)
                if step.result_missing and tool.kind != "reply":
                    return  # Any later identifier may have come from the result that was lost.
                results.append(_result(step, tool))


def _from_a_lost_request(conversation: Conversation, tools: Mapping[str, Tool]) -> set[str]:
    """A log with no word from the person lacks the request, which may name the first records."""
    if any(isinstance(step, UserStep) for step in conversation.steps):
        return set()
    named = (_identifiers(call, tools[call.tool]) for _, call in agent_calls(conversation.steps))
    return set(next(filter(None, named), []))


def _mark(number: int, call: CallStep, invented: list[str], last_message: int) -> Mark:
    names = [f'"{shorten(name, 40)}"' for name in invented[:3]]
    more = [f"{len(invented) - 3} more"] if len(invented) > 3 else []
    return Mark(
        step=number,
        reason=f"{call.tool} was given {listed(names + more)}, which nobody supplied",
        evidence=[last_message] if last_message else [],
    )


def _identifiers(call: CallStep, tool: Tool) -> list[str]:
    found: list[str] = []
    for argument, value in call.named_arguments.items():
        for field, leaf in leaves(value, argument):
            if argument in tool.free_text:
                # A search or a thought may try anything; what is written down has to be true.
                if tool.kind != "read" and isinstance(leaf, str):
                    found += sorted(filter(_is_reference, text_identifiers(leaf)))
            elif is_identifier(field, leaf) and _MINTED.isdisjoint(name_words(field)):
                found.append(str(leaf))
    return [name for name in dict.fromkeys(found) if 3 <= len(name) <= _LONGEST]


def _is_reference(token: str) -> bool:
    """Prose is full of sums and sizes, such as 1200 and 500ml, that name no record."""
    digits = sum(map(str.isdigit, token))
    return "@" in token or digits >= 5 or (digits >= 3 and token[0].isalpha())


def _result(call: CallStep, tool: Tool) -> _Source:
    repeated = call.arguments if call.error else list(map(call.named_arguments.get, tool.free_text))
    return _Source(_searchable(call.result), echoes=_searchable(repeated) if repeated else "")


def _searchable(value: Any) -> str:
    text = as_text(value).lower()
    return _ESCAPE.sub(" ", text) if "\\" in text else text


def _supplied(identifier: str, told: list[_Source], results: list[_Source], tool: Tool) -> bool:
    name = identifier.lower().strip("# ")
    sources = [*told[1:], *results, told[0]]
    if any(_names(each.text, name) and not _names(each.echoes, name) for each in sources):
        return True
    if name in _choices(tool.parameters):
        return True
    # The person gave 9502127, and the agent wrote it in the tool's form, W9502127.
    prefixed = _PREFIXED_NUMBER.fullmatch(name)
    if prefixed and any(_names(each.text, prefixed[1]) for each in told):
        return True
    return any(_spells(each.text, name) and not _spells(each.echoes, name) for each in sources)


def _names(text: str, name: str) -> bool:
    """Whether `name` is a whole word of `text`. Compiling a pattern for each is far slower."""
    start = text.find(name)
    while start >= 0:
        end = start + len(name)
        if not (_joins(text[start - 1 : start]) or _joins(text[end : end + 1])):
            return True
        start = text.find(name, start + 1)
    return False


def _joins(character: str) -> bool:
    # Scripts that use no spaces put their words right against an identifier.
    return character.isascii() and character.isalnum()


def _spells(text: str, name: str) -> bool:
    """Whether `text` has `name` spaced or punctuated in another way, as phone numbers are."""
    bare = name.translate(_NO_SEPARATORS)
    if bare not in text.translate(_NO_SEPARATORS):
        return False
    spaced = f"[{re.escape(_SEPARATORS)}]{{0,3}}".join(map(re.escape, bare))
    return bool(re.search(rf"(?<![a-z0-9]){spaced}(?![a-z0-9])", text))


def _choices(schema: Any) -> set[str]:
    """The values that a schema offers. Its examples and descriptions only show a form."""
    return {
        str(value).lower().strip("# ")
        for keyword, value in leaves(schema)
        if keyword in ("enum", "const", "default")
    }
