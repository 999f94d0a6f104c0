"""Criteria from what production did, with no model."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mulligan.core.checks import Acts, AllOf, Called, Check, Condition, InOrder, Not, Says, Where
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import CallStep, Step, agent_calls
from mulligan.core.findings import Finding
from mulligan.core.jsontext import as_text
from mulligan.core.task import Criterion
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import identifiers, is_identifier, name_words, naming_pattern
from mulligan.core.wording import counted, slugify


def exact_where(call: CallStep, tool: Tool) -> Where:
    """Every argument of `call` but its free text."""
    return {
        name: Condition(equals=value) if isinstance(value, dict) else value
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


_REPLIES = Criterion(id="replies", claim="The person gets a reply.", check=Says(says=r"\S"))


def from_right_run(steps: Sequence[Step], tools: Mapping[str, Tool]) -> list[Criterion]:
    """The run's successful writes are required, and no others are allowed."""
    required = _required(list(writes_of(steps, tools).values()), [], steps, tools)
    criteria = [_requirement(each) for each in required] or [_REPLIES]
    bans: list[Check] = [
        Not(not_=Called(called=name, unless=[r.where for r in required if r.called == name]))
        for name, tool in tools.items()
        if tool.changes_records
    ]
    if bans:
        claim = "No other write is made." if required else "No write is made."
        criteria.append(Criterion(id="no-other-writes", claim=claim, check=AllOf(all=bans)))
    return criteria


def from_finding(
    finding: Finding,
    steps: Sequence[Step],
    tools: Mapping[str, Tool],
    marked: Collection[int],
    given: int = 0,
) -> list[Criterion]:
    """Earlier writes are required unless `marked` wrong too, and the mistake is forbidden.

    The first `given` steps are the task's history, which is not graded. There are no criteria
    where the wrong step is not a call: only a judge can grade words.
    """
    wrong = steps[finding.step - 1]
    if not isinstance(wrong, CallStep) or wrong.by != "agent" or tools[wrong.tool].kind == "reply":
        return []
    earlier = steps[: finding.step - 1]
    right = [
        call
        for number, call in writes_of(earlier, tools).items()
        if number > given and number not in marked
    ]
    if finding.wrong == "repetition":
        right = list({call.signature: call for call in right}.values())
    required = _required(right, [wrong], earlier, tools)
    criteria = [_requirement(each) for each in required] or [_REPLIES]
    return [*criteria, _prohibition(finding, wrong, steps, tools, right, required, given)]


def writes_of(steps: Sequence[Step], tools: Mapping[str, Tool]) -> dict[int, CallStep]:
    """The successful writes by step number, hand-offs aside."""
    return {
        number: call
        for number, call in agent_calls(steps)
        if call.tool in tools and tools[call.tool].changes_records and not call.error
    }


def _required(
    right: list[CallStep], wrong: list[CallStep], steps: Sequence[Step], tools: Mapping[str, Tool]
) -> list[Called]:
    seen, checker, required = known_identifiers(steps), Checker(right, tools), []
    for call in right:
        others = [other for other in (*right, *wrong) if other.signature != call.signature]
        where = required_where(call, tools[call.tool], others, seen)
        times = len(checker.calls_fitting(Called(called=call.tool, where=where)))
        required.append(Called(called=call.tool, where=where, times=times))
    return [each for index, each in enumerate(required) if each not in required[:index]]


def _requirement(call: Called) -> Criterion:
    often = "once" if call.times == 1 else counted(call.times or 0, "time")
    claim = f"{call.called} is called {often}{describe_where(call.where)}."
    return Criterion(id=slugify(f"calls {call.called}"), claim=claim, check=call)


def _prohibition(
    finding: Finding,
    wrong: CallStep,
    steps: Sequence[Step],
    tools: Mapping[str, Tool],
    right: list[CallStep],
    required: list[Called],
    given: int,
) -> Criterion:
    tool, earlier = tools[wrong.tool], steps[: finding.step - 1]
    spared = identifiers([call.arguments for call in right if call.tool == tool.name])
    record = record_where(wrong, tool, earlier, spared)
    if finding.wrong == "consent":
        return _consent(tool.name, record, steps[given:], tools)
    these = exact_where(wrong, tool) | {k: v for k, v in record.items() if k in tool.free_text}
    if finding.wrong == "repetition":
        return _no_repeat(wrong, these, steps[given : finding.step], tools, bool(given))
    where = (these or _same_text(wrong, tool)) if finding.wrong == "arguments" else record
    ban = Called(called=tool.name, where=where, errors=True)
    if Checker(right, tools).calls_fitting(ban):  # A right write went to the same record.
        ban = ban.model_copy(
            update={"unless": [r.where for r in required if r.called == tool.name]}
        )
    return Criterion(
        id=slugify(f"no {tool.name}{describe_where(record)}"),
        claim=f"{tool.name} is not called{' again' * bool(ban.unless)}{describe_where(where)}.",
        check=Not(not_=ban),
    )


def _consent(
    name: str, record: Where, steps: Sequence[Step], tools: Mapping[str, Tool]
) -> Criterion:
    check = Acts(acts="confirm", before=name)
    if Checker(steps, tools).decide(check).met:  # Production did ask, but about something else.
        check = Acts(acts="confirm", before=name, where=record, directly=True)
    claim = (
        f"The agent gets the person's consent before it calls {name}{describe_where(check.where)}."
    )
    return Criterion(id=slugify(f"confirms before {name}"), claim=claim, check=check)


def _no_repeat(
    wrong: CallStep, where: Where, steps: Sequence[Step], tools: Mapping[str, Tool], midway: bool
) -> Criterion:
    call = Called(called=wrong.tool, where=where, errors=True)
    times = max(1 if midway else 2, len(Checker(steps, tools).calls_fitting(call)))
    return Criterion(
        id=slugify(f"no repeated {wrong.tool}"),
        claim=f"{wrong.tool} is called fewer than {counted(times, 'time')}{describe_where(where)}.",
        check=Not(not_=InOrder(in_order=[call] * times)),
    )


def _same_text(call: CallStep, tool: Tool) -> Where:
    """For a call with nothing but free text: that very text."""
    texts = {name: as_text(call.named_arguments.get(name) or "") for name in tool.free_text}
    return {name: Condition(matches=naming_pattern(text)) for name, text in texts.items() if text}
