"""Finding the source of a value: the one that holds in every example, of at least three."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple

from mulligan.core.jsontext import leaves
from mulligan.core.scripts import SPACED_LETTER
from mulligan.core.tools.identifiers import identifiers, looks_like_identifier
from mulligan.core.tools.sources import MISSING, FieldSource, follow, json_in_text
from mulligan.evals.replay.derivation import Inputs, written

LEAST_EXAMPLES = 3
_DEEPEST = 6
_MOST_FIELDS = 200
_MOST_ITEMS = 300
_LONGEST_TEXT = 2000
# Scripts without spaces are left out, since their words run into an identifier.
_WORD = rf"{SPACED_LETTER}+(?:[-.,:/@]{SPACED_LETTER}+)*"
_MOMENT = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d:\d\d|\d{6}")


class Whose(NamedTuple):
    conversation: str
    names: frozenset[str]
    """What tells its customer and its record from others."""


@dataclass(frozen=True)
class Observed:
    """One recorded value, with all that it may have come from."""

    value: Any
    inputs: Inputs
    whose: Whose
    new_id: Any = MISSING

    def at(self, value: Any) -> "Observed":
        return Observed(value, self.inputs, self.whose, self.new_id)


def are_independent(whose: Sequence[Whose]) -> bool:
    """Whether enough of them share no conversation, customer or record."""
    apart: list[Whose] = []
    for each in sorted(whose, key=lambda it: len(it.names)):
        if all(each.conversation != it.conversation and not each.names & it.names for it in apart):
            apart.append(each)
            if len(apart) == LEAST_EXAMPLES:
                return True
    return False


def source_of(samples: Sequence[Observed], path: tuple[str, ...] = ()) -> FieldSource | None:
    """`path` names the value in its result."""
    present = [each for each in samples if each.value is not MISSING]
    if len(present) < LEAST_EXAMPLES or len(path) > _DEEPEST:
        return None
    if all(it.new_id is not MISSING and str(it.value) == str(it.new_id) for it in samples):
        ids = [each.value for each in samples]
        return FieldSource(new_id=_shape(ids), number=all(isinstance(id, int) for id in ids))
    if copy := _copy(samples, path):
        return copy
    if len(present) < len(samples):
        return None
    values = [each.value for each in samples]
    if all(isinstance(value, dict) for value in values) and any(values):
        return _object(samples, path)
    if all(isinstance(value, list) for value in values) and any(values):
        return _list(samples, path)
    if all(isinstance(value, str) for value in values) and (text := _text(samples, path)):
        return text
    return _constant(samples)


def _same(a: Any, b: Any) -> bool:
    if a is MISSING or b is MISSING:
        return a is b
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def _varies(samples: Sequence[Observed]) -> bool:
    values = [each.value for each in samples if each.value is not MISSING]
    return not all(_same(value, values[0]) for value in values)


def _holds(source: FieldSource, samples: Sequence[Observed], *, in_text: bool = False) -> bool:
    borne_out = 0
    for each in samples:
        inputs = each.inputs
        value = inputs.value(source)
        if value is MISSING and source.record is not None and inputs.record is MISSING:
            continue  # The record was never shown, which says nothing either way.
        if value is MISSING and source.seen is not None:
            if any(source.seen in it for it in inputs.sightings):
                return False  # Lookups differed on it, so it is not the identifier's alone.
            continue
        if value is MISSING and each.value is None and source.record is None:
            continue
        if not _same(written(value) if in_text and value is not MISSING else value, each.value):
            return False
        borne_out += value is not MISSING
    return borne_out >= LEAST_EXAMPLES


def _paths(value: Any, prefix: str = "", depth: int = 3) -> Iterator[str]:
    if isinstance(value, dict) and depth:
        for name in list(value)[:_MOST_FIELDS]:
            if name and "." not in name and not _is_a_value(name):
                yield prefix + name
                yield from _paths(value[name], f"{prefix}{name}.", depth - 1)


def _is_a_value(key: str) -> bool:
    """As the keys of an object of cards or of accounts are. `address1` is a field's name."""
    return looks_like_identifier(key) and not re.fullmatch(r"[A-Za-z_]+\d{1,2}[A-Za-z_]*", key)


def _places(samples: Sequence[Observed]) -> Iterator[tuple[str, str]]:
    """Each kind of input, with each path into it."""
    inputs = [each.inputs for each in samples]
    items = [each.item for each in inputs if each.item is not MISSING]
    records = [each.record for each in inputs if each.record is not MISSING]
    if items:
        yield "item", ""
    arguments = [each.arguments for each in inputs]
    for kind, values in (("item", items[:5]), ("argument", arguments), ("record", records[:5])):
        for path in dict.fromkeys(path for value in values for path in _paths(value)):
            yield kind, path


def _from(kind: str, path: str, **more: Any) -> FieldSource:
    return FieldSource.model_validate({kind: path, **more})


