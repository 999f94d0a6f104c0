from datetime import UTC, datetime, timedelta
from itertools import permutations

from mulligan.core.findings import FailureMode, Mark
from mulligan.ingest.importer import Importer
from mulligan.ingest.messages.events import Requested, Returned, Said
from mulligan.ingest.traces.assembly import assemble
from mulligan.ingest.traces.spans import Span
from mulligan.settings import Settings
from mulligan.store import scratch_store
from tests.builders import agent, call, user

SYSTEM, ASK = Said("system", "Help."), Said("user", "Where is A100?")
LOOKUP, FOUND = Requested("get_order", {"id": "A100"}, "c1"), Returned("depot", "c1")
ANSWER = Said("agent", "Depot.")
STEPS = [user("Where is A100?"), call("get_order", "depot", id="A100"), agent("Depot.")]


def span(second, kind="model", trace="t1", **fields):
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second)
    return Span(trace, f"s{second}", kind=kind, started=started, session="chat", **fields)


TURN = [
    span(1, input=[SYSTEM, ASK], output=[LOOKUP]),
    span(2, "tool", tool="get_order", arguments={"id": "A100"}, result="depot", has_result=True),
    span(3, input=[SYSTEM, ASK, LOOKUP, FOUND], output=[ANSWER]),
]
NEXT = span(9, trace="t2", input=[SYSTEM, ASK, ANSWER, Said("user", "Thanks")], output=[ANSWER])


def test_a_guardrail_that_reads_the_same_message_is_not_the_agent():
    guard = span(0, input=[Said("system", "Is it safe?"), ASK], output=[Said("agent", "safe")])
    title = span(4, input=[Said("system", "Name it."), ASK], output=[Said("agent", "Parcel")])
    conversation = assemble([guard, *TURN, title])
    assert (conversation.steps, conversation.instructions) == (STEPS, "Help.")


def test_an_answer_that_was_thrown_away_and_retried_is_not_a_step():
    assert (
        assemble([span(0, input=[SYSTEM, ASK], output=[Said("agent", "{")]), *TURN]).steps == STEPS
    )


def test_an_echo_in_other_words_is_still_the_same_history():
    first = span(1, input=[SYSTEM, ASK], output=[Said("agent", "Looking.")])
    second = span(2, input=[SYSTEM, ASK, Said("agent", "Looking.<end>")], output=[ANSWER])
    assert assemble([first, second]).steps == [STEPS[0], agent("Looking."), STEPS[2]]


def test_a_call_that_sends_only_what_is_new_carries_on():
    assert assemble([TURN[0], span(3, input=[FOUND], output=[ANSWER])]).steps == STEPS


def test_content_that_is_partly_hidden_is_a_gap():
    assert assemble([span(1, output=[ANSWER], gaps=["no_content"])]).gaps == ["no_content"]


def test_a_trace_with_no_message_and_no_call_is_no_conversation():
    assert assemble([span(1, "other")]) is None


def test_spans_one_at_a_time_in_any_order_end_as_one_conversation():
    for order in permutations([*TURN, NEXT]):
        with scratch_store() as store:
            for each in (*order, order[0]):
                importer = Importer(store, Settings())
                importer.add([each])
                importer.assemble()
            steps = [conversation.steps for conversation in store.conversations]
        assert steps == [[*STEPS, user("Thanks"), agent("Depot.")]], [each.id for each in order]


def test_a_finding_keeps_its_step_when_a_late_span_comes_before_it():
    with scratch_store() as store:
        importer = Importer(store, Settings())
        importer.add([TURN[1]])
        importer.assemble()
        store.findings.add("chat", Mark(step=1, reason="r"), FailureMode(name="m"), "person")
        importer.add(TURN)
        importer.assemble()
        assert [finding.step for finding in store.findings.listed()] == [2]
