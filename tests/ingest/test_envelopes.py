import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mulligan import read
from mulligan.core.conversation import Conversation, Outcome
from mulligan.ingest.detection import read_items
from mulligan.ingest.envelopes import shelf
from mulligan.records.record import Notice, Rejected
from tests.builders import agent, call, conversation, user
from tests.ingest.log_writers import CONTAINERS, DIALECTS
from tests.ingest.test_generated_logs import conversations, few

SYSTEM = {"role": "system", "content": "Be kind."}
TOOL = {"name": "find", "parameters": {"type": "object"}}
STEPS = [user("Hi"), call("find", {"n": 1}, q=1), agent("Done")]
chat = DIALECTS["openai-chat"]


def said(text, role="user", **fields):
    return {"role": role, "content": text, **fields}


def log(*rows, container="lines"):
    Path("log").write_bytes(CONTAINERS[container](list(rows)))
    return "log"


def items(path, kind=Conversation):
    """What the readers give, before any merging."""
    return [item for item in read_items([path]) if isinstance(item, kind)]


def texts(path):
    return [(each.id, [step.text for step in each.steps]) for each in items(path)]


def claude_rows(steps):
    return [
        {"type": message["role"], "uuid": f"u{number}", "sessionId": "s", "message": message}
        for number, message in enumerate(DIALECTS["anthropic"](steps))
    ]


def adk_events(steps):
    return [
        {
            "author": "user" if "text" in c["parts"][0] and c["role"] == "user" else "shop",
            "content": c,
        }
        for c in DIALECTS["gemini"](steps)
    ]


OWN_LOGS = {
    "Claude Code": claude_rows,
    "ADK session": lambda steps: [{"id": "s", "events": adk_events(steps)}],
    "ADK events": adk_events,
    "tau-bench": lambda steps: [{"task_id": 0, "trial": 0, "reward": 1, "traj": chat(steps)}],
    "tau2-bench": lambda steps: [{"simulations": [{"id": "s", "messages": chat(steps)}]}],
    "export": lambda steps: [conversation(*steps).model_dump(mode="json")],
    "collection": lambda steps: [{"total": 1, "conversations": [{"history": chat(steps)}]}],
}


@pytest.mark.parametrize("envelope", OWN_LOGS)
@few
@given(steps=conversations, container=st.sampled_from(list(CONTAINERS)))
def test_a_programs_own_log_reads_back_the_same(envelope, container, steps):
    [found] = items(log(*OWN_LOGS[envelope](steps), container=container), object)
    assert found.steps == steps


@pytest.mark.parametrize("envelope", OWN_LOGS)
@pytest.mark.parametrize("container", ["csv", "parquet"])
def test_a_programs_own_log_fits_a_table(envelope, container):
    assert [c.steps for c in items(log(*OWN_LOGS[envelope](STEPS), container=container))] == [STEPS]


@pytest.mark.parametrize("container", ["lines", "csv"])
def test_a_message_list_keeps_what_is_said_of_it(container):
    row = {
        "ID": 7,
        "Messages": chat(STEPS),
        "System Prompt": "Be kind.",
        "TOOLS": [TOOL],
        "metadata": {"threadId": "t", "release": "v2", "model": "m"},
        "Created At": "2026-01-01T00:00:00Z",
        "tags": "beta, eu",
        "task_id": 3,
        "trial": "1",
        "reward": "0,5",
        "rating": 4,
    }
    [found] = items(log(row, container=container))
    assert (found.id, found.steps, found.instructions) == ("t", STEPS, "Be kind.")
    assert (found.tools[0].name, found.model, found.version) == ("find", "m", "v2")
    assert (found.started, found.tags) == (datetime(2026, 1, 1, tzinfo=UTC), ["beta", "eu"])
    assert found.outcome == Outcome(task="3", trial=1, reward=0.5, scores={"rating": 4})


def test_messages_may_be_bare_or_as_python_prints_them():
    Path("log").write_text(json.dumps([chat(STEPS), {"dialog": repr(chat(STEPS))}]))
    assert [(each.id, each.steps) for each in items("log")] == [("", STEPS)] * 2


def test_identical_trials_stay_two():
    rows = [{"task_id": 0, "trial": trial, "reward": 1, "traj": chat(STEPS)} for trial in (0, 1)]
    assert [each.outcome.trial for each in read(log(*rows))] == [0, 1]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"messages": [SYSTEM]}, "no words and no calls"),
        ({"messages": '[{"role": "us'}, "cut off"),
        ({"messages": [said("Hi")], "reward": "good"}, 'its reward is "good", not a number'),
        ({"custom_id": "1", "response": {"body": said("Hi", "assistant")}}, "not the request"),
        ({"request": {"messages": [said("Hi"), said("x", "narrator")]}}, "message 2: the role"),
        (
            {"total_judged": 1, "entries": [{"task_id": "0", "judge_prompt": "x"}]},
            "no known format",
        ),
        ({"type": "audit", "operation": "delete"}, "no known format"),
        ({"eval": {"task": "t", "run_id": "r"}}, "no samples"),
    ],
)
def test_a_record_is_rejected_with_its_reason(row, reason):
    [rejected] = items(log(row), object)
    assert reason in rejected.reason


