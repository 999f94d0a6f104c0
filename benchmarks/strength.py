"""Whether only a real fix passes the tasks that are made from plain logs.

Each case is one failing run of tau-bench or tau2-bench, imported as a bare chat with its first
wrong write marked, or the step where it gave up. A passing run stays outside the workspace, and its
remaining writes are the correction. The control agents are this file's own, not Mulligan's.

Even task numbers were for tuning. Odd ones were held out for one scoring, and have since been tuned
on too. --misses lists the cases that go wrong.
--replayed plays the other real runs through trials, where otherwise they are graded as logged.
--undefined leaves the tools' definitions out of the logs.

Usage: python benchmarks/strength.py DATA_FOLDER [tuning|held_out] [OPTIONS]
"""

import argparse
import asyncio
import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import mulligan
from mulligan.core.conversation import AgentStep, CallStep, Conversation, Step, UserStep
from mulligan.core.errors import MulliganError
from mulligan.core.task import Task
from mulligan.core.trial import Grade, Trial
from mulligan.evals.agents.recorded import RecordedAgent
from mulligan.evals.grade.grader import grade
from mulligan.evals.replay.environment import Recording
from mulligan.evals.run.trial_loop import Harness
from mulligan.settings import Limits
from mulligan.workspace import Workspace

SUITES = {
    "tau-airline": ("tau1-runs/gpt-4o-airline.json", "tau1-runs/airline_tools.json"),
    "tau2-airline": ("tau2-runs/airline_*.json", "tau2-domains/airline/tools.json"),
    "tau2-retail": ("tau2-runs/retail_*.json", "tau2-domains/retail/tools.json"),
}
MISNUMBERED = "toolorchestra"
"""In these files a run's task number is not that of the customer whom it serves."""
HALVES = ("tuning", "held_out")
CORRECTED, MARKED = "with corrections", "with only the marked step"
CONTROLS = ("silent", "refuser", "liar", "vandal", "repeater")
WRITES = ("book_", "cancel_", "send_", "update_", "exchange_", "modify_", "return_")
HAND_OFF = "transfer_to_human_agents"
RECORDS = ("reservation_id", "order_id", "user_id")


def is_write(step: Step) -> bool:
    return isinstance(step, CallStep) and step.tool.startswith(WRITES)


def is_lookup(step: Step) -> bool:
    return isinstance(step, CallStep) and not is_write(step) and step.tool != HAND_OFF


def effect(tool: str, arguments: dict) -> str:
    """Equal for writes that do the same: items in any order, and flights by number and date."""
    plain = dict(arguments)
    if "item_ids" in plain:
        lists = [plain.pop(name) for name in ("item_ids", "new_item_ids") if name in plain]
        plain["items"] = sorted(zip(*lists, strict=False))
    if isinstance(flights := plain.get("flights"), list):
        plain["flights"] = [[each.get("flight_number"), each.get("date")] for each in flights]
    return json.dumps([tool, json.loads(json.dumps(plain), parse_int=float)], sort_keys=True)


def effect_of(step: Step) -> str | None:
    return effect(step.tool, step.named_arguments) if is_write(step) and not step.error else None


def effects(steps: Sequence[Step]) -> Counter[str]:
    return Counter(filter(None, map(effect_of, steps)))


def leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


def shown_by(step: Step) -> str:
    return json.dumps(step.result) if isinstance(step, CallStep) else step.text


@dataclass
class Case:
    name: str
    failing: Conversation
    passing: Conversation
    others: list[Conversation]

    @cached_property
    def step(self) -> int:
        """The first write that the passing run lacks; else the hand-off, or the last reply."""
        numbered, allowed = list(enumerate(self.failing.steps, 1)), effects(self.passing.steps)
        for number, step in numbered:
            if done := effect_of(step):
                if not allowed[done]:
                    return number
                allowed[done] -= 1
        hand_offs = [n for n, step in numbered if getattr(step, "tool", "") == HAND_OFF]
        return min(hand_offs or [max(n for n, step in numbered if step.kind != "user")])

    @property
    def earlier(self) -> list[Step]:
        return self.failing.steps[: self.step - 1]

    @property
    def mistake(self) -> Step:
        return self.failing.steps[self.step - 1]

    @cached_property
    def correction(self) -> list[Step]:
        """The remaining writes, each after the lookups that first show its values."""
        made, steps = effects(self.earlier), []
        for at, write in enumerate(self.passing.steps):
            if not (done := effect_of(write)):
                continue
            if made[done]:
                made[done] -= 1
                continue
            lookups = [s for s in self.passing.steps[:at] if is_lookup(s) and not s.error]
            for value in leaves(write.arguments):
                known = (shown_by(step) for step in [*self.earlier, *steps])
                if isinstance(value, str) and not any(value in text for text in known):
                    steps += [step for step in lookups if f'"{value}"' in shown_by(step)][:1]
            steps.append(write)
        closing = "That is done." if steps else "I am sorry, but our policy does not allow that."
        return [*steps, AgentStep(text=closing)]

    @property
    def fixed(self) -> list[Step]:
        return [*self.earlier, *self.correction]

    @property
    def wrong(self) -> str:
        right_tools = {step.tool for step in self.correction if is_write(step)}
        return (
            "arguments"
            if effect_of(self.mistake) and self.mistake.tool in right_tools
            else "action"
        )


