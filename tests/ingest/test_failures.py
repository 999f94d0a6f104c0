import json
from pathlib import Path

import pytest

import mulligan
from mulligan.ingest import preparation

FAILURE = "Fehler: Bestellung bereits versandt"


def write_log(*results, **fields):
    asked = {"id": "1", "function": {"name": "cancel_order", "arguments": "{}"}}
    chats = (
        [
            {"role": "user", "content": "Hallo"},
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": "1", "content": result},
        ]
        for result in results
    )
    Path("log.jsonl").write_text("\n".join(json.dumps({"messages": c} | fields) for c in chats))


def test_what_may_be_an_error_is_counted_and_not_marked(cli):
    write_log(FAILURE, "Ошибка: заказ уже отправлен", "42.5", '{"failed": 0, "errors": [')
    assert [each.steps[1].error for each in mulligan.read("log.jsonl")] == [True] + [False] * 3
    report = cli("import", "log.jsonl", "--json", "--dry-run").json
    assert (report["added"], report["unsure_errors"]) == (4, 1)
    assert "In 1, a result may be an error" in cli("import", "log.jsonl").out


def test_a_log_that_calls_a_result_fine_is_believed(cli, shared):
    path = min((shared / "data/tau2-runs").glob("telecom*.json"))
    runs = json.loads(path.read_bytes())["simulations"]
    flagged = sum(bool(m.get("error")) for run in runs for m in run["messages"])
    cli("import", path)
    cli("conversations", "export", "own.jsonl")
    calls = [s for each in mulligan.read("own.jsonl") for s in each.steps if s.kind == "call"]
    assert sum(call.error for call in calls) == flagged


@pytest.mark.parametrize("fields", [{}, {"id": "chat"}])
def test_a_store_that_knew_fewer_errors_gains_them_and_no_duplicate(cli, monkeypatch, fields):
    write_log(FAILURE, **fields)
    with monkeypatch.context() as earlier:
        earlier.setattr(preparation, "with_failures", lambda conversation: conversation)
        cli("import", "log.jsonl")
    report = cli("import", "log.jsonl", "--json").json
    assert (report["added"], report["duplicates"], report["rejected"]) == (0, 1, [])
    [fresh] = mulligan.read("log.jsonl")
    assert cli("conversations", "show", fresh.id, "--json").json["steps"][1]["error"]