def test_a_result_with_no_call_does_not_pass_silently():
    notice, found = items(log({"messages": [said("5", "tool"), said("Hi")]}), object)
    assert "answer no call" in notice.text
    assert found.gaps == ["truncated"]


@pytest.mark.parametrize(
    "row",
    [
        {"id": "req_1", "request": {"messages": [said("Hi")]}, "response": said("Yes?", "ai")},
        {"custom_id": "1", "body": {"input": "Hi"}, "response": {"body": {"output": "Yes?"}}},
        {"input": [SYSTEM, said("Hi")], "output": {"messages": [said("Hi"), said("Yes?", "ai")]}},
        {"messages": [said("Hi"), said("Yes?", "ai")], "output": "Yes?"},
        {"Question": "Hi", "Answer": "Yes?"},
    ],
)
def test_a_request_and_its_response_are_said_once(row):
    assert texts(log(row)) == [("", ["Hi", "Yes?"])]


def test_a_failed_request_is_kept_and_an_unknown_response_is_noted():
    request = {"messages": [said("Hi")], "metadata": {"conversation_id": "c"}}
    [failed] = items(log({"request": request, "response": {"error": {"code": 500}}}), object)
    assert (failed.id, failed.steps, failed.gaps) == ("c", [user("Hi")], [])
    notice, unknown = items(log({"request": request, "response": {"verdict": 1}}), object)
    assert "no known format" in notice.text
    assert unknown.gaps == ["truncated"]


def test_turns_without_history_are_joined_by_their_id():
    rows = [{"session_id": id, "input": "yes", "output": f"To {id}"} for id in "aba"]
    assert texts(log(*rows)) == [("a", ["yes", "To a"] * 2), ("b", ["yes", "To b"])]


def exchange(id, previous, sent, *output):
    request = {"input": sent, "previous_response_id": previous}
    return {"request": request, "response": {"id": id, "output": list(output)}}


@pytest.mark.parametrize("order", [1, -1])
def test_history_that_the_provider_kept_is_joined(order):
    hi, asking, result, done = DIALECTS["openai-responses"](STEPS)
    rows = [
        exchange("r1", None, [hi], asking),
        exchange("r2", "r1", [result], done),
        exchange("r3", "r2", "Thanks", done),
    ]
    [whole] = read(log(*rows[::order]))
    assert (whole.steps, whole.gaps) == ([*STEPS, user("Thanks"), agent("Done")], [])
    [part] = read(log(rows[2]))
    assert (len(part.steps), part.gaps) == (2, ["truncated"])


def test_responses_that_continue_each_other_are_not_lost():
    assert texts(log(exchange("a", "b", "One"), exchange("b", "a", "Two"))) == [
        ("", ["Two", "One"])
    ]


def test_interleaved_rows_are_gathered_and_ordered_also_on_disk(monkeypatch):
    monkeypatch.setattr(shelf, "_IN_MEMORY", 1)
    rows = [
        {"id": n, "Conversation ID": id, "Speaker": "Customer", "Text": f"{id}{n}", "Turn": n}
        for id, n in [("a", 10), ("b", 1), ("a", 2), ("b", 2)]
    ]
    assert texts(log(*rows, container="csv")) == [("a", ["a2", "a10"]), ("b", ["b1", "b2"])]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_tables_rows_may_be_messages_of_any_dialect(dialect):
    [found] = items(log(*DIALECTS[dialect](STEPS), container="csv"), object)
    assert found.steps == STEPS


def test_rows_with_no_id_part_at_a_prompt_or_a_new_array():
    lines = [SYSTEM, SYSTEM, said("1"), SYSTEM, said("2"), [said("3"), said("4")], [said("5")]]
    assert [words for _, words in texts(log(*lines))] == [["1"], ["2"], ["3", "4"], ["5"]]


def test_a_bad_row_is_rejected_alone():
    rejected, found = items(log(said("Hi"), said("x", "narrator"), said("Bye")), object)
    assert (rejected.where, len(found.steps), found.gaps) == ("line 2", 2, ["truncated"])


