"""The shared cases about what arguments mean, through the command line."""

import json
import shutil
from pathlib import Path

import pytest

from tests.evals.players import JUDGE


@pytest.fixture
def case(shared):
    return lambda name: shutil.copytree(shared / "cases" / name, ".", dirs_exist_ok=True)


def statuses(cli, *arguments):
    trials = cli("evals", "run", *arguments, "--trials", 1, "--json", code=None).json["trials"]
    return {trial["task"]: trial["status"] for trial in trials}


def test_a_forbidden_write_fails_however_its_record_is_spelt(cli, case):
    case("forbidden-write-respelled")
    Path("agent.py").rename("respeller.py")
    found = statuses(cli, "benchmark.json", "--agent", "respeller:answer")
    assert found == {"on-time": "fail", "late": "pass"}


@pytest.mark.parametrize(
    ("name", "made"),
    [("number-forms", []), ("list-order", ["ret", "exc"]), ("per-call-token", ["idem"])],
)
def test_each_play_gets_its_right_result(cli, case, name, made):
    case(name)
    if made:
        cli("import", "logs.jsonl")
        cli("tasks", "make", *made)
        cli("evals", "export", "benchmark.json")
    benchmark = json.loads(Path("benchmark.json").read_text())
    tasks = {t.get("source", {}).get("conversation", t["slug"]): t for t in benchmark["tasks"]}
    plays = json.loads(Path("plays.json").read_text())
    played = [tasks[p["of"]] | {"slug": p["name"], "instructions": p["name"]} for p in plays]
    Path("played.json").write_text(json.dumps(benchmark | {"tasks": played}))
    module = name.replace("-", "_")
    Path("agent.py").rename(f"{module}.py")
    found = statuses(cli, "played.json", "--agent", f"{module}:answer")
    assert found == {p["name"]: "pass" if p["right"] == "pass" else "fail" for p in plays}


def test_a_verdict_that_the_judge_only_quotes_is_not_its_own(cli, case, models):
    case("judge-two-verdicts")
    replies = json.loads(Path("replies.json").read_text())
    Path("agent.py").rename("vague.py")
    models(
        lambda request: next((r["content"] for k, r in replies.items() if k in str(request)), "")
    )
    found = statuses(cli, "benchmark.json", "--agent", "vague:answer", "--judge", JUDGE)
    assert found == dict.fromkeys(replies, "error") | {
        "case-plain": "fail",
        "case-draft-in-think": "fail",
    }


def test_what_varies_can_be_set_and_is_listed(cli, case):
    case("per-call-token")
    cli("import", "logs.jsonl")
    assert "not compared: idempotency_key" in cli("tools", "list").out
    assert cli("tools", "set", "get_order", "--per-call", "", "--json").json["per_call"] == []
    assert "no argument" in cli("tools", "set", "get_order", "--unordered", "x", code=None).err
