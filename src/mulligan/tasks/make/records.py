"""Describing a call in a criterion: which record it is about, and what must match."""

import re
from collections.abc import Sequence
from typing import Any

from mulligan.core.checks import Condition, Where
from mulligan.core.conversation import CallStep, Step, agent_calls
from mulligan.core.jsontext import as_text
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import identifiers, is_identifier, name_words, naming_pattern


def exact_where(call: CallStep, tool: Tool) -> Where:
    """Every argument of `call` but its free text."""
    return {
        name: _literal(value)
        for name, value in tool.exact_arguments(call.named_arguments).items()
        # An argument that the schema does not know is ignored by the tool, or was refused.
        if value is not None and (name in tool.properties or tool.inferred or not tool.properties)
    }


def required_where(call: CallStep, tool: Tool, others: Sequence[CallStep], seen: set[str]) -> Where:
    """What a write must be like to count as `call`, in any words, and not as one of `others`."""
    where = exact_where(call, tool)
    rivals = [o for o in others if o.tool == call.tool and exact_where(o, tool) == where]
    theirs = {name for rival in rivals for name in _named_in_text(rival, tool, seen)}
    own = {n: field for n, field in _named_in_text(call, tool, seen).items() if n not in theirs}
    if own and not _identifying_arguments(call, tool):
        field = next(iter(own.values()))
        where[field] = Condition(about=sorted(name for name in own if own[name] == field))
    return where


def record_where(call: CallStep, tool: Tool, earlier: Sequence[Step], spared: set[str]) -> Where:
    """The record that `call` acts on. `spared` are identifiers that right writes name too."""
    looked_up = [name for _, step in agent_calls(earlier) for name in identifiers(step.arguments)]

    def recency(names: set[str]) -> int:
        """Lookups narrow from the customer to the record, so the latest is the most specific."""
        return max((at for at, name in enumerate(looked_up) if name in names), default=-1)

    if arguments := _identifying_arguments(call, tool):
        nouns = set(name_words(tool.name))
        name = max(
            arguments,
            key=lambda name: (
                name_words(name)[0] in nouns,
                not isinstance(arguments[name], list),
                recency(identifiers({name: arguments[name]})),
            ),
        )
        if not isinstance(arguments[name], list):
            return {name: arguments[name]}
        return {name: Condition(matches=naming_pattern(*map(str, arguments[name])))}
    named = _named_in_text(call, tool, known_identifiers(earlier))
    own = sorted(named.keys() - spared) or sorted(named)
    if not own:
        return {}
    latest = max(recency({name}) for name in own)
    broader = {name for name in own if 0 <= recency({name}) < latest}
    field = named[own[0]]
    return {field: Condition(matches=naming_pattern(*(n for n in own if n not in broader)))}


def known_identifiers(steps: Sequence[Step]) -> set[str]:
    """The identifiers in the results of `steps`."""
    return identifiers([call.result for _, call in agent_calls(steps)])


def describe_where(where: Where) -> str:
    """`where` for a claim, as in ` with order_id 10318`."""
    parts = []
    for name, wanted in where.items():
        if not isinstance(wanted, Condition):
            parts.append(f"{name} {as_text(wanted)}")
        elif wanted.about:
            parts.append(f"{name} about {' or '.join(wanted.about)}")
        elif wanted.matches:
            names = re.sub(r"\(\?<?![^)]*\)|[()\\]", "", wanted.matches)
            parts.append(f"{name} naming {names.replace('|', ' or ')}")
        else:
            parts.append(f"{name} {as_text(wanted.equals)}")
    return f" with {', '.join(parts)}" if parts else ""


def _identifying_arguments(call: CallStep, tool: Tool) -> dict[str, Any]:
    arguments = {name: call.named_arguments.get(name) for name in exact_where(call, tool)}
    return {
        name: value
        for name, value in arguments.items()
        if value
        and all(is_identifier(name, v) for v in (value if isinstance(value, list) else [value]))
    }


def _named_in_text(call: CallStep, tool: Tool, seen: set[str]) -> dict[str, str]:
    """Each identifier in the call's free text, with the argument that names it."""
    named: dict[str, str] = {}
    for field in tool.free_text:
        text = as_text(call.named_arguments.get(field) or "")
        plain = {name for name in seen & set(re.findall(r"[\w-]{4,}", text)) if not name.islower()}
        named |= dict.fromkeys(sorted(identifiers(text) | plain), field)
    return named


def _literal(value: Any) -> Any:
    return Condition(equals=value) if isinstance(value, dict) else value