@pytest.mark.parametrize("asker", ["assistant", "tool"])
def test_a_table_may_spell_a_call_in_columns(asker):
    asking = {"role": asker, "tool_name": "find", "arguments": {"q": 1}}
    rows = [asking] * (asker == "assistant") + [asking | said({"n": 1}, "tool")]
    [found] = items(log(said("Hi"), *rows, said("Done", "bot"), container="csv"))
    assert found.steps == STEPS


def test_claude_code_rows_that_are_not_the_person():
    hi, asking, result, done = claude_rows(STEPS)
    inner = [row | {"isSidechain": True, "uuid": row["uuid"] + "s"} for row in claude_rows(STEPS)]
    inner = json.loads(json.dumps(inner).replace('"c1"', '"inner"'))
    reminder = said("<system-reminder>Plan first.</system-reminder>")
    rows = [
        {"type": "summary", "summary": "A chat", "leafUuid": "u3"},
        {"type": "file-history-snapshot", "messageId": "u0", "snapshot": {}},
        *(hi, hi, asking, *inner, result),
        hi | {"uuid": "m", "isMeta": True},
        hi | {"uuid": "r", "message": reminder},
        {"type": "system", "content": "Compacted", "parentUuid": None, "sessionId": "s"},
        done,
    ]
    [found] = items(log(*rows), object)
    assert found.steps == [*STEPS[:2], STEPS[1].model_copy(update={"by": "sub-agent"}), STEPS[2]]
    [notice] = items(log(*inner), object)
    assert "sub-agent's log" in notice.text


def test_adk_passes_over_partial_and_empty_events():
    *events, done = adk_events(STEPS)
    note = {"author": "shop", "content": {"role": "user", "parts": [{"text": "For context:"}]}}
    events += [{"author": "shop", "actions": {}}, note, done | {"partial": True}, done]
    [found] = items(log({"id": "s", "appName": "shop", "events": events}), object)
    assert (found.id, found.steps, found.misread) == ("s", STEPS, [])


@pytest.mark.parametrize("author", ["user.", "user_1", "", "Kunde"])
@pytest.mark.parametrize("in_rows", [False, True])
def test_adk_words_of_an_unknown_author_are_counted_as_misread(author, in_rows):
    opening, *rest = adk_events(STEPS)
    events = [opening | {"author": author}, *rest]
    [found] = items(log(*events) if in_rows else log({"id": "s", "events": events}), object)
    assert [str(each) for each in found.misread] == [
        f'a message became no step (an event whose author is "{author}")'
    ]


def test_an_inspect_archive_gives_a_conversation_for_each_epoch():
    header = {"eval": {"eval_id": "e", "run_id": "r", "task": "shop", "model": "m"}}
    summary = {"id": 1, "epoch": 1, "input": "Hi", "target": ""}
    sample = summary | {"messages": [said("attachment://a")], "attachments": {"a": "Hi"}}
    members = {
        "_journal/start.json": header,
        "samples/1_epoch_1.json": sample | {"scores": {"match": {"value": "C"}}},
        "samples/1_epoch_2.json": sample
        | {"epoch": 2, "scores": {"match": {"value": "C"}, "judge": {"value": "I"}}},
        "summaries.json": [summary],
        "reductions.json": [{"scorer": "match", "samples": []}],
        "header.json": header,
    }
    with zipfile.ZipFile("run.eval", "w") as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    one, two = items("run.eval", object)
    assert (one.id, two.id, one.steps, one.model) == ("e-1-1", "e-1-2", [user("Hi")], "m")
    assert one.outcome == Outcome(task="shop/1", trial=1, reward=1, scores={"match": "C"})
    assert two.outcome.reward is None


def test_an_atif_observation_with_no_call_answers_no_earlier_one():
    steps = [
        {"source": "system", "message": "Be kind."},
        {"source": "system", "message": "Loaded the workspace."},
        {"source": "agent", "message": "", "tool_calls": [{"function_name": "find"}]},
        {"source": "agent", "message": "ls", "observation": {"results": [{"content": "a.txt"}]}},
    ]
    path = log({"schema_version": "ATIF-v1.7", "steps": steps})
    [found], [notice] = items(path), items(path, Notice)
    assert (found.instructions, found.steps[0].result_missing) == ("Be kind.", True)
    assert "observations" in notice.text


def test_a_broken_simulation_is_rejected_alone():
    good = {"id": "s", "messages": chat(STEPS), "reward_info": {"reward": 1}}
    path = log({"info": {"environment_info": {"policy": "Be kind."}}, "simulations": [7, good]})
    [found], [rejected] = items(path), items(path, Rejected)
    assert (found.passed, found.instructions) == (True, "Be kind.")
    assert rejected.where == "line 1, simulation 1"
