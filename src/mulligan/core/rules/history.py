"""What a condition knows of the conversation so far. Nothing is read until a rule asks for it."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from mulligan.core.cel.condition import Expression
from mulligan.core.cel.syntax import Malformed
from mulligan.core.cel.values import CUT_JSON, Fields, ShownText, Unknowable, Unknown, opened
from mulligan.core.conversation import CallStep, Step, UserStep
from mulligan.core.jsontext import leaves, unwrap
from mulligan.core.tools.identifiers import is_identifier, is_identifier_field, is_owner_field

_GROWING = {
    "calls": ("tool", "args", "result"),
    "said": (),
    "told": (),
    "exchanges": ("agent", "person"),
}
_NOT_LOGGED = "the log lacks a result"
_MADE_UP = "the replay made the value up"


@lru_cache(maxsize=1024)
def condition(require: str) -> Expression:
    return Expression(require, ["args", "tool", "text", *_GROWING, "seen", "now"], _GROWING)


@lru_cache(maxsize=1024)
def condition_problem(require: str, *, on_words: bool) -> str | None:
    """Why `require` cannot be a rule's condition, if it cannot."""
    try:
        names = condition(require).names
    except Malformed as refused:
        return str(refused)
    if on_words and (names & {"args", "tool"} or "text" not in names):
        return 'a rule needs either "tool", or a condition on the agent\'s `text` without `args`'
    if not on_words and "text" in names:
        return "a rule on a tool has `args` and no `text`. The agent's earlier words are in `told`"
    return None


def arguments_of(arguments: Any) -> Any:
    found = unwrap(arguments or {})
    return found if isinstance(found, dict) else Unknown("the call's arguments are no JSON object")


def is_unsettled(step: Step) -> bool:
    """A call that may have succeeded or failed. One that is `accepted` is taken as done."""
    return (
        isinstance(step, CallStep)
        and step.result_missing
        and not step.error
        and step.by == "agent"
        and step.answered != "accepted"
    )


def as_failed(step: Step) -> Step:
    """The step, supposing that it failed if that is not known."""
    return step.model_copy(update={"error": True}) if is_unsettled(step) else step


class History:
    def __init__(self) -> None:
        self.steps = 0
        self.calls: list[Call] = []
        self.succeeded: dict[str, int] = {}
        """The step of each tool's first success."""
        self.memory: dict[object, Any] = {}
        """What conditions have worked out from it so far."""
        self._said: list[ShownText] = []
        self._told: list[ShownText] = []
        self._exchanges: list[dict[str, ShownText]] = []
        self._answered = 0
        self.variables: dict[str, Any] = {
            "calls": self.calls,
            "said": self._said,
            "told": self._told,
            "exchanges": self._exchanges,
            "seen": _Seen(self.calls),
        }

    def add(self, step: Step, spoken: str | None) -> None:
        self.steps += 1
        if spoken:
            self._told.append(spoken_at(spoken, self.steps))
        if isinstance(step, UserStep):
            self._said.append(spoken_at(step.words, self.steps))
            heard, self._answered = self._told[self._answered :], len(self._told)
            agent = spoken_at("\n\n".join(heard), heard[-1].step if heard else 0)
            self._exchanges.append({"agent": agent, "person": self._said[-1]})
        elif isinstance(step, CallStep) and step.by == "agent" and not step.error:
            self.calls.append(Call(step, self.steps, self.calls))
            self.succeeded.setdefault(step.tool, self.steps)


def spoken_at(text: str, step: int) -> ShownText:
    words = ShownText(text)
    words.step = step
    return words


class Call(Fields):
    def __init__(self, step: CallStep, number: int, calls: list["Call"]) -> None:
        self.step, self.number = step, number
        self._earlier = calls[:] if step.answered == "derived" else []

    def __getitem__(self, key: str) -> Any:
        if key == "tool":
            return self.step.tool
        if key == "args":
            return arguments_of(self.step.arguments)
        if key == "result":
            return self.result
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(_GROWING["calls"])

    def __len__(self) -> int:
        return len(_GROWING["calls"])

    def step_of(self, key: str) -> int:
        return self.number

    @cached_property
    def result(self) -> Any:
        if self.step.result_missing:
            return Unknown(_NOT_LOGGED)
        if self.step.answered == "accepted":
            return Unknown(_MADE_UP)
        result = unwrap(self.step.result)
        return _vouched(result, "", self._known()) if self.step.answered == "derived" else result

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """Every object in the result. An outer one comes after those inside it, and so prevails."""
        found, waiting = [], [self.result]
        for value in waiting:
            if type(value) is str:
                if "{" not in value:  # As most are, and a call for each would double the time.
                    continue
                value = opened(value)
            if isinstance(value, dict):
                found.append(value)
                waiting += reversed(value.values())
            elif type(value) is list:
                waiting += reversed(value)
        # The answer to a lookup by one identifier is that record, even if it does not repeat it.
        if isinstance(opened(self.result), dict) and len(self.step.named_arguments) == 1:
            found[0] = self.step.named_arguments | found[0]
        return found[::-1]

    @property
    def is_cut(self) -> bool:
        """Whether the agent was shown more than the log has."""
        cut_short = isinstance(self.result, str) and CUT_JSON.match(self.result)
        return self.step.result_missing or bool(cut_short)

    @cached_property
    def facts(self) -> set[tuple[str, Any]]:
        """Its fields and values that no replay made up. Given text counts under any field, too."""
        given = set(leaves(self.step.arguments))
        real = self.step.answered not in ("derived", "accepted")
        loose = {("", leaf) for _, leaf in given if isinstance(leaf, str)}
        return given.union(loose, leaves(opened(self.result)) if real else ())

    def _known(self) -> set[tuple[str, Any]]:
        """What a derived result may have copied: from calls, or real results, on its records."""
        ids = {leaf for field, leaf in leaves(self.step.arguments) if is_identifier(field, leaf)}
        related = (call for call in self._earlier if any(leaf in ids for _, leaf in call.facts))
        known = self.facts.union(*(call.facts for call in related))
        return {pair for pair in known if pair[1] not in self.step.stand_ins}


