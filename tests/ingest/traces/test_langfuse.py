import json

import pytest

from mulligan.ingest.traces.formats.langfuse import observation_span, score_span
from tests.builders import agent, call, user
from tests.ingest.traces.writers import chat_messages, read_back

STEPS = [user("Where is 81?"), call("find_order", "sent", order=81), agent("It was sent.")]
MESSAGES = chat_messages(STEPS)
TRACE = {"id": "t1", "timestamp": "2026-01-05T10:00:00Z", "sessionId": "chat-7", "release": "v3"}


def observations(spell=lambda value: value):
    sides = [
        ("GENERATION", "chat", MESSAGES[:2], MESSAGES[2]),
        ("TOOL", "find_order", {"order": 81}, "sent"),
        ("GENERATION", "chat", MESSAGES[:4], "It was sent."),
    ]
    return [
        {"id": f"o{at}", "traceId": "t1", "startTime": f"2026-01-05 10:00:0{at}", "type": kind}
        | {"name": name, "input": spell(given), "output": spell(returned)}
        for at, (kind, name, given, returned) in enumerate(sides)
    ]


def test_a_trace_from_the_api(monkeypatch):
    monkeypatch.setenv("LANGFUSE_HOST", "https://me:secret@traces.example/")
    scores = [
        {"id": "s1", "name": "user-feedback", "value": 0, "dataType": "NUMERIC"},
        {"id": "s2", "name": "toxicity", "value": 1, "dataType": "NUMERIC"},
    ]
    extra = {"scores": scores, "tags": ["eu"], "htmlPath": "/project/p/traces/t1"}
    (found,) = read_back(TRACE | extra | {"observations": observations()})
    assert (found.id, found.steps, found.version, found.tags) == ("chat-7", STEPS, "v3", ["eu"])
    assert (found.passed, found.outcome.scores) == (False, {"user-feedback": 0, "toxicity": 1})
    assert found.links == ["https://traces.example/project/p/traces/t1"]


def test_a_download_repeats_its_observations_and_quotes_its_values():
    rows = observations(lambda value: json.dumps(json.dumps(value)))
    (found,) = read_back({"trace": TRACE | {"observations": rows}, "observations": rows})
    assert found.steps == STEPS


def test_the_tables_of_a_bulk_export_are_joined():
    names = {"traceId": "trace_id", "startTime": "start_time"}
    rows = [{names.get(k, k): v for k, v in row.items()} for row in observations(json.dumps)]
    trace = {"id": "t1", "timestamp": 1, "session_id": "chat-7", "bookmarked": False}
    score = {"id": "s", "trace_id": "t1", "name": "success", "value": 1, "data_type": "BOOLEAN"}
    (found,) = read_back(score, *rows[::-1], trace)
    assert (found.id, found.steps, found.passed) == ("chat-7", STEPS, True)


def test_a_page_of_observations():
    rows = [row | {"sessionId": "chat-7"} for row in observations(json.dumps)]
    (found,) = read_back({"data": rows, "meta": {"cursor": None}})
    assert (found.id, found.steps) == ("chat-7", STEPS)


def test_null_everywhere_is_no_content():
    (found,) = read_back({"trace": TRACE, "observations": observations(lambda value: None)})
    assert found.gaps == ["no_content"]
    assert [(step.tool, step.result_missing) for step in found.steps] == [("find_order", True)]


def test_metadata_is_not_kept():
    row = observations()[0] | {"metadata": {"key": "sk-1", "attributes": {"http.auth": "sk-1"}}}
    assert "sk-1" not in repr(observation_span(row, "test"))


@pytest.mark.parametrize(
    ("name", "value", "fields", "reward"),
    [
        ("thumbs", -1, {}, 0),
        ("userFeedback", 1, {"dataType": "BOOLEAN"}, 1),
        ("user_feedback", 0, {"dataType": "CATEGORICAL", "stringValue": "thumbs_up"}, 1),
        ("user_feedback", 4, {}, None),
        ("thumbs_down", 1, {}, 0),
        ("thumbs_down", 0, {}, None),
        ("passed", True, {"dataType": "BOOLEAN"}, 1),
        ("passed", 1, {"dataType": "BOOLEAN", "observationId": "o1"}, None),
        ("success", 0.7, {}, None),
        ("hallucination", 1, {"dataType": "BOOLEAN"}, None),
    ],
)
def test_only_a_verdict_on_the_whole_is_a_reward(name, value, fields, reward):
    span = score_span({"id": "s", "traceId": "t1", "name": name, "value": value} | fields, "test")
    assert (span.id, span.outcome.reward, list(span.outcome.scores)) == ("score:s", reward, [name])


def test_a_sessions_score_belongs_to_no_trace():
    assert score_span({"id": "s", "sessionId": "c", "name": "thumbs", "value": 1}, "test") is None
