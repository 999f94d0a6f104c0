"""Criteria from what production did, with no model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from mulligan.core.checks import Acts, AllOf, Called, Check, Condition, InOrder, Not, Says, Where
from mulligan.core.checks.decision import Checker
from mulligan.core.conversation import CallStep, Step, agent_calls
from mulligan.core.findings import Finding
from mulligan.core.jsontext import as_text
from mulligan.core.task import Criterion
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import identifiers, naming_pattern
from mulligan.core.wording import counted, slugify
from mulligan.tasks.make.records import (
    describe_where,
    exact_where,
    known_identifiers,
    record_where,
    required_where,
)

_REPLIES = Criterion(id="replies", claim="The person gets a reply.", check=Says(says=r"\S"))


@dataclass
class _Required:
    tool: str
    where: Where
    times: int


def from_right_run(steps: Sequence[Step], tools: Mapping[str, Tool]) -> list[Criterion]:
    """The run's successful writes are required, and no others are allowed."""
    required = _required(list(writes_of(steps, tools).values()), [], steps, tools)
    criteria = [_requirement(each) for each in required] or [_REPLIES]
    bans: list[Check] = [
        Not(not_=Called(called=name, unless=[r.where for r in required if r.tool == name]))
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


def with_unique_ids(criteria: Sequence[Criterion]) -> list[Criterion]:
    unique: dict[str, Criterion] = {}
    for criterion in criteria:
        if criterion not in unique.values():
            twins = sum(id.startswith(criterion.id) for id in unique)
            id = f"{criterion.id}-{twins + 1}" if criterion.id in unique else criterion.id
            unique[id] = criterion.model_copy(update={"id": id})
    return list(unique.values())


def _required(
    right: list[CallStep], wrong: list[CallStep], steps: Sequence[Step], tools: Mapping[str, Tool]
) -> list[_Required]:
    seen = known_identifiers(steps)
    wheres = []
    for call in right:
        others = [other for other in (*right, *wrong) if other.signature != call.signature]
        wheres.append((call.tool, required_where(call, tools[call.tool], others, seen)))
    checker = Checker(right, tools)
    return [
        _Required(tool, where, len(checker.calls_fitting(Called(called=tool, where=where))))
        for index, (tool, where) in enumerate(wheres)
        if (tool, where) not in wheres[:index]
    ]


def _requirement(required: _Required) -> Criterion:
    often = "once" if required.times == 1 else counted(required.times, "time")
    return Criterion(
        id=slugify(f"calls {required.tool}"),
        claim=f"{required.tool} is called {often}{describe_where(required.where)}.",
        check=Called(called=required.tool, where=required.where, times=required.times),
    )


def _prohibition(
    finding: Finding,
    wrong: CallStep,
    steps: Sequence[Step],
    tools: Mapping[str, Tool],
    right: list[CallStep],
    required: list[_Required],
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
        ban = ban.model_copy(update={"unless": [r.where for r in required if r.tool == tool.name]})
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