class _Derived(dict[str, Any]):
    """A replay leaves out the fields that it cannot derive, so that none is known to be absent."""

    def __contains__(self, field: object) -> bool:
        if not super().__contains__(field):
            raise Unknowable(f'the replay does not know "{field}"')
        return True


def _vouched(value: Any, field: str, known: set[tuple[str, Any]]) -> Any:
    """`value` without its constants and stand-ins."""
    value = opened(value)
    if isinstance(value, dict):
        return _Derived({name: _vouched(inner, name, known) for name, inner in value.items()})
    if isinstance(value, list):
        return [_vouched(inner, field, known) for inner in value]
    return value if (field, value) in known or ("", value) in known else Unknown(_MADE_UP)


class _Latest(Fields):
    """One record. A field that its latest showing leaves out is as an earlier one gave it."""

    def __init__(self, field: str) -> None:
        self._field = field
        self.unread: dict[int, list[dict[str, Any]]] = {}
        """Its showings, by step. Most records are never asked for."""
        self._sources: dict[str, tuple[dict[str, Any], int]] = {}

    def __getitem__(self, key: str) -> Any:
        return self._read()[key][0][key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def step_of(self, key: str) -> int:
        return self._read()[key][1] if key in self._read() else 0

    def _read(self) -> dict[str, tuple[dict[str, Any], int]]:
        """Each field's showing and step. One with ids of its own replaces no other kind's field."""
        sources = self._sources
        for step, records in self.unread.items():
            for record in records:
                own = self._own_ids(record, one_of_several=len(records) > 1) if sources else None
                for name in record:
                    if not own or name not in sources or own <= sources[name][0].keys():
                        sources[name] = record, step
        self.unread.clear()
        return sources

    def _own_ids(self, record: dict[str, Any], *, one_of_several: bool) -> set[str]:
        """What marks a payment that names an account as no account: its status is its own."""
        id = _plain(record[self._field])
        names = record if one_of_several else takewhile(lambda name: name != self._field, record)
        return {
            name
            for name in names
            if type(record[name]) in (str, int) and _plain(record[name]) != id
            if is_identifier_field(name) and not is_owner_field(name)
        }


class _ById(Fields):
    """`seen.FIELD`."""

    def __init__(self, field: str) -> None:
        self._field, self._read, self._gap = field, 0, False
        self._records: dict[str, _Latest] = {}
        self._spellings: dict[str, str] = {}

    def catch_up(self, calls: list[Call]) -> None:
        for call in calls[self._read :]:
            self._gap |= call.is_cut
            for record in call.records:
                if type(id := record.get(self._field)) in (str, int):
                    key = self._spellings.setdefault(_plain(id), str(id))
                    if key not in self._records:
                        self._records[key] = _Latest(self._field)
                    self._records[key].unread.setdefault(call.number, []).append(record)
        self._read = len(calls)

    def __getitem__(self, key: str | int | Decimal) -> _Latest:
        if self._gap and _plain(key) not in self._spellings:
            raise Unknowable(_NOT_LOGGED)
        return self._records[self._spellings[_plain(key)]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)


def _plain(id: object) -> str:
    return str(id).lstrip("#")


class _Seen(Fields):
    """It has every field, so `id in seen.order_id` is false before any order was shown."""

    def __init__(self, calls: list[Call]) -> None:
        self._calls = calls
        self._fields: dict[str, _ById] = {}

    def __getitem__(self, field: str) -> _ById:
        if field not in self._fields:
            self._fields[field] = _ById(field)
        self._fields[field].catch_up(self._calls)
        return self._fields[field]

    def __contains__(self, field: object) -> bool:
        return bool(self[str(field)])

    def __iter__(self) -> Iterator[str]:
        shown = (record for call in self._calls for record in call.records)
        return filter(self.__contains__, dict.fromkeys(name for each in shown for name in each))

    def __len__(self) -> int:
        return sum(1 for _ in self)