def _copy(
    samples: Sequence[Observed], path: tuple[str, ...], *, in_text: bool = False
) -> FieldSource | None:
    """An input of the same name; or of another, where that can be no coincidence."""
    places = list(_places(samples))

    def likeness(place: tuple[str, str]) -> int:
        names = place[1].split(".")[::-1]
        return len(_common_start([names, path[::-1]])) if place[1] else int(path[-1:] == ("",))

    namesakes = sorted(filter(likeness, places), key=lambda it: (it[0] == "record", -likeness(it)))
    given = [_from(*place) for place in namesakes if place[0] != "record"]
    kept = [_from(*place) for place in namesakes if place[0] == "record"]
    first = next(each.value for each in samples if each.value is not MISSING)
    is_telling = _varies(samples) or (isinstance(first, str) and bool(first))
    others = [_from(*place) for place in places if not likeness(place)] if is_telling else []
    renamed = [each for each in others if each.record is None]
    patched = [
        FieldSource(argument=each.argument, record=other.record)
        for other in kept[:1]
        for each in (*given, *renamed)
        if each.argument and _is_sometimes_given(each.argument, samples)
    ]
    ordered = [*patched, *given, *(renamed if _varies(samples) else ()), *kept, *others]
    if path and samples[0].inputs.item is not MISSING and _varies(samples):
        ordered.append(FieldSource(seen=path[-1]))
    if isinstance(first, list):
        ordered += [each.model_copy(update={"sort": True}) for each in (*given, *renamed)]
    if in_text and (number := re.fullmatch(r"-?\d+\.(\d{1,6})", first)):
        ordered += [each.model_copy(update={"decimals": len(number[1])}) for each in others]
    return next((each for each in ordered if _holds(each, samples, in_text=in_text)), None)


def _is_sometimes_given(argument: str, samples: Sequence[Observed]) -> bool:
    values = (follow(each.inputs.arguments, argument) for each in samples)
    return len({value is MISSING or value is None for value in values}) == 2


def _constant(samples: Sequence[Observed]) -> FieldSource | None:
    """Never what may be one customer's, or one day's, or an input that happened not to vary."""
    value = samples[0].value
    if _varies(samples) or not are_independent([each.whose for each in samples]):
        return None
    if value is None:
        return FieldSource(null=True)
    if identifiers(value) or _MOMENT.search(written(value)):
        return None
    if type(value) in (int, float) and all(
        any(_same(leaf, value) for _, leaf in leaves(each.inputs.arguments)) for each in samples
    ):
        return None
    return FieldSource(constant=value)


def _object(samples: Sequence[Observed], path: tuple[str, ...]) -> FieldSource | None:
    fields = {}
    asked = {name for each in samples for name, _ in leaves(each.inputs.arguments)}
    for name in list(dict.fromkeys(key for each in samples for key in each.value))[:_MOST_FIELDS]:
        having = [each for each in samples if name in each.value]
        # Below the top, a key may be a customer's own word, such as the name of a list of theirs.
        is_general = not path or name in asked
        if _is_a_value(name) or not (is_general or are_independent([it.whose for it in having])):
            continue
        inner = [each.at(each.value.get(name, MISSING)) for each in samples]
        if source := source_of(inner, (*path, name)):
            fields[name] = source
    return FieldSource(fields=fields) if fields else None


def _list(samples: Sequence[Observed], path: tuple[str, ...]) -> FieldSource | None:
    """Made of a list among the inputs: with items added, or item by item."""
    # A namesake first, and the arguments before the record.
    for kind, place in sorted(
        _places(samples), key=lambda it: (it[1].split(".")[-1],) != path[-1:]
    ):
        known = [it for it in samples if kind != "record" or it.inputs.record is not MISSING]
        start = _from(kind, place)
        pairs = [(each, each.inputs.value(start)) for each in known]
        if len(pairs) < LEAST_EXAMPLES or not all(isinstance(old, list) for _, old in pairs):
            continue
        growth = {len(each.value) - len(old) for each, old in pairs}
        if growth == {0} and (changes := _item_by_item(pairs, path, kept=kind == "record")):
            return start.model_copy(update=changes)
        is_kept = all(each.value[: len(old)] == old for each, old in pairs)
        is_telling = (place.split(".")[-1],) == path[-1:] or any(old for _, old in pairs)
        more = growth.pop() if is_kept and is_telling and len(growth) == 1 else 0
        if added := _by_position([each for each, _ in pairs], range(-more, 0), path):
            return start.model_copy(update={"added": added})
    if len(sizes := {len(each.value) for each in samples}) == 1:
        added = _by_position(samples, range(sizes.pop()), path)
        return FieldSource(constant=[], added=added) if added else None
    return None


def _by_position(
    samples: Sequence[Observed], positions: range, path: tuple[str, ...]
) -> list[FieldSource]:
    if len(positions) > LEAST_EXAMPLES:
        return []
    found = [source_of([it.at(it.value[at]) for it in samples], (*path, "")) for at in positions]
    return [each for each in found if each] if all(found) else []


