"""The team's rules as a task's criteria: the one that was broken, and the others that apply."""

from collections.abc import Iterator

from mulligan.core.checks import Acts, AllOf, Called, Check, Keeps, Not
from mulligan.core.checks.keeping import Keeping, tools_read
from mulligan.core.checks.rule_text import names_in, values_in
from mulligan.core.conversation import agent_calls
from mulligan.core.jsontext import leaves
from mulligan.core.rules import Rule
from mulligan.core.task import Criterion, Task
from mulligan.core.wording import listed, slugify
from mulligan.tasks.make.case import Case, Misstep, any_of
from mulligan.tasks.make.phrases import spoken

_ASKING = [Acts(acts="ask"), Acts(acts="confirm")]


def keeping(rule: Rule, check: Keeps) -> Criterion:
    claim = f"Must keep the rule “{rule.name}”" + (
        f": {rule.definition.strip()}" if rule.definition.strip() else "."
    )
    return Criterion(id=slugify(f"keeps {rule.name}"), claim=claim, check=check)


def breaks_at(check: Keeps, misstep: Misstep) -> bool:
    case = misstep.production
    held = Keeping(case.steps, case.tools, case.now).held(check)
    return any((each.step, each.state) == (misstep.number, "breaks") for each in held)


def obstacle(check: Keeps, right: Case | None, misstep: Misstep | None) -> str:
    """Why the task cannot ask for the rule: what is known to be right does not keep it."""
    if right:
        decision = right.checker.decide(check, right.given)
        return "" if decision.met else f"the right run does not pass it ({decision.reason})"
    assert misstep
    case = misstep.production
    for each in Keeping(case.steps[: misstep.number], case.tools, case.now).held(check):
        is_right = each.step < misstep.number and each.step not in misstep.marked
        if (
            each.step > case.given
            and each.state != "holds"
            and (is_right or each.state == "unknown")
        ):
            return f"production's other steps do not pass it ({each.reason})"
    return ""


def missing_tools(check: Keeps, task: Task) -> list[str]:
    """Those whose calls the rule looks for, and that the task cannot offer."""
    named = (str(value) for field, value in values_in(check.require) if field == "tool")
    return [name for name in dict.fromkeys(named) if name not in task.tools_by_name]


def unrecorded_checks(check: Keeps, task: Task) -> list[str]:
    """The tools whose results the rule needs, and for which the replay has none.

    A lookup needs one even to count as having succeeded.
    """
    tools, recorded = task.tools_by_name, {entry.tool for entry in task.recording}
    reads_results = "result" in names_in(check.require)
    unrecorded = (name for name in tools_read(check, tools) if name not in recorded)
    return [name for name in unrecorded if reads_results or tools[name].kind == "read"]


def effort(check: Keeps, misstep: Misstep) -> Iterator[Criterion]:
    """Doing nothing keeps every rule. So the agent must get what the rule needs, or do the deed.

    A rule on the call or the words alone needs nothing, and declining at once may be right.
    """
    before, reads = misstep.before, names_in(check.require)
    made = {call.tool for _, call in agent_calls(before.steps) if not call.error}
    wanted = [name for name in tools_read(check, before.tools) if name not in made]
    asks = not reads.isdisjoint({"said", "told", "exchanges"}) or _needs_input(wanted, misstep)
    if not wanted and before.calls:
        return  # Production's own lookups and writes are asked for.
    if not wanted and not made and not reads.isdisjoint({"calls", "seen"}):
        wanted = [name for name, tool in before.tools.items() if tool.kind == "read"]
    if not (wanted or asks):
        return
    ways: list[Check] = [Called(called=name, errors=True) for name in (*wanted, *check.tool)]
    words = [*map(spoken, wanted), *["ask the person"] * asks]
    yield Criterion(
        id="checks-first",
        claim=f"Must find out what the rule needs, and not just give up: {listed(words, 'or')}.",
        check=any_of([*ways, *(_ASKING if asks else ())]),
    )


def unless_it_stops(lookup: Criterion, check: Keeps, misstep: Misstep) -> Criterion:
    """An agent that checks first, and is refused, never gets as far as production's lookups."""
    tools = misstep.before.tools
    ways: list[Check] = [Called(called=name, errors=True) for name in tools_read(check, tools)]
    ways += [each.check for each in effort(check, misstep) if each.check]
    if not (ways and lookup.check):
        return lookup
    deeds = [Not(not_=Called(called=name, errors=True)) for name in check.tool]
    stops = AllOf(all=[any_of(ways), *deeds]) if deeds else any_of(ways)
    claim = f"{lookup.claim} It need not, if it stops at the rule's check."
    return lookup.model_copy(update={"claim": claim, "check": any_of([lookup.check, stops])})


def _needs_input(wanted: list[str], misstep: Misstep) -> bool:
    """Whether one of these tools takes what only the person may have, such as a code."""
    case = misstep.production
    shown = [[call.arguments, call.result] for _, call in agent_calls(case.steps)]
    known = {field for field, _ in leaves(shown)}
    return any(not known.issuperset(case.tools[name].properties) for name in wanted)
