import json
import os
import signal
import subprocess
import sys
import time
from itertools import permutations
from pathlib import Path

import pytest

from mulligan import read
from mulligan.core.conversation.transcript import chat_messages
from tests.builders import agent, call, user
from tests.stores import open_store

FIRST = [user("Where is A100?"), call("get_order", {"at": "depot"}, id="A100"), agent("Depot.")]
SECOND = [user("yes"), call("expedite", "ok", id="A100"), agent("Done.")]
THIRD = [user("yes"), agent("Bye.")]


def log(name, *rows):
    lines = [{"messages": chat_messages(steps)} | fields for steps, fields in rows]
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return name


def counts(cli, *arguments):
    report = cli("import", *arguments, "--json").json
    return report["added"], report["extended"], report["duplicates"]


@pytest.mark.parametrize("fields", [{}, {"conversation_id": "c1"}])
def test_a_growing_history_is_one_conversation_in_any_order(fields):
    views = [FIRST[:1], FIRST, FIRST + SECOND, FIRST + SECOND + THIRD]
    for order in permutations(views):
        [conversation] = read(log("log.jsonl", *((steps, fields) for steps in order)))
        assert conversation.steps == views[-1]


@pytest.mark.parametrize("fields", [{}, {"conversation_id": "c1"}])
def test_a_conversation_grown_since_yesterday_keeps_its_id_and_findings(cli, fields):
    cli("import", log("monday.jsonl", (FIRST, fields)))
    [listed] = cli("conversations", "list", "--json").json
    cli("findings", "add", listed["id"], "--step", 2, "--mode", "m", "--reason", "r")
    assert counts(cli, log("tuesday.jsonl", (FIRST + SECOND, fields))) == (0, 1, 0)
    assert counts(cli, "monday.jsonl", "tuesday.jsonl") == (0, 0, 1)
    shown = cli("conversations", "show", listed["id"], "--json").json
    assert (len(shown["steps"]), [finding["step"] for finding in shown["findings"]]) == (6, [2])


def test_a_finding_follows_its_step_when_a_fuller_view_arrives(cli):
    cli("import", log("words.jsonl", (FIRST[::2], {"id": "c1"})))
    cli("findings", "add", "c1", "--step", 2, "--mode", "m", "--reason", "r", "--evidence", 1)
    cli("import", log("all.jsonl", (FIRST, {"id": "c1"})))
    [finding] = cli("findings", "list", "--json").json
    assert (finding["id"], finding["step"], finding["evidence"]) == (1, 3, [1])


def test_a_history_that_leaves_out_calls_or_old_turns_loses_none():
    views = [FIRST, FIRST[::2] + SECOND, SECOND[::2] + THIRD]
    [conversation] = read(log("log.jsonl", *((steps, {"id": "c1"}) for steps in views)))
    assert conversation.steps == FIRST + SECOND + THIRD


def test_what_only_looks_alike_stays_apart():
    other_result = [FIRST[0], call("get_order", {"at": "van"}, id="A100"), FIRST[2]]
    rows = [(FIRST, {"created": 1767000000}), (FIRST, {"created": 1767009999}), (other_result, {})]
    assert len(list(read(log("log.jsonl", *rows)))) == 3


def test_a_hard_coded_id_does_not_join_strangers(cli):
    report = cli("import", log("log.jsonl", (FIRST, {"id": "x"}), (SECOND, {"id": "x"})), "--json")
    assert report.json["added"] == 2
    assert any("share an id but no history" in warning for warning in report.json["warnings"])
    assert counts(cli, log("more.jsonl", (SECOND + THIRD, {"id": "x"}))) == (0, 1, 0)


def test_tools_given_later_reach_what_is_stored(cli):
    assert cli("import", log("log.jsonl", (FIRST, {})), "--json").json["replayable"] == 0
    Path("tools.json").write_text('[{"name": "get_order", "parameters": {"type": "object"}}]')
    report = cli("import", "log.jsonl", "--tools", "tools.json", "--json").json
    assert (report["added"], report["replayable"]) == (0, 1)


def test_a_dry_run_reports_and_stores_nothing(cli):
    assert counts(cli, log("a.jsonl", (FIRST, {})), "--dry-run") == (1, 0, 0)
    assert not Path(".mulligan").exists()
    cli("import", "a.jsonl")
    assert counts(cli, log("b.jsonl", (FIRST + SECOND, {}), (THIRD, {})), "--dry-run") == (1, 1, 0)
    assert [row["steps"] for row in cli("conversations", "list", "--json").json] == [3]


def test_an_unknown_format_says_what_was_seen_and_a_reader_mends_it(cli):
    Path("own.jsonl").write_text('{"q": "Hi", "a": "Hello"}\n{"q": "Broken"}\n')
    assert 'the keys "q" and "a"' in cli("import", "own.jsonl", code=2).out
    Path("own_reader.py").write_text(
        "def reshape(row):\n"
        "    return [{'role': 'user', 'content': row['q']},"
        " {'role': 'assistant', 'content': row['a']}]\n"
    )
    report = cli("import", "own.jsonl", "--reader", "own_reader:reshape", "--json", code=1).json
    assert report["added"] == 1
    assert [(r["where"], "KeyError" in r["reason"]) for r in report["rejected"]] == [
        ("line 2", True)
    ]


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(".mulligan").glob("mulligan.db*"))


def test_redaction_comes_before_the_store_and_lookups_still_line_up(cli):
    email = "ann.synthetic@shop.example.org"
    steps = [user(f"I am {email}"), call("find_user", {"email": email}, email=email)]
    cli("import", log("log.jsonl", (steps, {"id": "c1"})), "--redact")
    said, lookup = cli("conversations", "show", "c1", "--json").json["steps"]
    assert said["text"] == f"I am {lookup['arguments']['email']}" != f"I am {email}"
    assert email.encode() not in stored_bytes()


@pytest.mark.sqlite
def test_deleting_leaves_nothing_behind_and_names_the_tasks_that_hold_the_data(cli):
    cli("import", log("log.jsonl", (FIRST + SECOND, {"id": "c1"}), (THIRD, {"id": "c2"})))
    cli("findings", "add", "c1", "--step", 5, "--mode", "m", "--reason", "r")
    cli("tasks", "make", "c1", "--slug", "kept")
    assert cli("conversations", "delete", "c1", "--json").json["tasks"] == ["kept"]
    assert cli("findings", "list", "--json").json == []
    assert [row["id"] for row in cli("conversations", "list", "--json").json] == ["c2"]
    cli("import", log("short.jsonl", ([user("my secret plan")], {"id": "c3"})))
    assert b"my secret plan" in stored_bytes()
    cli("conversations", "delete", "c3")
    assert b"my secret plan" not in stored_bytes()


@pytest.mark.skipif(os.name == "nt", reason="sends SIGKILL")
@pytest.mark.slow
def test_killed_halfway_and_run_again_each_conversation_is_there_once(cli):
    rows = [([user(f"Order {number}?"), *FIRST[1:]], {}) for number in range(1500)]
    lines = Path(log("log.jsonl", *rows)).read_bytes()
    command = [sys.executable, "-m", "mulligan", "import", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(lines + b"\n" * 3_000_000)  # The input stays open, so it cannot finish.
        for _ in range(600):
            with open_store() as store:
                if store.conversations.count():
                    break
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    added, _, duplicates = counts(cli, "log.jsonl")
    assert duplicates > 0
    assert added + duplicates == len(cli("conversations", "list", "--json").json) == 1500
