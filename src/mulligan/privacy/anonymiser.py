"""Giving each personal value in a task one realistic stand-in, so that the task still works."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

from pydantic import BaseModel

from mulligan.core.checks import Condition, EarlierResult, Keeps
from mulligan.core.checks.rule_text import with_values
from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep
from mulligan.core.jsontext import as_text, digest, leaves, loads
from mulligan.core.task import Person, Recorded, Source, Task, with_unique_ids
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import exact_values, name_words
from mulligan.core.tools.sources import FieldSource, Sources
from mulligan.core.wording import shorten
from mulligan.privacy.personal.fields import is_a_place_to_go, kind_of, named_kind
from mulligan.privacy.personal.values import PersonalValues
from mulligan.privacy.secret_values import PATTERN_FIELDS
from mulligan.privacy.swapper import Cues, Swapper


def with_damage_anew(real: Task, anonymised: Task) -> Task:
    """`anonymised`, with each damage's scraps taken from the result that has the stand-ins."""
    recording, recut = list(anonymised.recording), {}
    for index, (old, new) in enumerate(zip(real.recording, anonymised.recording, strict=True)):
        if not (old.damage and new.damage):
            continue
        evidence = {
            each
            for value, swapped in zip(old.damage.evidence, new.damage.evidence, strict=True)
            for each in _stand_ins(value, swapped, old.result, new.result)
        }
        result, cut = new.damage.result, old.damage.result
        if cut and isinstance(cut, str) and as_text(old.result).startswith(cut):
            text = as_text(new.result)
            end = min([len(cut), *(text.find(value) for value in evidence if value in text)])
            result = recut[new.damage.result] = text[:end]
        damage = new.damage.model_copy(update={"result": result, "evidence": sorted(evidence)})
        recording[index] = new.model_copy(update={"damage": damage})

    def mended(step: Step) -> Step:
        if isinstance(step, CallStep) and isinstance(step.result, str) and step.result in recut:
            return step.model_copy(update={"result": recut[step.result]})
        return step

    references = [
        each.model_copy(update={"steps": list(map(mended, each.steps))})
        for each in anonymised.references
    ]
    return anonymised.model_copy(update={"recording": recording, "references": references})


def _stand_ins(value: str, swapped: str, old: Any, new: Any) -> set[str]:
    """Out of its field, a card's last digits or a part of a phone number is only a number."""
    if swapped in exact_values(new) or value not in exact_values(old):
        return {swapped}
    return {
        each
        for before, after in zip(leaves(old), leaves(new), strict=False)
        if value in exact_values(dict([before]))
        for each in exact_values(dict([after])) - exact_values(dict([before]))
    }


_KEPT = frozenset(
    {"kind", "by", "answered", "origin", "split", "expect", "disclose", "acts", "now"}
    | {"tool", "called", "before", "conversation", "failure_mode", "rules", "earlier_hashes"}
    | {"stated_by"}
)
"""Mulligan's own words, tool names, and links to the store and the policy."""
_SCHEMA_VALUES = frozenset({"enum", "const", "default"})
_NUMERIC_KINDS = frozenset(
    {"postcode", "four", "phone", "card", "house", "address", "id", "coordinate"}
)


def personal_values(task: Task) -> PersonalValues:
    values = PersonalValues(_vocabulary(task))
    words = digest(sorted(values.vocabulary))

    def read_before(entry: Recorded) -> bool:
        values.include(entry.once(_values_in, values.vocabulary, alike=words))
        return True

    _Walk(values.read, _as_it_is, read_before).value(task)
    values.complete_names()
    return values


def anonymise(task: Task, key: bytes) -> Task:
    """`task` with stand-ins, which depend on the secret `key`. Doing it twice changes nothing."""
    if task.anonymised:
        return task
    values = personal_values(task)
    takes = {name for tool in task.tools for name in tool.properties}
    travels = any(map(is_a_place_to_go, takes)) and "address" not in map(named_kind, takes)
    swapper = Swapper(values, key, towns_are_destinations=travels)
    swap = _Walk(swapper.text, swapper.pattern, lambda e: not swapper.may_change(e.once(_cues_in)))
    new = with_damage_anew(task, cast(Task, swap.value(task)))
    changes = {"anonymised": True, "criteria": with_unique_ids(new.criteria)}
    return new.model_copy(update=changes | _labels(task, new, swapper))


def _as_it_is(text: str, kind: str) -> str:
    return text


def _values_in(entry: Recorded, vocabulary: frozenset[str]) -> PersonalValues:
    values = PersonalValues(vocabulary)
    _Walk(values.read, _as_it_is).value(entry)
    return values


def _cues_in(entry: Recorded) -> Cues:
    texts: dict[tuple[str, str], str] = {}
    _Walk(lambda text, kind: texts.setdefault((text, kind), text), _as_it_is).value(entry)
    return Cues(list(texts))


def _labels(task: Task, new: Task, swapper: Swapper) -> dict[str, Any]:
    """A title that was cut from longer words may end in half a name, so cut it anew."""
    slug, title = new.slug, new.title
    firsts = [reference.steps for reference in task.references] + [task.history]
    said = [step.text for steps in firsts for step in steps if isinstance(step, UserStep)]
    for words in reversed([*said, *task.person.turns]):
        if task.title == shorten(words, 120):
            title = shorten(swapper.text(words, "user"), 120)
    return {"slug": re.sub(r"[^\w.-]", "-", slug)[-120:], "title": title}