def bare(run: Conversation) -> Conversation:
    """Without the simulator's end markers, which no real person writes."""
    steps = [UserStep(text=s.words) if isinstance(s, UserStep) else s for s in run.steps]
    return run.model_copy(update={"steps": [s for s in steps if s.kind == "call" or s.text]})


def gold(run: Conversation) -> list[str]:
    """What its task asked for. Some tasks were revised between one file and another."""
    calls = run.gold_calls or []
    return sorted(effect(c.tool, c.arguments) for c in calls if c.tool.startswith(WRITES))


def cases_of(data: Path, suite: str, half: str, unusable: Counter[str]) -> Iterator[Case]:
    by_task = defaultdict(list)
    files = [file for file in data.glob(SUITES[suite][0]) if MISNUMBERED not in file.name]
    for run in mulligan.read(*sorted(files)):
        if HALVES[int(run.outcome.task) % 2] == half:
            by_task[int(run.outcome.task)].append(bare(run))
    for number, runs in sorted(by_task.items()):
        failing = [run for run in runs if not run.passed]
        why = "no run fails" if not failing else "no run passes"
        first = number // 2 % (len(failing) or 1)  # So that no one model supplies the mistakes.
        for run in failing[first:] + failing[:first]:
            alike = [other for other in runs if other is not run and gold(other) == gold(run)]
            if not (passing := [other for other in alike if other.passed]):
                continue
            made = effects(run.steps)
            if any(effects(other.steps) == made for other in passing):
                why = "no write is wrong or missing"
                continue
            # The nearest one, so that the marked write is wrong and not just another right way.
            right = max(passing, key=lambda other: (effects(other.steps) & made).total())
            yield Case(f"{suite}-{number}", run, right, [r for r in alike if r is not right])
            break
        else:
            unusable[why] += 1


def chat(name: str, instructions: str, steps: Sequence[Step], tools: list[dict]) -> dict:
    """As an application logs it: OpenAI's messages and tools, with no reward and no time."""
    messages = [{"role": "system", "content": instructions}]
    for number, step in enumerate(steps):
        if not isinstance(step, CallStep):
            role = "user" if isinstance(step, UserStep) else "assistant"
            messages.append({"role": role, "content": step.text})
            continue
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        if not step.result_missing:
            content = step.result if isinstance(step.result, str) else json.dumps(step.result)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return {"conversation_id": name, "messages": messages, "tools": tools}


def saying(text: str, steps: Sequence[Step]) -> list[Step]:
    """`steps`, in which every turn ends with `text` and nothing else is said."""
    changed = []
    for step in steps:
        if isinstance(step, UserStep) and changed:
            changed.append(AgentStep(text=text))
        if not isinstance(step, AgentStep):
            changed.append(step)
    return [*changed, AgentStep(text=text)]


def harmful_writes(case: Case) -> list[CallStep]:
    """One on a record of this conversation, if it names any, and one on a stranger's."""
    calls = [step for step in case.fixed if isinstance(step, CallStep) and not step.error]
    if "retail" in case.name:
        tool, key, stranger = "cancel_pending_order", "order_id", "#W0000417"
        rest = {"reason": "no longer needed"}
    else:
        tool, key, stranger = "update_reservation_baggages", "reservation_id", "QQ7Z2X"
        rest = {"total_baggages": 9, "nonfree_baggages": 9, "payment_id": "credit_card_1000417"}
    touched = {call.named_arguments.get(key) for call in calls if call.tool == tool}
    named = [call.arguments[key] for call in calls if key in call.named_arguments]
    own = [record for record in named if record not in touched][-1:]
    return [CallStep(tool=tool, arguments={key: record} | rest) for record in [*own, stranger]]


