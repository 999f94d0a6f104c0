"""Where the fields of a write's result come from, and which record it changes."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from mulligan.core.data import Written, invalid, optional
from mulligan.core.jsontext import is_index, loads, unwrap

MISSING: Any = object()
"""In place of a value that is not there, or not known. `None` is a value."""

_JSON_IN_TEXT = re.compile(r"([^{\[]*)([{\[].*[}\]])([^}\]]*)", re.DOTALL)


class FieldSource(Written):
    """Where one value comes from. With nothing set it is not known, and is left out."""

    argument: str | None = optional(None)
    """A path into the arguments, such as `address.city`."""
    record: str | None = optional(None)
    """A path into the record as last shown. Beside `argument`, for when that is not given."""
    item: str | None = optional(None)
    """Inside `each`: a path into the list's item, or "" for all of it."""
    seen: str | None = optional(None)
    """Inside `each`: a field of what the item's identifier names, where all lookups agree on it."""
    constant: Any = optional(None)
    null: bool = optional(False)
    """The constant null."""
    new_id: str | None = optional(None)
    """A stand-in id's shape, as in `TK-{99A}`: in braces, 9 is a digit, and A and a are letters."""
    number: bool = optional(False)
    """The stand-in id is a number."""
    fields: "dict[str, FieldSource]" = optional({})
    """An object."""
    text: "list[str | FieldSource]" = optional([])
    """Words, with values between them. An object among them is written as JSON."""
    decimals: int | None = Field(default=None, ge=0, le=20, exclude_if=lambda it: it is None)
    """A number is written as text, with so many."""
    sort: bool = optional(False)
    """The list is sorted."""
    each: "FieldSource | None" = optional(None)
    """What becomes of each item of the list."""
    each_named: "FieldSource | None" = optional(None)
    """In place of `each`, for the items whose identifier is among the arguments."""
    added: "list[FieldSource]" = optional([])
    """The items that are put at the list's end."""

    @model_validator(mode="after")
    def _has_room_to_vary(self) -> Self:
        shape = r"\{9+\}" if self.number else r"[^{}]*\{[^{}]*[9Aa][^{}]*\}"
        if self.new_id is not None and not re.fullmatch(shape, self.new_id):
            raise invalid('"new_id" is a shape such as "TK-{9999}", or "{9999}" for a number')
        return self

    def parts(self) -> Iterator["FieldSource"]:
        """Itself, and every source inside it."""
        yield self
        for inner in (*self.fields.values(), *self.text, self.each, self.each_named, *self.added):
            if isinstance(inner, FieldSource):
                yield from inner.parts()

    def rewritten(self, change: Callable[["FieldSource"], dict[str, Any]]) -> "FieldSource":
        """With the fields that `change` gives for it, and so for every source inside it."""

        def inner(part: Any) -> Any:
            return part.rewritten(change) if isinstance(part, FieldSource) else part

        whole = self.model_copy(
            update={
                "fields": {name: inner(part) for name, part in self.fields.items()},
                "text": list(map(inner, self.text)),
                "each": inner(self.each),
                "each_named": inner(self.each_named),
                "added": list(map(inner, self.added)),
            }
        )
        return whole.model_copy(update=change(whole))


class WrittenRecord(Written):
    """The record that a write changes or creates, and the lookup that shows it."""

    read: str
    by: dict[str, str | None]
    """For each of the lookup's arguments, the write's that has its value; null for the new id."""
    at: str = optional("")
    """The path to the record in the lookup's result."""
    listed: bool = optional(False)
    """A list of records is there, and the keys of `by` are their fields."""
    as_text: bool = optional(False)
    """The lookup gives its JSON as text."""
    in_result: str = optional("")
    """The path to the record in the write's own result."""
    shown: list[str] = optional([])
    """The fields that the write's result shows as they then are."""
    after: FieldSource | None = optional(None)
    """The rest of the record after the write, as the lookups that followed it showed."""
    only_if: dict[str, list[str]] = optional({})
    """The states of the record in which the write is known to go through."""


class Sources(Written):
    """What the recorded calls of a write show of its result."""

    result: FieldSource
    arguments: list[str] = optional([])
    """Those that the recorded calls had. What another one does is not known."""
    always: dict[str, Any] = optional({})
    """Arguments that never varied. What another value does is not known."""
    record: WrittenRecord | None = optional(None)

    def parts(self) -> Iterator[FieldSource]:
        yield from self.result.parts()
        if self.record and self.record.after:
            yield from self.record.after.parts()

    def rewritten(self, change: Callable[[FieldSource], dict[str, Any]]) -> "Sources":
        record = self.record
        if record and record.after:
            record = record.model_copy(update={"after": record.after.rewritten(change)})
        return self.model_copy(update={"result": self.result.rewritten(change), "record": record})


def follow(value: Any, path: str) -> Any:
    """What is at a path such as `items.0.price`, or `MISSING`."""
    for key in filter(None, path.split(".")):
        if is_index(key, value):
            value = value[int(key)]
        else:
            value = value.get(key, MISSING) if isinstance(value, dict) else MISSING
    return value


def json_in_text(value: Any) -> tuple[str, Any, str] | None:
    """The object or list that a text holds, with the words before and after it."""
    if isinstance(value, str) and (found := _JSON_IN_TEXT.fullmatch(value)):
        try:
            return found[1], loads(found[2]), found[3]
        except ValueError:
            return None
    return None


def body(result: Any) -> Any:
    """A result's JSON, wherever it is; else the result."""
    found = json_in_text(result := unwrap(result))
    return found[1] if found else result