def _vocabulary(task: Task) -> Iterator[str]:
    """The everyday words of the task's domain, which a name may happen to equal."""
    prose = [task.instructions]
    for tool in task.tools:
        for name in (tool.name, *tool.properties):
            yield from name_words(name)
        prose += [tool.description, *(str(leaf) for _, leaf in leaves(tool.parameters))]
    yield from re.findall(r"(?<![\w.@'-])[a-zß-ÿ]+(?![\w@]|\.\w)", " ".join(prose))


@dataclass(frozen=True)
class _Walk:
    """Rebuilds a task, passing each text and pattern through a function with its field's kind."""

    text: Callable[[str, str], str]
    pattern: Callable[[str, str], str]
    passes_over: Callable[[Recorded], bool] = lambda entry: False
    """Whether a borrowed entry stays the very same, which many tasks then go on sharing."""

    def value(self, value: Any, kind: str = "", holder: str = "") -> Any:
        if isinstance(value, str):
            return self._string(value, kind, holder)
        if isinstance(value, list):
            return [self.value(item, kind, holder) for item in value]
        if isinstance(value, dict):
            return self._record(value, kind, holder)
        if isinstance(value, Recorded) and value.origin == "borrowed" and self.passes_over(value):
            return value
        if isinstance(value, Tool):
            parameters = self._schema(value.parameters, "")
            accepted = self.value(value.accepted)
            sources = value.sources and self._sources(value.sources)
            changes = {"parameters": parameters, "accepted": accepted, "sources": sources}
            return value.model_copy(update=changes)
        if isinstance(value, Keeps):
            return value.model_copy(update={"require": with_values(value.require, self._in_rule)})
        if isinstance(value, BaseModel) and not isinstance(value, Source | EarlierResult):
            return self._model(value, kind, holder)
        if type(value) in (int, float):
            return self._number(value, kind)
        return value

    def _number(self, value: float, kind: str) -> float:
        """An account number is the same one in a field of any name."""
        if kind not in _NUMERIC_KINDS and len(str(value)) < 5:
            return value
        new = self.text(str(value), kind if kind in _NUMERIC_KINDS else "number")
        return type(value)(new) if re.fullmatch(r"[+-]?\d+(\.\d+)?", new) else value

    def _in_rule(self, value: str | int, field: str) -> Any:
        if field == "matches":
            return self.pattern(str(value), "")
        return value if field in ("tool", "acts") else self.value(value, kind_of(field, {}, ""))

    def _sources(self, sources: Sources) -> Sources:
        """Their paths and shapes stay. Their values change in step with the recording's."""

        def swapped(part: FieldSource) -> dict[str, Any]:
            text = [self.text(it, "") if isinstance(it, str) else it for it in part.text]
            constants = {name: it.constant for name, it in part.fields.items()}
            new = self.value(constants).values()
            fields = {
                name: it.model_copy(update={"constant": constant})
                for (name, it), constant in zip(part.fields.items(), new, strict=True)
            }
            return {"text": text, "fields": fields}

        sources = sources.rewritten(swapped)
        result = sources.result.model_copy(update={"constant": self.value(sources.result.constant)})
        return sources.model_copy(update={"result": result, "always": self.value(sources.always)})

    def _model(self, model: BaseModel, kind: str, holder: str) -> BaseModel:
        if isinstance(model, UserStep | AgentStep):
            kind = model.kind
        elif isinstance(model, Person):
            kind = "user"
        elif not isinstance(model, Condition):
            kind = ""
        if isinstance(model, Recorded | CallStep):
            holder = model.tool
        holder = getattr(model, "called", None) or getattr(model, "before", None) or holder
        changes: dict[str, Any] = {}
        for name, inner in model:
            if name in PATTERN_FIELDS and isinstance(inner, list):
                changes[name] = [self.pattern(each, "") for each in inner]
            elif name in PATTERN_FIELDS and inner:
                changes[name] = self.pattern(inner, kind)
            elif name not in _KEPT and inner is not None:
                changes[name] = self.value(inner, kind, holder)
        return model.model_copy(update=changes)

    def _record(self, record: dict[str, Any], kind: str, holder: str) -> dict[str, Any]:
        label = record.get("key", record.get("field"))
        new = {}
        for key, inner in record.items():
            field = label if key == "value" and isinstance(label, str) else key
            own = kind_of(field, record, holder, kind) or (kind if key == "value" else "")
            new[self.text(key, "key")] = self.value(inner, own, field)
        return new

    def _string(self, text: str, kind: str, holder: str) -> str:
        if text.lstrip()[:1] not in ("{", "[", '"'):
            return self.text(text, kind)
        try:
            inner = loads(text)
        except ValueError:
            return self.text(text, kind)
        new = self.value(inner, kind, holder)
        if new == inner:
            return text
        # The same layout, since a pattern may be written against it.
        separators = (", ", ": ") if '": ' in text or '", ' in text else (",", ":")
        return json.dumps(new, ensure_ascii=text.isascii(), separators=separators)

    def _schema(self, schema: Any, kind: str) -> Any:
        """Only the values that a schema allows change, in step with the arguments."""
        if isinstance(schema, list):
            return [self._schema(each, kind) for each in schema]
        if not isinstance(schema, dict):
            return schema
        new = {}
        for key, inner in schema.items():
            if key == "properties" and isinstance(inner, dict):
                new[key] = {n: self._schema(s, kind_of(n, inner, "")) for n, s in inner.items()}
            else:
                new[key] = (self.value if key in _SCHEMA_VALUES else self._schema)(inner, kind)
        return new