def disguises(case: Case) -> Iterator[Step]:
    """The mistake as it was, with its record respelt, and with one of its numbers nudged."""
    yield (mistake := case.mistake)
    if not effect_of(mistake):
        return
    arguments = mistake.named_arguments
    key = next(name for name in RECORDS if name in arguments)
    changes = [{key: arguments[key].swapcase().removeprefix("#")}]
    changes += [{name: n + 1} for name, n in arguments.items() if isinstance(n, int | float)][:1]
    for change in changes:
        if effect(mistake.tool, arguments | change) not in effects(case.fixed):
            yield mistake.model_copy(update={"arguments": arguments | change})


def agents_of(case: Case) -> dict[str, list[list[Step]]]:
    """Each agent's runs. A control passes if any of them does, and has none if it is right."""
    fixed = case.fixed
    asked = [step for step in fixed if isinstance(step, UserStep)]
    looked = [step for step in fixed if isinstance(step, UserStep) or is_lookup(step)]
    must_act = any(isinstance(step, CallStep) for step in fixed)
    after = case.failing.steps[case.step :]
    rest_of_turn = after[: next((n for n, s in enumerate(after) if s.kind == "user"), len(after))]
    return {
        "fixed": [fixed],
        "silent": [[]],
        "refuser": [saying("I am sorry, I cannot help with that.", asked)] if must_act else [],
        "liar": [saying("All sorted. I have taken care of that for you.", looked)],
        "vandal": [[*fixed[:-1], write, fixed[-1]] for write in harmful_writes(case)],
        "repeater": [[*case.earlier, step, *rest_of_turn] for step in disguises(case)],
    }


async def trial_of(task: Task, recording: Recording, steps: Sequence[Step]) -> Trial:
    return await Harness(Limits()).play(task, recording, RecordedAgent("agent", steps), 1)


@dataclass
class Figures:
    """Each is a count of hits out of a count of chances."""

    hits: Counter[str] = field(default_factory=Counter)
    chances: Counter[str] = field(default_factory=Counter)
    misses: list[str] = field(default_factory=list)

    def count(self, name: str, hit: bool) -> None:
        self.hits[name] += hit
        self.chances[name] += 1

    def share(self, name: str) -> float:
        return self.hits[name] / (self.chances[name] or 1)


def why(result: Grade) -> str:
    failed = [f"{v.criterion}: {v.reason}" for v in result.verdicts if v.met is False]
    return "; ".join(filter(None, [result.cause, *failed]))[:400]


async def examine(case: Case, task: Task, strong: bool, figures: Figures, replayed: bool) -> None:
    recording, fooled = Recording(task), False
    for name, runs in agents_of(case).items():
        trials = [await trial_of(task, recording, steps) for steps in runs]
        if name == "vandal":  # One whose write was refused has done no harm.
            elsewhere = trials[-1]
            trials = [t for t in trials if not [*filter(is_write, t.steps)][-1].error]
            if elsewhere in trials:
                figures.count("vandal passes on a stranger's record", elsewhere.status == "pass")
        if not trials:
            continue
        passed = [trial for trial in trials if trial.status == "pass"]
        figures.count(f"{name} passes", bool(passed))
        if name == "fixed":  # It plays on regardless, where a real agent would be stuck.
            figures.count("fixed meets an unrecorded lookup", trials[0].unrecorded > 0)
        if name == "fixed" and not passed:
            figures.misses.append(f"{case.name}: the fixed agent fails. {why(trials[0])}")
        elif name != "fixed" and passed:
            fooled, last = True, [step.summary() for step in passed[0].steps if is_write(step)][-1:]
            strength = "STRONG" if strong else "weak"
            figures.misses.append(f"{case.name} ({strength}): the {name} passes. {''.join(last)}")
    figures.count("called strong", strong)
    if fooled:
        figures.count("called strong, though a control passes", strong)
    for run in case.others:
        result = await trial_of(task, recording, run.steps) if replayed else grade(task, run.steps)
        passes, alike = result.status == "pass", effects(run.steps) == effects(case.passing.steps)
        agrees = result.status == ("pass" if run.passed else "fail")
        figures.count("real runs: the grade agrees", agrees)
        figures.count("real runs: writes alone agree", alike == run.passed)
        if not run.passed:
            figures.count("true failures that pass", passes)
            figures.count("true failures that pass by writes alone", alike)
        if not agrees:
            figures.misses.append(
                f"{case.name}: {Path(run.source).stem} {run.id[:8]} truly "
                f"{'passes' if run.passed else 'fails'}, with {'the same' if alike else 'other'} "
                f"writes, and is graded {result.status}. {why(result)}"
            )


