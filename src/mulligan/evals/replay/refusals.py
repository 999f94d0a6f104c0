"""Whether a write that production's system refused would be refused in another form too."""

from typing import Any

from mulligan.core.jsontext import as_text, canonical, leaves
from mulligan.core.language import tool_words
from mulligan.core.tools.identifiers import (
    identifiers,
    is_identifier,
    is_remark_field,
    name_words,
)
from mulligan.core.tools.spellings import names, numbers_meant
from mulligan.evals.replay.effects import ComparableCall

_STEM = 5
_SAY_NOTHING = frozenset({"id", "ids", "is", "to", "of", "for", "new", "no", "number"})


def still_refused(refused: ComparableCall, call: ComparableCall) -> bool:
    """Whether `call` changes nothing that the error may have been about. In doubt, it does."""
    error = _message(refused.result)
    changed = _changed(refused.given, call.given)
    if mends(refused, call):
        return False
    rest = [n for n in changed if not (n in call.tool.free_text or is_remark_field(n))]
    if not rest:
        # A reason picked from a list may be what a policy turns on, unless a record is blamed.
        return _blames_a_record(refused, error) or _only_prose(changed, call)
    # Only an error that blames a record, for no amount, leaves the other choices out of it.
    blames_a_record = _blames_a_record(refused, error)
    for each in identifiers(refused.given):
        error = error.replace(each, "")
    if not blames_a_record or tool_words.speaks_of_size(error):
        return False
    return not any(
        _picks_a_thing(field, leaf)
        for side in (refused, call)
        for field, leaf in leaves({name: side.given.get(name) for name in rest})
    )


def mends(refused: ComparableCall, call: ComparableCall) -> bool:
    """Whether `call` changes an argument that the error names, or whose value it quotes."""
    error = _message(refused.result)
    before, after = (each.tool.with_defaults(each.arguments) for each in (refused, call))
    varying = {name for name in call.tool.per_call if before.get(name) != after.get(name)}
    return any(
        _is_named(field, error) or _is_quoted(leaf, error)
        for name in varying.union(_changed(refused.given, call.given))
        for field, leaf in [(name, None), *leaves(before.get(name), name)]
    )


def _blames_a_record(refused: ComparableCall, error: str) -> bool:
    return any(
        _is_named(name, error) and identifiers({name: value})
        for name, value in refused.given.items()
    )


def _only_prose(changed: list[str], call: ComparableCall) -> bool:
    return not any("enum" in as_text(call.tool.properties.get(name)) for name in changed)


def _changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [n for n in before | after if canonical(before.get(n)) != canonical(after.get(n))]


def _message(result: Any) -> str:
    """An error's words, without keys such as "reason" and "message" that only hold them."""
    return " ".join(str(leaf) for _, leaf in leaves(result))[:2000]


def _is_named(field: str, error: str) -> bool:
    stems = {word.removesuffix("s")[:_STEM] for word in name_words(error)}
    words = set(name_words(field)) - _SAY_NOTHING
    return any(word.removesuffix("s")[:_STEM] in stems for word in words)


def _is_quoted(value: Any, error: str) -> bool:
    return value is not None and names(error, as_text(value)[:200])


def _picks_a_thing(field: str, value: Any) -> bool:
    """Another record, item, day or time may well be accepted, whatever the error spoke of."""
    dated = isinstance(value, str) and any(map(str.isdigit, value)) and not numbers_meant(value)
    return dated or is_identifier(field, value)
