"""What a release wrote still opens. The folders, from write_release.py, never change."""

import html
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mulligan.evals.benchmark.file import load_benchmark, save_benchmark
from mulligan.evals.replay.environment import Environment, Recording
from mulligan.evals.run.folder import RunFolder
from mulligan.store.tables import metadata
from tests.promises.stored import RELEASES, STORE, unpack, unzipped
from tests.promises.write_release import BENCHMARK, FOLDER, MODE, OLD_NAME

REWORDED = {
    "The reference has": "The labels have",
    "not picked at random, so precision and calibration may differ on the whole corpus": (
        "picked, not drawn at random. Failures are commoner among picks, so precision and F1 are "
        "likely to be lower on the whole corpus, and calibration may differ"
    ),
}


@pytest.fixture(
    autouse=True,
    params=[
        *(pytest.param(folder, id=folder.name) for folder in RELEASES),
        pytest.param(None, id="next", marks=pytest.mark.slow),
    ],
)
def release(request, empty_folder, monkeypatch):
    Path(FOLDER.name).mkdir()  # A run is named with the folder that it is in.
    monkeypatch.chdir(FOLDER.name)
    unpack(request.param or request.getfixturevalue("next_release"))


def without_new_fields(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_fields(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_fields, now, then))
    # The last digits of a statistic differ between machines.
    return then if isinstance(then, float) and now == pytest.approx(then, rel=1e-9) else now


def rows(tables):
    with closing(sqlite3.connect(STORE)) as store:
        store.row_factory = sqlite3.Row
        return {name: list(map(dict, store.execute(f"SELECT * FROM {name}"))) for name in tables}


def test_upgrading_keeps_every_row(cli):
    tables = [row["name"] for row in rows(["sqlite_master"])["sqlite_master"]]
    before = rows(set(tables) & set(metadata.tables))
    assert before
    assert all(before.values())
    cli("conversations", "list")
    assert without_new_fields(rows(before), before) == before


@pytest.mark.slow
def test_commands_print_what_the_release_printed(cli):
    def as_said_now(fields):
        """Those releases kept a mode's old name in tasks and runs, and called labels otherwise."""
        if fields.get("failure_mode") == OLD_NAME:
            fields["failure_mode"] = MODE
        if (
            "over_baseline" in fields
            and (mean := fields["mean"])
            and mean.get("low", 0) == mean.get("high")
        ):
            fields["mean"] = {"value": mean["value"]}  # Their excess turns could have no width.
        if "warnings" in fields:
            for was, is_now in REWORDED.items():
                fields["warnings"] = [each.replace(was, is_now) for each in fields["warnings"]]
        return {MODE if key == OLD_NAME else key: value for key, value in fields.items()}

    for reading in json.loads(unzipped("printed.json.gz"), object_hook=as_said_now):
        now, then = cli(*reading["command"], "--json", code=None).json, reading["printed"]
        assert without_new_fields(now, then) == then, reading["command"]


def test_old_conversations_are_found_and_forgotten(cli):
    def found(text):
        return [row["id"] for row in cli("conversations", "list", "--search", text, "--json").json]

    assert found("cafe grinder which") == ["traced"]
    assert found("H-9042") == ["H-9042"]
    cli("conversations", "delete", "traced")
    assert found("cafe grinder which") == []
    assert "traced" not in found("order")


def test_old_logs_are_known_when_imported_again(cli):
    before = rows(["conversations", "records", "spans"])
    cli("import", "log.jsonl", "trace.json")
    assert without_new_fields(rows(before), before) == before


def test_the_taxonomy_file_imports_whole(cli, monkeypatch):
    monkeypatch.setenv("MULLIGAN_HOME", "another")
    assert MODE in cli("modes", "import", "taxonomy.json", "--json").json["added"]
    cli("modes", "export", "again.json")
    now, then = (json.loads(Path(name).read_text()) for name in ("again.json", "taxonomy.json"))
    for file in (now, then):
        file["modes"].sort(key=lambda mode: mode["name"])
    assert without_new_fields(now, then) == then


@pytest.mark.slow
def test_every_saved_run_opens_with_its_diagnoses(cli):
    for plan in Path().glob("*/run.json"):
        cli("evals", "report", plan.parent, "--out", "report.html")
        page = html.unescape(Path("report.html").read_text(encoding="utf-8"))
        for diagnosis in plan.parent.glob("diagnoses/*.json"):
            assert json.loads(diagnosis.read_bytes())["advice"] in page
        # A resumed run repeats paid trials if a task's hash has changed.
        hashes = {task["slug"]: task["hash"] for task in json.loads(plan.read_bytes())["tasks"]}
        assert {task.slug: task.content_hash() for task in RunFolder(plan.parent).tasks()} == hashes


def test_old_tasks_keep_their_hashes_and_answers_with_their_lookups_stored_once(cli, monkeypatch):
    monkeypatch.setenv("MULLIGAN_HOME", "another")
    cli("tasks", "import", "run/tasks.json")
    cli("evals", "export", "again.json")
    save_benchmark(Path("packed.json"), load_benchmark(Path("again.json")), packed=True)
    assert json.loads(Path("again.json").read_bytes())["lookups"]
    run = RunFolder(Path("run")).load()
    for file in ("again.json", "packed.json"):
        tasks = {task.slug: task for task in load_benchmark(Path(file))}
        hashes = {slug: task.content_hash() for slug, task in tasks.items()}
        assert hashes == {task.slug: task.hash for task in run.plan.tasks}
        for trial in run.trials:
            environment = Environment(Recording(tasks[trial.task]))
            for then in (step for step in trial.steps if step.kind == "call"):
                now = environment.answer(then.tool, then.arguments)
                assert (now.result, now.answered) == (then.result, then.answered)


@pytest.mark.slow
def test_the_benchmark_still_gates_against_its_baseline(cli):
    def gate(agent, code):
        options = ("--agent", f"mulligan.demo.agents:{agent}", "--baseline", "baseline.json")
        cli("evals", "run", BENCHMARK, *options, code=code)

    gate("fixed", code=0)
    gate("over_corrected", code=1)