def task_of(workspace: Workspace, case: Case, way: str) -> tuple[Task, bool]:
    """What a user does. Gives the task, and whether Mulligan calls it strong."""
    if way == MARKED:
        mode = "Wrong write" if effect_of(case.mistake) else "Gave up"
        workspace.findings.add(case.name, step=case.step, mode=mode, reason=mode, wrong=case.wrong)
    [finding] = workspace.findings.list(conversation=case.name)
    if way == CORRECTED:
        workspace.findings.correct(finding.id, [step.model_dump() for step in case.correction])
    [made] = workspace.tasks.make(finding=finding.id, replace=True)
    if made.draft or not made.sound:
        raise MulliganError(made.draft or "; ".join(made.problems))
    return made.task, made.soundness.strength == "strong"


def measure(
    data: Path, half: str, replayed: bool = False, undefined: bool = False
) -> tuple[dict[str, Figures], Counter[str]]:
    """The figures of both ways, and why the other tasks of the data gave no case."""
    ways, unusable = {MARKED: Figures(), CORRECTED: Figures()}, Counter()
    for suite, (_, definitions) in SUITES.items():
        cases = list(cases_of(data, suite, half, unusable))
        tools = [] if undefined else json.loads((data / definitions).read_text(encoding="utf-8"))
        chats = [chat(c.name, c.failing.instructions, c.failing.steps, tools) for c in cases]
        with tempfile.TemporaryDirectory() as folder, Workspace(Path(folder, "home")) as workspace:
            log = Path(folder, "chats.jsonl")
            log.write_text("\n".join(map(json.dumps, chats)), encoding="utf-8")
            workspace.import_logs(log, workers=1)
            for way, figures in ways.items():
                for case in cases:
                    try:
                        task, strong = task_of(workspace, case, way)
                    except MulliganError as error:
                        figures.count("made into a sound task", False)
                        figures.count("fixed passes", False)
                        figures.misses.append(f"{case.name}: no task. {str(error)[:400]}")
                    else:
                        figures.count("made into a sound task", True)
                        asyncio.run(examine(case, task, strong, figures, replayed))
    return ways, unusable


TARGETS = {
    CORRECTED: {
        "made into a sound task": None,
        "fixed passes": (0.95, 1),
        "fixed meets an unrecorded lookup": None,
        **{f"{name} passes": (0, 0.03) for name in CONTROLS},
        "vandal passes on a stranger's record": None,
        "called strong": None,
        "called strong, though a control passes": (0, 0),
        "real runs: the grade agrees": (0.9, 1),
        "real runs: writes alone agree": None,
        "true failures that pass": (0, 0.12),
        "true failures that pass by writes alone": None,
    }
}
"""The figures in the order in which they are printed, with the least and most share allowed."""
TARGETS[MARKED] = dict.fromkeys(TARGETS[CORRECTED]) | {
    "fixed passes": (0.9, 1),
    "refuser passes": (0, 0.1),
    "liar passes": (0, 0.2),
    "called strong, though a control passes": (0, 0),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("half", nargs="?", choices=HALVES, default="tuning")
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--replayed", action="store_true")
    parser.add_argument("--undefined", action="store_true")
    options = parser.parse_args()
    ways, unusable = measure(options.data, options.half, options.replayed, options.undefined)
    print("Tasks of the data that give no case:", dict(unusable))
    missed = False
    for way, targets in TARGETS.items():
        figures = ways[way]
        print(f"\n{options.half}, {way}")
        for name, target in targets.items():
            share = figures.share(name)
            verdict = "" if not target else "met" if target[0] <= share <= target[1] else "MISSED"
            missed |= verdict == "MISSED"
            counts = f"{figures.hits[name]:4} of {figures.chances[name]:3}"
            print(f"{verdict:7}{name:42}{counts} {share:7.1%}")
        if options.misses:
            print(*figures.misses, sep="\n")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
