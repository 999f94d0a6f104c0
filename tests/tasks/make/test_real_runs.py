import json
from collections import defaultdict
from pathlib import Path

import pytest

from mulligan.evals.benchmark.file import load_benchmark, save_benchmark


@pytest.mark.parametrize("schemas", [[], ["--tools", "tau1-runs/airline_tools.json"]])
@pytest.mark.slow
def test_a_failing_trial_made_like_a_passing_one(cli, shared, schemas):
    options = [*schemas[:1], *(shared / "data" / name for name in schemas[1:])]
    cli("import", shared / "data/tau1-runs/gpt-4o-airline.json", *options)
    cli("conversations", "export", "all.jsonl")
    first = defaultdict(dict)
    for line in Path("all.jsonl").read_text().splitlines():
        row = json.loads(line)
        first[row["outcome"]["task"]].setdefault(row["outcome"]["reward"], (row["id"], line))
    pairs = {f"t{task}": trials for task, trials in first.items() if len(trials) == 2}
    assert len(pairs) == 26
    codes = [
        cli("tasks", "make", runs[0][0], "--like", runs[1][0], "--slug", slug, code=None).code
        for slug, runs in pairs.items()
    ]
    assert sorted(codes) == [0] * 25 + [1]
    cli("evals", "export", "all.json")

    checked = cli("evals", "check", "all.json", "--json").json["tasks"]
    assert [task["sound"] for task in checked] == [True] * 25, "the unsound one is not exported"
    assert all(task["sound"] != bool(task["problems"]) for task in checked)
    tasks = {task.slug: task for task in load_benchmark(Path("all.json"))}
    for slug in (task["task"] for task in checked if task["sound"]):
        save_benchmark(Path("one.json"), [tasks[slug]])
        Path("two.jsonl").write_text("\n".join(line for _, line in pairs[slug].values()))
        agents = [f"--agent=recorded:two.jsonl#{pairs[slug][reward][0]}" for reward in (0, 1)]
        trials = cli("evals", "run", "one.json", *agents, "--json", code=1).json["trials"]
        assert [trial["status"] for trial in trials] == ["fail", "pass"], slug
