"""What a value may be: by its JSON Schema and, where that is silent, by the values seen there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from mulligan.core.tools.identifiers import looks_like_identifier
from mulligan.core.tools.schemas import argument_problem, referred

FieldKind = Literal["text", "number", "choice", "list", "group"]

_TYPES: dict[str, FieldKind] = {
    "string": "text",
    "number": "number",
    "integer": "number",
    "boolean": "choice",
    "array": "list",
    "object": "group",
}
_LABELS = {
    "text": "Text",
    "number": "A number",
    "choice": "Yes or no",
    "list": "A list",
    "group": "Several fields",
}
_DEEPEST = 8
"""How many references and unions are followed for one value, as they may run in a circle."""


def kind_of(value: Any) -> FieldKind:
    if isinstance(value, bool):
        return "choice"
    if isinstance(value, int | float):
        return "number"
    return "list" if isinstance(value, list) else "group" if isinstance(value, dict) else "text"


@dataclass(frozen=True)
class Slot:
    """A place for one value."""

    schema: Any = field(default_factory=dict)
    root: dict[str, Any] = field(default_factory=dict)
    """What references point into."""
    examples: Sequence[Any] = ()
    required: bool = False
    inferred: bool = False
    """Nobody declared the schema, so it may lack fields."""

    @cached_property
    def _branches(self) -> list[dict[str, Any]]:
        return list(_branches(self.schema, self.root))

    @cached_property
    def shapes(self) -> dict[str, "Shape"]:
        """The forms that the value may take, by a key that begins with their kind."""
        found = [Shape(kind, each, self) for each in self._branches if (kind := _kind(each))]
        seen = dict.fromkeys(kind_of(each) for each in self.examples if each is not None)
        found = found or [Shape(kind, {}, self) for kind in seen or dict.fromkeys(_TYPES.values())]
        return {f"{shape.kind}-{number}": shape for number, shape in enumerate(found)}

    @property
    def nullable(self) -> bool:
        return any(
            each.get("type") == "null" or None in each.get("enum", ()) for each in self._branches
        )

    @property
    def is_fixed(self) -> bool:
        """It has one value, as the field has that tells a union's objects apart."""
        first, *others = self.shapes.values()
        return not others and first.kind == "choice" and len(first.options) == 1

    @property
    def description(self) -> str:
        return next((str(b["description"]) for b in self._branches if b.get("description")), "")

    def shape(self, key: str) -> "Shape":
        """Also one that the schema forbids, since production's value may be of such."""
        kinds = (each for each in _TYPES.values() if key.startswith(each))
        kind: FieldKind = next(kinds, "text")
        return self.shapes.get(key) or Shape(kind, {}, self)

    def key_for(self, value: Any) -> str:
        """Of the shape that holds `value` best."""
        if value is None:
            return next(iter(self.shapes))
        fitting = {key: shape for key, shape in self.shapes.items() if shape.can_hold(value)}
        if len(fitting) > 1:
            return max(fitting, key=lambda key: fitting[key].likeness(value))
        return next(iter(fitting), kind_of(value))


@dataclass(frozen=True)
class Shape:
    kind: FieldKind
    schema: dict[str, Any]
    slot: Slot

    @property
    def label(self) -> str:
        if self.kind == "group" and self.members:
            return str(self.schema.get("title") or ", ".join(self.members))
        return "One of a set" if "enum" in self.schema else _LABELS[self.kind]

    @property
    def options(self) -> list[Any]:
        return [each for each in self.schema.get("enum", (True, False)) if each is not None]

    @property
    def is_open(self) -> bool:
        """Whether a group may have other fields than its members."""
        more = self.schema.get("additionalProperties", not self.schema.get("properties"))
        return self.slot.inferred or more is not False

    @cached_property
    def members(self) -> dict[str, Slot]:
        names, required = self.schema.get("properties"), self.schema.get("required", ())
        if not names:  # A key that is an identifier belongs to one record, and is no field.
            groups = self._examples(dict)
            names = dict.fromkeys(n for each in groups for n in each if not _is_a_records_key(n))
            required = [name for name in names if all(name in each for each in groups)]
        return {name: replace(self._member(name), required=name in required) for name in names}

    def member(self, name: str) -> Slot:
        return self.members.get(name) or self._member(name)

    def item(self, number: int) -> Slot:
        items = self.schema.get("items", {})
        fixed = items if isinstance(items, list) else self.schema.get("prefixItems", ())
        schema = fixed[number] if number < len(fixed) else items
        examples = [item for each in self._examples(list) for item in each]
        return replace(self.slot, schema=schema, examples=examples, required=True)

    def can_hold(self, value: Any) -> bool:
        if "enum" in self.schema:
            return value in self.options or not isinstance(value, list | dict)
        return kind_of(value) == self.kind

    def likeness(self, value: Any) -> tuple[bool, int]:
        definitions = {name: self.slot.root.get(name, {}) for name in ("$defs", "definitions")}
        shared = len(value.keys() & self.members.keys()) if isinstance(value, dict) else 0
        return argument_problem(definitions | self.schema, value) is None, shared

    def _member(self, name: str) -> Slot:
        schema = self.schema.get("properties", {}).get(name)
        examples = [each[name] for each in self._examples(dict) if name in each]
        schema = self.schema.get("additionalProperties") if schema is None else schema
        return replace(self.slot, schema=schema, examples=examples, required=False)

    def _examples(self, kind: type) -> list[Any]:
        return [each for each in self.slot.examples if isinstance(each, kind)]


def _is_a_records_key(name: str) -> bool:
    return looks_like_identifier(name) and sum(map(str.isdigit, name)) > 2


def _kind(schema: dict[str, Any]) -> FieldKind | None:
    if "enum" in schema:
        return "choice" if schema["enum"] != [None] else None
    implied = "object" if "properties" in schema else "array" if "items" in schema else ""
    return _TYPES.get(schema.get("type", implied))


def _branches(schema: Any, root: dict[str, Any], depth: int = 0) -> Iterator[dict[str, Any]]:
    """The alternatives of a schema, each with one type at most and no reference at its top."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        yield {}
        return
    rest = dict(schema)
    if isinstance(reference := rest.pop("$ref", None), str):
        alternatives = [_merged(referred(reference, root), rest)]
    elif parts := rest.pop("allOf", None):
        rest |= {"allOf": parts[1:]}
        alternatives = [_merged(each, rest) for each in _branches(parts[0], root, depth + 1)]
    elif choices := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        if all(isinstance(each, dict) and "const" in each for each in choices):
            alternatives = [rest | {"enum": [each["const"] for each in choices]}]
        else:
            alternatives = [_merged(each, rest) for each in choices]
    elif isinstance(types := rest.get("type"), list) and "enum" not in rest:
        kinds = {_TYPES.get(each): each for each in types}
        alternatives = [rest | {"type": each} for each in kinds.values()]
    else:
        yield rest | ({"enum": [rest["const"]]} if "const" in rest else {})
        return
    for each in alternatives:
        yield from _branches(each, root, depth + 1)


def _merged(first: Any, second: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(first, dict):
        return second
    both = first | second
    if "properties" in both:
        both["properties"] = first.get("properties", {}) | second.get("properties", {})
    for name in ("required", "allOf"):
        both[name] = [*first.get(name, ()), *second.get(name, ())]
    return {name: value for name, value in both.items() if name != "allOf" or value}