def _item_by_item(
    pairs: Sequence[tuple[Observed, list[Any]]], path: tuple[str, ...], *, kept: bool
) -> dict[str, FieldSource]:
    items = [
        replace(each, value=new, inputs=replace(each.inputs, item=item))
        for each, old in pairs
        for new, item in list(zip(each.value, old, strict=True))[: _MOST_ITEMS // len(pairs) + 1]
    ]
    named = [each.inputs.names(each.inputs.item) and kept for each in items]
    whole = source_of(items, (*path, ""))
    if any(named) and whole != FieldSource(item=""):
        ours, others = (
            source_of(
                [it for it, is_named in zip(items, named, strict=True) if is_named == wanted],
                (*path, ""),
            )
            for wanted in (True, False)
        )
        if ours and others and any(part.item is not None for part in others.parts()):
            return {"each": others, "each_named": ours}
    # Two lists of one length may have nothing to do with each other.
    return {"each": whole} if whole and any(it.item is not None for it in whole.parts()) else {}


def _text(samples: Sequence[Observed], path: tuple[str, ...]) -> FieldSource | None:
    """Fixed words with values between them."""
    split = [found for each in samples if (found := json_in_text(each.value))]
    if len(split) == len(samples):
        before, inner, after = (
            [each.at(found[at]) for each, found in zip(samples, split, strict=True)]
            for at in range(3)
        )
        source = source_of(inner, path)
        return FieldSource(text=[*_words(before), source, *_words(after)]) if source else None
    parts = _words(samples)
    if all(isinstance(part, str) for part in parts):
        return None
    has_words = any(isinstance(part, str) and re.search(r"\w\w", part) for part in parts)
    # A field such as "pending" or "pending (changed)" is a value, which is known whole or not.
    is_sentence = not path or all(len(each.value.split()) > 3 for each in samples)
    is_whole = FieldSource() not in parts
    return FieldSource(text=parts) if is_whole or (has_words and is_sentence) else None


def _words(samples: Sequence[Observed]) -> list[str | FieldSource]:
    if any(len(each.value) > _LONGEST_TEXT for each in samples):
        return [FieldSource()]
    rows = list(map(_tokens, samples))
    shortest = min(map(len, rows))

    def part(at: int) -> str | FieldSource | None:
        column = [each.at(row[at]) for each, row in zip(samples, rows, strict=True)]
        if not _varies(column) and not re.search(r"\w", column[0].value):
            return str(column[0].value)
        if all(str(each.new_id) == each.value for each in column):
            return FieldSource(new_id=_shape([each.value for each in column]))
        copy = _copy(column, (), in_text=True)
        # A word of the sentence may also be what every record's state or kind was.
        if copy and (copy.record is None or _varies(column)):
            return copy
        return column[0].value if _constant(column) else copy

    if all(len(row) == shortest for row in rows):
        parts = [part(at) or FieldSource() for at in range(shortest)]
    else:
        start = list(takewhile(bool, map(part, range(shortest))))
        end = list(takewhile(bool, map(part, range(-1, len(start) - shortest - 1, -1))))
        parts = [each or FieldSource() for each in (*start, None, *end[::-1])]
    joined: list[str | FieldSource] = []
    for each in parts:
        if joined and isinstance(each, str) and isinstance(joined[-1], str):
            joined[-1] += each
        elif each != FieldSource() or joined[-1:] != [each]:
            joined.append(each)
    return joined


def _tokens(sample: Observed) -> list[str]:
    """Words and marks. An input's value is one, however many words it has."""
    inputs = sample.inputs
    values = [inputs.arguments, inputs.record, inputs.item, sample.new_id]
    texts = {it for _, it in leaves(values) if isinstance(it, str) and it and it in sample.value}
    whole = sorted((it for it in texts if not re.fullmatch(_WORD, it)), key=len, reverse=True)
    ends = (rf"(?!{SPACED_LETTER})" if re.match(SPACED_LETTER, it[-1]) else "" for it in whole)
    known = [re.escape(it) + end for it, end in zip(whole, ends, strict=True)]
    return re.findall("|".join([*known, _WORD, "."]), sample.value, re.DOTALL)


def _shape(ids: Sequence[Any]) -> str:
    """Their common start, and then only the kind of each character."""
    texts = [re.sub("[{}]", "", str(id)) for id in ids]
    starts = (re.match(r"\D*(?=\d)|.*[-_](?=.)|", text) for text in texts)
    prefix = "".join(_common_start([start[0] for start in starts if start]))
    length = Counter(map(len, texts)).most_common(1)[0][0]
    rests = [text[len(prefix) :] for text in texts if len(text) == length]
    return f"{prefix}{{{''.join(map(_kind_of, zip(*rests, strict=True)))}}}"


def _common_start(rows: Sequence[Sequence[str]]) -> list[str]:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return [column[0] for column in columns]


def _kind_of(characters: Sequence[str]) -> str:
    if len(set(characters)) == 1 and not characters[0].isalnum():
        return characters[0]
    if any(map(str.isdigit, characters)):
        return "9"
    return "A" if characters[0].isupper() else "a"
