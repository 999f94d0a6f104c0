import itertools

from mulligan.ingest.traces.assembly import assemble
from mulligan.ingest.traces.formats.langsmith import LangSmithReader
from mulligan.records.record import Record, Rejected
from tests.builders import agent, call, user
from tests.ingest.traces.writers import chat_messages, read_back

STEPS = [user("Where is 81?"), call("find_order", "sent", order=81), agent("It was sent.")]
MESSAGES = chat_messages(STEPS)


def run(number, kind, inputs, outputs, **fields):
    return {
        "id": f"r{number}",
        "name": "find_order" if kind == "tool" else "step",
        "run_type": kind,
        "start_time": f"2026-01-05T10:00:0{number}",
        "session_id": "the-project",
        "inputs": inputs,
        "outputs": outputs,
    } | fields


ROOT = run(0, "chain", {}, {}, extra={"metadata": {"thread_id": "chat-7", "revision_id": "v3"}})
CHILDREN = [
    run(1, "llm", {"messages": MESSAGES[:2]}, {"choices": [{"message": MESSAGES[2]}]}),
    run(2, "tool", {"input": "{'order': 81}"}, {"output": "sent"}),
    run(3, "llm", {"messages": MESSAGES[:4]}, {"choices": [{"message": MESSAGES[4]}]}),
]


def items_of(rows):
    reader = LangSmithReader()
    items = [item for row in rows for item in reader.read(Record(row, "log", "line 1"))]
    return [*items, *reader.finish()]


def halves(whole):
    post = {key: value for key, value in whole.items() if key != "outputs"}
    patch = {"id": whole["id"], "outputs": whole["outputs"], "end_time": 1}
    return post | {"operation": "post"}, patch | {"operation": "patch"}


def test_nested_runs():
    feedback = {"user_feedback": {"n": 1, "avg": 0}, "tone": {"n": 2, "avg": 0.5}}
    (found,) = read_back(ROOT | {"child_runs": CHILDREN, "feedback_stats": feedback})
    assert (found.id, found.steps, found.version) == ("chat-7", STEPS, "v3")
    assert (found.passed, found.outcome.scores["tone"]) == (False, 0.5)


def test_the_project_is_not_the_conversation():
    rows = [row | {"dotted_order": "20260105T100000000000Zr0.x"} for row in CHILDREN]
    (found,) = read_back(*rows)
    assert (found.id, found.steps) == ("r0", STEPS)


def test_posts_and_patches_join_in_any_order():
    middle = run(4, "chain", {}, {}, parent_run_id="r0")
    rows = [ROOT, middle, *halves(CHILDREN[1] | {"parent_run_id": "r4"})]
    for order in itertools.permutations(rows):
        spans = items_of(order)
        assert {span.trace for span in spans} == {"r0"}
        assert assemble(spans).steps == [STEPS[1]]


def test_a_run_that_never_ended_has_no_result():
    (step,) = assemble(items_of(halves(CHILDREN[1])[:1])).steps
    assert (step.arguments, step.result_missing) == ({"order": 81}, True)


def test_a_patch_without_its_post_is_rejected():
    reason = "it ends a run whose start is not in this file"
    assert items_of(halves(CHILDREN[1])[1:]) == [Rejected("log", "line 1", reason)]


def test_a_broken_child_is_rejected_alone():
    *_, rejected, last = items_of([ROOT | {"child_runs": [7, CHILDREN[0]]}])
    assert (rejected.where, last.kind) == ("line 1, child run 1", "model")
