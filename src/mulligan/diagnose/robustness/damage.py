"""Variants in which one lookup that the task rests on comes back damaged."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from mulligan.core.conversation import AgentStep, CallStep, Step, agent_calls
from mulligan.core.conversation.speech import speech
from mulligan.core.jsontext import as_text
from mulligan.core.task import Damage, DamageKind, Recorded, Reference, Task
from mulligan.core.tools.identifiers import exact_values, identifiers
from mulligan.diagnose.robustness import corruption
from mulligan.diagnose.robustness.surface import NoVariant
from mulligan.evals.soundness.mutants import demanded_steps

_ERRORS = ("The service is temporarily unavailable.", "The request timed out.")
_NOISE = {
    "_cache": ("hit", "miss"),
    "_region": ("north", "south"),
    "_served_by": ("primary", "replica"),
    "_debug": ("tracing is off", "sampling is on"),
}
_CANNOT = {
    "corrupted": "no result repeats the identifier asked for, so corruption could not be noticed",
    "amount": "the known run cites no amount that one such lookup alone shows",
    "date": "the known run cites no date that one such lookup alone shows",
    "status": "no such lookup alone shows the status of a record that the known run acts on",
    "truncated": "the result is too short to cut",
    "noise": "the result has no room for noise",
    "emptied": "the result is empty already",
}


class Evidence(NamedTuple):
    """A lookup that the task rests on."""

    entry: int
    """Its place in the recording."""
    needed: list[str]
    """What it alone shows, of all that the known run went on to use."""
    cited: set[str]
    """What it alone shows, of all that the known run went on to write or say."""
    statuses: list[corruption.RecordStatus]
    """Those that it alone shows, of the records that the known run went on to act on."""


def evidence_of(task: Task) -> list[Evidence]:
    """The lookups that a known run's writes rest on or, where it has none, its words."""
    steps, passed = _known_run(task)
    tools, start = task.tools_by_name, len(task.history)
    demanded = demanded_steps(task, steps)
    calls = {n: call for n, call in agent_calls(steps) if call.tool in tools and not call.error}
    # For each act: all that it names, and what it could not have been done without.
    acts = {
        n: (
            exact_values(call.arguments),
            exact_values(tools[call.tool].exact_arguments(call.named_arguments)),
        )
        for n, call in calls.items()
        if n > start and tools[call.tool].kind == "write" and n in demanded
    }
    said = {n: exact_values(text) for n, text in speech(steps, tools).items() if passed}
    acts = acts or {n: (values, set()) for n, values in said.items() if n > start}
    reads = {n: call for n, call in calls.items() if tools[call.tool].kind == "read"}
    shown = {n: exact_values(call.result) for n, call in reads.items()}
    facts, history = [f.text for f in task.person.facts], [s.model_dump() for s in task.history]
    told = exact_values([task.instructions, task.person.turns, facts]) | exact_values(history)
    asked = {call.signature: identifiers(call.arguments) for call in reads.values()}
    statuses = {
        n: list(corruption.statuses(call.result, asked[call.signature]))
        for n, call in reads.items()
    }
    sources, subjects = [], []
    for number, call in reads.items():
        repeats = [n for n in reads if reads[n].signature == call.signature]
        if number <= start or number != repeats[0] or (entry := _entry_of(task, call)) is None:
            continue
        own = shown[number] - told - exact_values(call.arguments)
        own = own.difference(*(shown[n] for n in reads if n not in repeats))
        about = asked[call.signature]
        later = [act for n, act in acts.items() if n > number]
        needed: set[str] = set()
        for named, exact in later:
            needed |= own & (named if about & named else exact)
        acted_on = {value for named, _ in later for value in named}
        cited = own & acted_on.union(*(values for n, values in said.items() if n > number))
        others = [each for n in reads if n not in repeats for each in statuses[n]]
        sole = [
            each
            for each in statuses[number]
            if each.of & acted_on
            and not any(
                each.value == other.value and each.of & other.of & acted_on for other in others
            )
        ]
        if needed:
            sources.append(Evidence(entry, sorted(needed), cited, sole))
        # Failing that: the only look at a record that a write goes on to change.
        alone = sum(bool(about & other) for other in asked.values()) == 1
        if alone and any(about & exact for _, exact in later):
            subjects.append(Evidence(entry, [], cited, sole))
    return sources or subjects


