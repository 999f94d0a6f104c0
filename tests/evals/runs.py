"""Runs written as strings: a letter a trial, for pass, fail or error. A capital is a rerun."""

from datetime import UTC, datetime

from mulligan.core.jsontext import dumps
from mulligan.core.run import Plan, Run, TaskStamp
from mulligan.core.trial import Trial
from mulligan.evals.run.folder import RunFolder
from mulligan.files import write_text

STATUSES = {"p": "pass", "f": "fail", "e": "error"}


def trial(task, letter, number=1, agent="new", **fields):
    return Trial(
        task=task,
        agent=agent,
        trial=number,
        status=STATUSES[letter.lower()],
        reward={"p": 1, "f": 0.5, "e": None}[letter.lower()],
        rerun=letter.isupper(),
        **fields,
    )


def run_of_agents(agents, *, changed=(), **plan):
    results = [letters for tasks in agents.values() for letters in tasks.values()]
    slugs = next(iter(agents.values()))
    usual = {
        "started": datetime(2026, 1, 1, tzinfo=UTC),
        "benchmark": "benchmark.json",
        "tasks": [TaskStamp(slug=slug, hash="b" if slug in changed else "a") for slug in slugs],
        "agents": dict.fromkeys(agents, "a"),
        "trials": max(sum(map(str.islower, letters)) for letters in results),
        "max_steps": 50,
        "max_seconds": 60,
    }
    trials = [
        trial(slug, letter, number, agent)
        for agent, tasks in agents.items()
        for slug, letters in tasks.items()
        for number, letter in enumerate(letters, 1)
    ]
    return Run(Plan(**usual | plan), trials)


def run_of(tasks, agent="new", **options):
    return run_of_agents({agent: tasks}, **options)


def many(count, letters, prefix="t"):
    return {f"{prefix}{number}": letters for number in range(count)}


def saved(run, path):
    write_text(path / "run.json", dumps(run.plan))
    for each in run.trials:
        RunFolder(path).save(each)
    return path
