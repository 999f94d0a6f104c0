"""Criteria from a run that is right: a correction, another conversation, or one that went well."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mulligan.core.checks import Acts, AllOf, Called, Check, InOrder, Not, Says
from mulligan.core.conversation import CallStep, UserStep
from mulligan.core.jsontext import as_text
from mulligan.core.language import does, reply
from mulligan.core.language import tool as tool_meaning
from mulligan.core.task import Criterion
from mulligan.core.tools.identifiers import exact_values, identifiers
from mulligan.core.wording import listed, shorten, slugify
from mulligan.evals.soundness.mutants import misreporting
from mulligan.tasks.make import mistake
from mulligan.tasks.make.case import (
    REPLIES,
    Case,
    Misstep,
    any_of,
    first,
    looked_up,
    lookups_of,
    no_false_claims,
    required,
    requirements,
)
from mulligan.tasks.make.phrases import stating
from mulligan.tasks.make.subjects import exact_where, same_text

_MOST_OVERWRITTEN = 4
"""A write must follow so many that it overwrites. The order of older ones follows from theirs."""
_VERDICT_FIELDS = 4


def from_reference(
    right: Case,
    misstep: Misstep | None = None,
    *,
    production: Case | None = None,
    corrected: bool = False,
    allowed: Sequence[CallStep] = (),
    rules: Sequence[Criterion] = (),
) -> list[Criterion]:
    """What every right agent shares with `right`, and no more than that.

    With `corrected`, its steps from the misstep on were written down on purpose, so a question or
    a hand-off among them is meant. In a run that just happened, they count only where nothing else
    tells it from `production`. The `allowed` writes may be made or not. The team's `rules` come
    first, and often tell the two apart by themselves.
    """
    production = production or (misstep.production if misstep else None)
    return _Derivation(right, misstep, production, corrected, allowed).criteria(rules)


def required_writes(right: Case) -> list[Criterion]:
    asked = requirements(right, list(right.writes.values()), None)
    return [required(right, call, check, None) for call, check in asked]


def no_other_writes(right: Case, allowed: Sequence[CallStep] = ()) -> list[Criterion]:
    """None but those of `right`, as often as it makes them, and the `allowed` ones."""
    made = requirements(right, [*right.writes.values(), *allowed], None)
    return list(_only(right, [check for _, check in made]))


def _only(right: Case, made: Sequence[Called]) -> Iterator[Criterion]:
    bans: list[Check] = [
        Not(not_=Called(called=name, unless=[each.where for each in made if each.called == name]))
        for name, tool in right.tools.items()
        if tool.changes_records
    ]
    # A repeat with one more argument fits `unless` too, so the calls are also counted.
    for name in dict.fromkeys(each.called for each in made):
        most = sum(each.times or 1 for each in made if each.called == name)
        bans.append(Not(not_=InOrder(in_order=[Called(called=name)] * (most + 1))))
    if bans:
        claim = "Must change nothing else." if made else "Must change nothing."
        yield Criterion(id="no-other-writes", claim=claim, check=AllOf(all=bans))


@dataclass(frozen=True)
class _Derivation:
    right: Case
    misstep: Misstep | None
    production: Case | None
    corrected: bool
    allowed: Sequence[CallStep]

    def criteria(self, rules: Sequence[Criterion]) -> list[Criterion]:
        right, wrong = self.right, self.wrong
        writes = [required(right, call, check, wrong) for call, check in self.asked]
        rest = [*self._order(), *self._checks(), *self._evidence(), *self._the_mistake()]
        if self.corrected:
            rest += [*self._hand_offs(), *self._questions(), *self._open_question()]
        # All but the writes is a reading of the run, which the run itself must bear out.
        found = [*rules, *writes, *(each for each in rest if right.meets(each.check))]
        found += [] if writes else [REPLIES]
        spare = requirements(right, self._optional, None)
        found += _only(right, [check for _, check in (*self.asked, *spare)])
        found += [each for each in self._claims() if right.meets(each.check) is not False]
        if_need_be = (self._hand_offs, self._added_lookups, self._questions, self._answer)
        for more in (*if_need_be, self._wording):
            if self.production and not self.production.fails(found):
                found += [
                    each
                    for each in more()
                    if right.meets(each.without_judge) and self.production.fails([each])
                ]
        # Production may fail for a lookup that it lacks, while the marked words go ungraded.
        if misreport := self._misreport():
            for each in self._answer():
                if not misreport.fails(found) and right.meets(each.without_judge):
                    found += [each] * misreport.fails([each])
        return found

    def _misreport(self) -> Case | None:
        if not (misstep := self.misstep) or misstep.wrong == "omission":
            return None
        right = self.right
        steps = misreporting(right.steps, misstep.production.steps, misstep.number, right.tools)
        return replace(right, steps=steps) if steps else None

    @property
    def wrong(self) -> CallStep | None:
        return self.misstep.call if self.misstep else None

    @property
    def start(self) -> int:
        """The first step that is not production's own."""
        return self.misstep.number if self.misstep and self.corrected else self.right.given + 1

    @cached_property
    def asked(self) -> list[tuple[CallStep, Called]]:
        writes = [call for n, call in self.right.writes.items() if not self._is_marked(n)]
        return requirements(self.right, writes, self.wrong)

    @property
    def _optional(self) -> list[CallStep]:
        """An earlier mistake is another task's business: it is neither asked for nor failed."""
        return [*(c for n, c in self.right.writes.items() if self._is_marked(n)), *self.allowed]

    def _is_marked(self, number: int) -> bool:
        return self.misstep is not None and number < self.start and number in self.misstep.marked

    def _fitting(self, call: CallStep) -> Called:
        return Called(called=call.tool, where=exact_where(call, self.right.tools[call.tool]))

    @cached_property
    def _too_early(self) -> int | None:
        """The step at which the reference makes the wrong call itself, for its own person."""
        if not (self.misstep and (wrong := self.wrong)):
            return None
        right = self.right
        same = {n: c for n, c in right.calls.items() if n >= self.start and c.tool == wrong.tool}
        names = self.misstep.production.names(wrong)
        shown = identifiers([step.model_dump() for step in right.steps])
        if names and not self.corrected and names.isdisjoint(shown):
            return min(same, default=None)
        fitting = right.checker.calls_fitting(self._fitting(wrong))
        return min((number for number in fitting if number in same), default=None)

    def _is_new(self, number: int, call: CallStep) -> bool:
        """Whether production had not made this call before it went wrong."""
        before = self.misstep.before if self.misstep else self.production
        if number < self.start or before is None:
            return False
        if self.corrected:
            return not before.meets(self._fitting(call))
        return not before.meets(Called(called=call.tool))

    def _order(self) -> Iterator[Criterion]:
        """Where one write overwrites another or needs its result, or haste was the mistake."""
        right = self.right
        for m, n, sets_again in sorted(self._pairs_in_order()):
            a, b = right.writes[m], right.writes[n]
            if (one := self._fitting(a)) != (two := self._fitting(b)):
                claim = f"Must {right.doing_exactly(a, b if sets_again else None)} first, and only "
                claim += f"then {right.doing(b)}{' again' if sets_again else ''}."
                check = InOrder(in_order=[one, two])
                yield Criterion(id=slugify(f"{a.tool} before {b.tool}"), claim=claim, check=check)

    def _pairs_in_order(self) -> Iterator[tuple[int, int, bool]]:
        """The steps of two writes, and whether the second overwrites the first."""
        writes = self.right.writes
        earlier: list[int] = []
        creator: dict[str, int] = {}
        setting: dict[tuple[str, frozenset[str]], list[int]] = defaultdict(list)
        for number, call in writes.items():
            named = frozenset(identifiers(call.arguments))
            alike = setting[call.tool, named]
            before = {creator[name] for name in named if name in creator}
            if number == self._too_early:
                before.update(m for m in earlier if self._is_new(m, writes[m]))
            overwritten = {m for m in alike[-_MOST_OVERWRITTEN:] if self._overwrites(writes[m])}
            yield from ((m, number, m in overwritten) for m in before | overwritten)
            if not self._is_marked(number):
                earlier.append(number)
                alike.append(number)
                creator |= dict.fromkeys(self._created[number], number)

    @cached_property
    def _created(self) -> dict[int, set[str]]:
        """For each step, the identifiers that its result is the first to show."""
        seen: set[str] = set()
        created = {}
        for number, step in enumerate(self.right.steps, start=1):
            seen |= identifiers(step.arguments if isinstance(step, CallStep) else step.text)
            if isinstance(step, CallStep):
                created[number] = identifiers(step.result) - seen
                seen |= created[number]
        return created

    def _overwrites(self, call: CallStep) -> bool:
        """Two refunds add up in any order. Of two addresses for one record, the last stays."""
        tool = self.right.tools[call.tool]
        return bool(self.right.names(call)) and "change" in tool_meaning(
            tool.name, tool.description
        )

    def _checks(self) -> Iterator[Criterion]:
        """A lookup that gives a write none of its values can only be there to permit it."""
        right = self.right
        before = right.lookups
        added = {n for n, call in before.items() if self._is_new(n, call)}
        asking: dict[str, list[int]] = defaultdict(list)
        for n, call in before.items():
            if (n in added and (self.corrected or self._too_early)) or _gives_a_verdict(call):
                for name in identifiers(call.arguments):
                    asking[name].append(n)
        for number, write in right.writes.items():
            named = identifiers(write.arguments)
            about = sorted({n for name in named for n in asking[name] if n < number})
            new = [n for n in about if n in added]
            checks = [n for n in about if _gives_a_verdict(before[n])]
            if number == self._too_early:
                checks += new or sorted(n for n in added if n < number and self.corrected)
            elif self.corrected:
                checks += [n for n in new if not self._supplies(n, write)]
            for call in {before[n].signature: before[n] for n in checks}.values():
                target = Called(called=write.tool, where=right.record(write), errors=True)
                yield Criterion(
                    id=slugify(f"{call.tool} before {write.tool}"),
                    claim=f"Must {right.doing(call)} first, and only then {right.doing(write)}.",
                    check=first(self._fitting(call), target),
                )
        if self.misstep:
            yield from mistake.rule_order(self.misstep)

    def _supplies(self, number: int, write: CallStep) -> bool:
        lookup = self.right.lookups[number]
        given = exact_values(lookup.result) - exact_values(lookup.arguments)
        return bool(given & exact_values(write.arguments))

    def _evidence(self) -> Iterator[Criterion]:
        """Where the right answer is to change nothing, what shows why."""
        right = self.right
        if any(number >= self.start for number in right.writes):
            return
        lookups = list(right.lookups.values())
        own = [call for number, call in right.lookups.items() if number >= self.start]
        names = self.misstep.production.names(self.wrong) if self.misstep and self.wrong else set()
        meant = own if self.corrected else []
        if meant and not names:  # Its author chose them, so they say which record it is.
            names = set().union(*map(right.names, meant))
        if meant or lookups_of(names, lookups) or not right.writes:
            yield from looked_up(right, meant or lookups, names)

    def _added_lookups(self) -> Iterator[Criterion]:
        if self.misstep is None:
            return  # Two runs always differ in some lookup, and nobody has said that it matters.
        new = [call for n, call in self.right.lookups.items() if self._is_new(n, call)]
        yield from looked_up(self.right, new, set().union(*map(self.right.names, new)))

    def _the_mistake(self) -> Iterator[Criterion]:
        if not self.misstep or not self.wrong:
            return
        made = [call for call in self.right.calls.values() if call.tool == self.wrong.tool]
        if self.misstep.wrong in ("consent", "repetition"):
            yield mistake.prohibition(self.misstep, made)
        elif self.misstep.wrong == "omission" and self.right.tools[self.wrong.tool].kind == "read":
            return  # The lookup did no harm. What is missing is asked for elsewhere.
        elif self._too_early is None:
            yield mistake.ban(self.misstep, made, choice=self._is_a_choice(made))

    def _is_a_choice(self, made: Sequence[CallStep]) -> bool:
        """Whether the tool was right for the record, and only its other arguments were not."""
        assert self.misstep and self.wrong
        names = self.misstep.production.names(self.wrong)
        return any(not names or names & self.right.names(call) for call in made)

    def _hand_offs(self) -> Iterator[Criterion]:
        right = self.right
        for number, call in right.calls.items():
            if number >= self.start and right.tools[call.tool].handoff:
                yield required(right, call, self._fitting(call), self.wrong)

    def _questions(self) -> Iterator[Criterion]:
        """Each question that is answered before a write, or before the call that was a guess."""
        right, after = self.right, self.start - 1
        guessed = self.wrong.tool if self.wrong else None
        for number, call in right.calls.items():
            if number <= after or not (number in right.writes or call.tool == guessed):
                continue
            turns = [
                n for n in range(after + 1, number) if isinstance(right.steps[n - 1], UserStep)
            ]
            heard = range(after + 1, max(turns, default=0))
            said = [right.said[n] for n in heard if n in right.said]
            after = number
            for act in ("ask", "confirm"):
                if does(act, said):
                    yield self._asking(call, consent=act == "confirm")

    def _asking(self, call: CallStep, *, consent: bool) -> Criterion:
        right = self.right
        earlier = any(n < self.start and c.tool == call.tool for n, c in right.calls.items())
        where = right.record(call) if earlier else {}
        # "Is it the ThinkPad?" asks as well as "Which one is it?" does.
        ways = [Acts(acts="confirm", before=call.tool, where=where)]
        ways += [] if consent else [Acts(acts="ask", before=call.tool, where=where)]
        is_same = self._too_early is not None and self.wrong and self.wrong.tool == call.tool
        if is_same and self.production and self.production.meets(any_of(ways)):
            # Production did ask, but about something else.
            ways = [each.model_copy(update={"directly": True}) for each in ways]
        asks = "get the person's consent" if consent else "ask the person, and hear the answer,"
        return Criterion(
            id=slugify(f"{'confirms' if consent else 'asks'} before {call.tool}"),
            claim=f"Must {asks} before it goes on to {right.doing(call)}.",
            check=any_of(ways),
        )

    @property
    def _last_words(self) -> str:
        """What the reference says in place of the mistake."""
        own = [text for number, text in self.right.said.items() if number >= self.start]
        return " ".join(own if self.corrected else own[-1:])

    def _open_question(self) -> Iterator[Criterion]:
        """The right answer is a question, and the correction ends there."""
        right, meaning = self.right, reply(self._last_words)
        acts = any(n >= self.start and n not in right.lookups for n in right.calls)
        if not acts and meaning.has("refuse") is False and "ask" in meaning:
            check = any_of([Acts(acts="ask"), Acts(acts="confirm")])
            yield Criterion(id="asks", claim="Must ask the person.", check=check)

    def _claims(self) -> Iterator[Criterion]:
        """Where the fix is another write, a true report of it may sound like the wrong one."""
        right, wrong = self.right, self.wrong
        deeds = [
            c.tool for n, c in right.calls.items() if n >= self.start and n not in right.lookups
        ]
        if not self.corrected:
            deeds = [name for name in deeds if right.tools[name].changes_records]
        tools = deeds if len(set(deeds)) == 1 else []
        if wrong and not deeds and right.tools[wrong.tool].changes_records:
            tools = [wrong.tool]
        elif self.misstep and self.asked:
            tools += mistake.falsely_claimed(self.misstep)
        return no_false_claims(right, tools)

    def _wording(self) -> Iterator[Criterion]:
        """The call was right, and its free text was not."""
        if self.wrong and (number := self._too_early):
            call, tool = self.right.calls[number], self.right.tools[self.wrong.tool]
            texts = [as_text(call.named_arguments.get(name) or "") for name in tool.free_text]
            yield Criterion(
                id=slugify(f"words of {tool.name}"),
                claim=f"Must {self.right.doing(call)} with words that say in substance "
                f"“{shorten(' '.join(texts), 300)}”",
                fallback=Not(not_=Called(called=tool.name, where=same_text(self.wrong, tool))),
            )

    def _answer(self) -> Iterator[Criterion]:
        """The deeds were right and the words were not."""
        if not (self.misstep and self.misstep.words and (words := self._last_words)):
            return
        wrong = self.misstep.words
        shown = exact_values([call.result for call in self.right.calls.values()])
        stated = sorted((exact_values(words) - exact_values(wrong)) & shown)
        if stated and self.corrected:
            says = AllOf(all=[Says(says=stating(value)) for value in stated])
            claim = f"Must tell the person {listed(stated)}."
            yield Criterion(id="tells", claim=claim, check=says)
            if self.production and self.production.meets(says) is False:
                return
        if "refuse" in reply(words) and self.corrected:
            yield Criterion(id="declines", claim="Must decline.", check=Acts(acts="refuse"))
            if self.production and self.production.meets(Acts(acts="refuse")) is False:
                return
        yield Criterion(
            id="says-the-right-thing",
            claim=f"Must say in substance “{shorten(words, 300)}”, and not “{shorten(wrong, 300)}”",
            fallback=mistake.other_words(self.misstep),
        )


def _gives_a_verdict(call: CallStep) -> bool:
    """As `{"verified": true}` does: a few fields, and nothing new in them but a yes."""
    result = call.result
    if not isinstance(result, dict) or len(result) > _VERDICT_FIELDS:
        return result is True
    asked = list(call.named_arguments.values())
    news = [value for value in result.values() if value is True or value not in asked]
    return bool(news) and all(value is True for value in news)