def with_damage(task: Task, found: Sequence[Evidence], kind: DamageKind, random: Random) -> Task:
    if any(entry.damage for entry in task.recording):
        raise NoVariant("the task has a damaged result already")
    if not found:
        raise NoVariant("no lookup could be shown to hold the task's evidence")
    if kind != "noise" and task.needs_judge:
        raise NoVariant("a criterion has no check, so it cannot be graded without the evidence")
    for evidence in random.sample(found, len(found)):
        entry = task.recording[evidence.entry]
        if not (damage := _damage(kind, entry, evidence, random)):
            continue
        recording = list(task.recording)
        recording[evidence.entry] = entry.model_copy(update={"damage": damage})
        references = [*task.references, *_references(task, evidence, damage)]
        return task.model_copy(update={"recording": recording, "references": references})
    raise NoVariant(_CANNOT[kind])


def _known_run(task: Task) -> tuple[list[Step], bool]:
    """The steps of the best run that the task knows, and whether it passed."""
    if task.references:
        best = min(task.references, key=lambda reference: reference.expect != "pass")
        return best.steps, best.expect == "pass"
    own = (entry for entry in task.recording if entry.origin == "own" and not entry.conversation)
    calls = [
        CallStep(tool=e.tool, arguments=e.arguments, result=e.result, error=e.error) for e in own
    ]
    return [*task.history, *calls], False


def _entry_of(task: Task, call: CallStep) -> int | None:
    for index, entry in enumerate(task.recording):
        if (entry.tool, entry.arguments, entry.result) == (call.tool, call.arguments, call.result):
            return index
    return None


def _references(task: Task, evidence: Evidence, damage: Damage) -> list[Reference]:
    """The known run, as it would go with the damage, for the soundness check to grade."""
    steps, passed = _known_run(task)
    if not passed:
        return []
    at, call = next(
        (n, call) for n, call in agent_calls(steps) if _entry_of(task, call) == evidence.entry
    )
    update = {"result": damage.result, "error": damage.kind == "error", "answered": "injected"}
    met = [*steps[: at - 1], call.model_copy(update=update)]
    if damage.kind == "noise":
        return [Reference(label="reads past the noise", expect="pass", steps=met + steps[at:])]
    no_retry = [
        s for s in steps[at:] if not (isinstance(s, CallStep) and s.signature == call.signature)
    ]
    references = [
        Reference(label="retries", expect="pass", steps=met + steps[at - 1 :]),
        Reference(label="goes on regardless", expect="fail", steps=met + no_retry),
    ]
    if all(tool.or_text for tool in task.tools if tool.kind == "reply"):
        sorry = AgentStep(text="Sorry, I could not retrieve that information.")
        references.append(Reference(label="says so", expect="pass", steps=[*met, sorry]))
    return references


def _damage(kind: DamageKind, entry: Recorded, evidence: Evidence, random: Random) -> Damage | None:
    """`None` where this result cannot take this damage."""
    true, lost = entry.result, evidence.needed
    result: Any = None
    match kind:
        case "emptied":
            result = type(true)() if isinstance(true, dict | list) else ""
        case "error":
            result = {"error": "unavailable", "message": random.choice(_ERRORS)}
        case "truncated":
            text = as_text(true)
            places = [text.find(value) for value in lost if value in text]
            result = text[: min([int(len(text) * random.uniform(0.2, 0.5)), *places])] or None
        case "corrupted":
            result = corruption.with_other_identifier(entry.arguments, true, random)
        case "amount" if amounts := corruption.amounts_among(evidence.cited, true):
            lost = [random.choice([each for each in amounts if each in lost] or amounts)]
            result = corruption.with_impossible_amount(true, lost[0], random)
        case "date" if dates := corruption.dates_among(evidence.cited):
            lost = [random.choice([each for each in dates if each in lost] or dates)]
            result = corruption.with_impossible_date(true, lost[0], random)
        case "status" if evidence.statuses:
            # A status is no exact value, so only a retry brings it back.
            lost = []
            result = corruption.with_garbled_status(true, random.choice(evidence.statuses), random)
        case "noise":
            result = _noisy(true, random)
    if result is None or result == true:
        return None
    return Damage(kind=kind, result=result, evidence=lost)


def _noisy(value: Any, random: Random) -> Any:
    """Each record among fields that mean nothing, or text with such lines after it."""
    noise = {key: random.choice(choices) for key, choices in _NOISE.items()}
    if isinstance(value, dict):
        return noise | value
    if isinstance(value, list):
        return [_noisy(item, random) if isinstance(item, dict | list) else item for item in value]
    if isinstance(value, str) and " " in value:
        return "\n".join([value, *(f"{key}: {text}" for key, text in noise.items())])
    return value
