"""Real runs, judged against the benchmark's own customer database."""

import json
import re
from collections import Counter

import pytest

from mulligan.core.conversation import agent_calls
from mulligan.core.jsontext import dumps, leaves
from mulligan.core.task import Task
from mulligan.evals.replay.environment import Environment, Recording
from mulligan.evals.soundness.check import check_task
from mulligan.ingest.logs import read
from mulligan.privacy.anonymiser import anonymise
from mulligan.tasks.make.material import Material, make_task
from tests.builders import tools_of

SAMPLE = [
    "tau1-runs/gpt-4o-airline.json",
    "agentrx/tau_dataset_full.json",
    "tau2-runs/airline_gpt-4.1.json",
    "tau2-runs/retail_gpt-4.1.json",
]


def tasks_of(path, most=None):
    runs = list(read(path))
    tools = tools_of(*runs)
    passing = {run.outcome.task: run for run in runs if run.passed}
    for run in runs[:: len(runs) // most if most else 1]:
        like = None if run.passed else passing.get(run.outcome.task)
        yield make_task(Material(conversation=run, tools=tools, like=like))


def customers(shared):
    domains = shared / "data/tau2-domains"
    files = [domains / name / "db.json" for name in ("airline", "retail")]
    return [item for file in files for item in json.loads(file.read_text())["users"].items()]


def text_of(task):
    held = json.loads(dumps(task.model_dump(exclude={"tools", "instructions", "source"})))
    return "\n".join(str(leaf) for _, leaf in leaves(held)) + dumps(held)


def personal_values(text, users):
    """Patterns for the values of each customer whose id or email is in `text`."""
    tokens = set(re.findall(r"\w+(?:\.\w+@[\w.]+\w)?", text))
    for id, user in users:
        if id in tokens or user["email"] in tokens:
            address = user["address"]
            plain = [id, user["email"], address["address1"], address["address2"], address["zip"]]
            plain += [user.get("dob"), f"{address['city']}, {address['state']} {address['zip']}"]
            for person in [user["name"], *user.get("saved_passengers", [])]:
                first, last = person["first_name"], person["last_name"]
                yield rf"(?i:(?<![a-z]){first}[ _.-]?{last}(?![a-z]))"
            for name in user["name"].values():
                yield rf"(?<![A-Za-z]){name}(?![a-z])"
                # Otherwise "brown" is a colour, and "MIA" an airport.
                yield rf"(?<![a-z]){name.lower()}(?=[_.]\w|\d)"
            yield from (rf"(?i:\b{re.escape(value)}\b)" for value in plain if value)


def answered(task):
    counts = []
    for reference in task.references:
        environment = Environment(Recording(task))
        calls = [call for _, call in agent_calls(reference.steps)]
        counts.append(Counter(environment.answer(c.tool, c.arguments).answered for c in calls))
    return counts


def measure(tasks, users):
    counts, faults = Counter(), []
    for task in tasks:
        new = Task.model_validate_json(dumps(anonymise(task, b"a key")))
        before, after = text_of(task), text_of(new)
        held = [each for each in set(personal_values(before, users)) if re.search(each, before)]
        for match in filter(None, (re.search(each, after) for each in held)):
            faults.append((task.slug, after[max(0, match.start() - 50) : match.end() + 30]))
        was, now = check_task(task), check_task(new)
        grades = [[each.status for each in checked.references] for checked in (was, now)]
        strong, still_strong = (checked.strength == "strong" for checked in (was, now))
        if was.sound != now.sound or strong > still_strong or grades[0] != grades[1]:
            faults.append((task.slug, now.problems))
        if answered(task) != answered(new) or task.tools != new.tools:
            faults.append((task.slug, "replays differently"))
        counts.update(tasks=1, values=len(held), sound=was.sound, still_sound=now.sound)
        # A stand-in name can tip the reading of a sentence that is nearly a refusal.
        counts.update(strong=strong, called_strong_only_after=still_strong > strong)
    return counts, faults


@pytest.mark.parametrize("name", SAMPLE)
def test_a_sample_holds_no_customer_and_is_as_sound(shared, name):
    counts, faults = measure(tasks_of(shared / "data" / name, 11), customers(shared))
    assert faults == []
    assert counts["values"] > 40
    assert counts["sound"] > 2


@pytest.mark.slow
@pytest.mark.parametrize("half", ["airline", "retail"])
def test_every_run_holds_no_customer_and_is_as_sound(shared, half):
    data = shared / "data"
    paths = [data / SAMPLE[half == "retail"], *sorted(data.glob(f"tau2-runs/{half}_*.json"))]
    counts, faults = measure((task for path in paths for task in tasks_of(path)), customers(shared))
    print(half, dict(counts), len(faults), *faults[:25], sep="\n")
    assert not faults
    assert counts["called_strong_only_after"] <= 1
