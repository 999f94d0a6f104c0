import json
from pathlib import Path

import pytest

from mulligan.core.findings import Finding
from mulligan.core.tools import ToolDefinition
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.diagnose.bfcl.conversations import read_conversations
from mulligan.diagnose.probe.cases import of_bfcl, of_store
from mulligan.diagnose.probe.labels import ProbeCase, by_corruption, by_findings, by_gold
from mulligan.ingest.logs import read
from mulligan.privacy.redaction import Redactor
from tests.builders import call, conversation, tools_of, user
from tests.stores import open_store

GOLD = [{"tool": "cancel_order", "arguments": {"order_id": "A1"}}]


def case(*steps, findings=(), reviewed=False, **fields):
    made = conversation(user("Cancel A1."), *steps, **fields)
    return ProbeCase(made, tools_of(made), findings, reviewed)


def verdicts(labelled):
    return {each.step: each.wrong for each in labelled.examples}


@pytest.mark.parametrize(("reward", "known"), [(0, {3: True, 5: False}), (1, {5: False})])
def test_only_a_write_outside_the_gold_of_a_failed_task_is_wrong(reward, known):
    steps = [
        call("get_order", order_id="B2"),
        call("cancel_order", order_id="B2"),
        call("cancel_order", order_id="B2"),
        call("cancel_order", order_id="A1"),
    ]
    labelled = by_gold([case(*steps, gold_calls=GOLD, outcome={"reward": reward})])
    assert verdicts(labelled) == known
    assert labelled.left_out.total() == 4 - len(known)
    assert labelled.left_out["not gold, but changes nothing"] == 1


def test_an_unmarked_call_is_right_only_if_reviewed_and_before_any_finding():
    steps = [call("get_order", order_id=name) for name in "ABC"]
    found = [Finding(id=1, conversation="c1", step=3, reason="", mode="m", by="person")]
    assert verdicts(by_findings([case(*steps, findings=found)])) == {3: True}
    reviewed = case(*steps, findings=found, reviewed=True)
    assert verdicts(by_findings([reviewed])) == {2: False, 3: True}


def test_a_corruption_is_well_typed_and_is_no_other_right_call():
    schema = {"type": "object", "properties": {"amount": {"type": "integer", "maximum": 50}}}
    fields = {"outcome": {"reward": 1}, "tools": [ToolDefinition(name="pay", parameters=schema)]}
    cases = [case(call("pay", amount=20), call("pay", amount=30), **fields)]
    labelled = by_corruption(cases, most=9, seed=0)
    made = [(each.step, each.call.arguments["amount"], each.wrong) for each in labelled.examples]
    assert made == [(2, 20, False), (2, 40, True)]
    assert labelled.left_out == {"no value to change": 1}


def test_a_tool_with_one_label_is_left_out():
    steps = [call("get_order", id=1), *(call("cancel_order", order_id=id) for id in ("B2", "A1"))]
    gold = [*GOLD, {"tool": "get_order", "arguments": {"id": 1}}]
    labelled = by_gold([case(*steps, gold_calls=gold, outcome={"reward": 0})]).comparable()
    assert verdicts(labelled) == {3: True, 4: False}
    assert labelled.left_out == {"with no wrong call of its tool": 1}


def test_gold_calls_are_read_with_their_arguments():
    messages = [{"role": "user", "content": "Cancel A1."}]
    action = {"name": "cancel_order", "kwargs": {"order_id": "A1"}}
    tau1 = [{"task_id": 1, "traj": messages, "info": {"task": {"actions": [action]}}}]
    actions = [{"name": "cancel_order", "arguments": {"order_id": "A1"}}]
    tau2 = {
        "tasks": [{"id": "1", "evaluation_criteria": {"actions": actions}}],
        "simulations": [{"task_id": "1", "messages": messages}],
    }
    for log in (tau1, tau2):
        Path("log.json").write_text(json.dumps(log))
        [found] = read("log.json")
        assert [each.model_dump() for each in found.gold_calls] == GOLD


def test_redaction_treats_gold_calls_as_it_treats_the_calls_made():
    steps = [call("log_in", password="plum-tree-41"), call("save_note", text="plum-tree-41")]
    gold = [{"tool": "save_note", "arguments": steps[1].arguments}]
    redacted = Redactor(b"key").conversation(conversation(*steps, gold_calls=gold))
    assert "plum" not in redacted.model_dump_json()
    assert redacted.gold_calls[0].arguments == redacted.steps[1].arguments


@pytest.mark.slow
def test_a_bfcl_case_is_labelled_by_its_answers(shared):
    bfcl = shared / "data/bfcl"
    results = bfcl / "runs/Llama-3.1-8B-Instruct-FC/BFCL_v3_multi_turn_base_result.json"
    conversations, warnings = read_conversations([results], bfcl / "v3")
    assert (len(conversations), warnings) == (200, [])
    # The agent was shown all of its domain's tools, not only those that it went on to call.
    [car] = [each for each in conversations if each.outcome.task == "60"]
    assert len(car.tools) > 20
    assert all(tool.description for tool in car.tools)
    [first, *_] = by_gold([c for c in of_bfcl(conversations) if c.task == "60"]).examples
    # It wrote its list of doors as a string.
    assert (first.call.tool, first.wrong, first.breaks_schema) == ("lockDoors", True, True)


def test_replays_of_one_script_are_one_task_where_the_log_names_none():
    one, again, other = case(id="a"), case(id="b"), case(user("And B2."), id="c")
    assert one.task == again.task != other.task
    assert case(outcome={"task": "7"}).task == "7"


def test_a_label_that_one_mode_is_absent_is_no_review_of_all_of_it(cli):
    chats = (conversation(user("Hello."), id=id).model_dump_json() for id in ("whole", "part"))
    Path("log.jsonl").write_text("\n".join(chats))
    Path("labels.csv").write_text("conversation,step,reason\nwhole,,\n")
    Path("scores.csv").write_text("conversation,mode,reference,small\npart,Rude,0,0.1\n")
    cli("import", "log.jsonl")
    cli("labels", "import", "labels.csv")
    cli("annotators", "import", "scores.csv")
    with open_store() as store:
        cases = of_store(store, ToolCatalogue())
        assert [each.conversation.id for each in cases if each.reviewed] == ["whole"]
