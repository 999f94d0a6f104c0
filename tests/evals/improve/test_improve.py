"""A scripted proposer and an agent of a few rules: these test the logic, not any model."""

import json
import re
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from mulligan.evals.improve import changes
from mulligan.evals.improve.particulars import Particulars
from tests.evals.support import criterion, recorded, task, task_data, write_benchmark
from tests.models.server import Reply, error

ORIGINAL = "You work at a shop. Be brief.\n"
FIX = "Refund only late orders."
TRADE = "Never refund."
PRICED = '\n[prices."test-model"]\ninput = 1000000\noutput = 0\n'


def clerk(messages, toolbox):
    prompt, order = toolbox.instructions, re.search(r"[A-Z]\d+", messages[0]["content"])[0]
    late = toolbox.call("get_order", {"order_id": order})["late"]
    if "Peek." in prompt:
        toolbox.call("get_order", {"order_id": "Z900"})
    if "Spare Z." in prompt and order[0] == "Z":
        return "No."
    if TRADE in prompt or order in prompt or (FIX in prompt and not late):
        return "The fee stays."
    toolbox.call("refund", {"order_id": order})
    return "Refunded."


def deaf(messages, toolbox):
    return "No."


def case(order, late, split, name="Ines Okafor"):
    refund = {"called": "refund"} | ({} if late else {"times": 0})
    result = {"order_id": order, "late": late, "total": 12.5, "customer_name": name}
    return task_data(
        slug=order.lower(),
        split=split,
        source={"conversation": f"chat-{order}"},
        failure_mode=None if late else "Needless refund",
        recording=[recorded("get_order", result, order_id=order)],
        person={"turns": [f"Refund order {order}, please. I am {name}."]},
        criteria=[criterion("refund", refund)],
    )


def shop(held_out=2, train=((101, False), (102, False), (103, True))):
    tasks = [case(f"A{number}", late, "train") for number, late in train]
    tasks += [case(f"Z{900 + n}", n == 0, "held_out", "Quentin Zabriskie") for n in range(held_out)]
    return tasks


@pytest.fixture
def search(models):
    """Each of `additions` is one proposal, from a model at a loopback server."""

    def run(*additions, tasks=None, agent=clerk, original=ORIGINAL, **options):
        texts = iter(additions)

        def play(request):
            added = next(texts, additions[-1])
            text = json.dumps({"instructions": f"{ORIGINAL}{added}"})
            return Reply(text, input_tokens=1) if isinstance(added, str) else added

        run.server = models(play)
        with Path("mulligan.toml").open("a") as settings:
            settings.write(PRICED)
        Path("prompt.md").write_bytes(original.encode())
        given = {"instructions": "prompt.md", "model": "openai:test-model", "out": "new.md"}
        given |= {"rounds": len(additions), "trials": 2} | options
        with Workspace() as workspace:
            return workspace.evals.improve(write_benchmark(*tasks or shop()), agent, **given)

    return run


def test_a_real_fix_is_kept_trimmed_and_written_beside_the_original(search):
    original = ORIGINAL.replace("\n", "\r\n")
    found = search(f"Smile a lot. {FIX}", original=original)
    assert (found.kept, found.gain, found.held_out.verdict) == (True, "not_refuted", "same")
    assert Path("prompt.md").read_bytes() == original.encode()
    assert Path("new.md").read_bytes() == f"{original}{FIX}\r\n".encode()
    diff = Path("new.md.diff").read_text()
    assert f"\n+{FIX}" in diff
    assert "gained a101 (0/2 to 2/2)" in diff
    assert "gained z901 (0/2 to 2/2)" in diff
    assert found.rests_on_weak_tasks
    assert found.weak_gains == ["a101", "a102", "z901"]


def test_enough_held_out_tasks_show_the_gain_though_none_passed_before(search):
    tasks = [each for each in shop(held_out=7) if each["slug"] != "z900"]
    found = search(FIX, tasks=tasks, trials=1)
    assert (found.gain, found.held_out.verdict, found.held_out.uses) == ("shown", "better", 1)


def test_trading_old_passes_for_new_and_memorising_are_not_kept(search):
    found = search(TRADE, "Do not refund A101 or A102.", "Tell Ines no.", "Keep fees of $12.50.")
    assert [each.outcome for each in found.proposals] == ["trades", *["rejected"] * 3]
    assert [each.task for each in found.proposals[0].lost] == ["a103"]
    assert "A101 and A102" in found.proposals[1].reason
    assert (found.exit_code, found.held_out.verdict, found.held_out.uses) == (1, None, 0)
    assert not Path("new.md").exists()
    assert "it copies from a task" in json.dumps(search.server.requests[-1].body)


def test_a_fix_that_harms_a_held_out_task_is_not_kept(search):
    found = search(f"{FIX[:-1]}.Spare Z.")
    assert (found.kept, found.held_out.comparison.regressed) == (False, ["z900"])
    assert not Path("new.md").exists()


def test_no_held_out_text_reaches_the_proposer_even_where_a_train_task_borrows_it(search, cli):
    tasks = shop()
    lent = tasks[3]["recording"][0] | {"conversation": "chat-Z900", "origin": "borrowed"}
    for each in tasks[:3]:
        each["recording"].append(lent)
    tasks[1]["failure_mode"] = "Other"
    tasks.append(case("Z901", False, "train", "Quentin Zabriskie") | {"slug": "twin"})
    log = {"id": "c", "steps": [{"kind": "user", "text": "Hi"}, {"kind": "agent", "text": "No"}]}
    Path("log.jsonl").write_text(json.dumps(log))
    cli("import", "log.jsonl")
    for mode, note in (("Needless refund", "On time means no refund."), ("Other", "As in Z901.")):
        cli("findings", "add", "c", "--step", 2, "--mode", mode, "--reason", "Wrong.")
        cli("modes", "decide", mode, "--fix", "--note", note)
    with pytest.warns(UserWarning, match="left out of the search.*twin"):
        search("Hm.", FIX, tasks=tasks, original=f"{ORIGINAL}Peek.")
    sent = json.dumps([request.body for request in search.server.requests])
    assert "A101" in sent
    assert "On time means no refund." in sent
    assert not re.search("Z90|Quentin|Zabriskie", sent, re.IGNORECASE)


def test_a_search_stopped_by_its_budget_or_its_model_resumes_and_uses_are_counted(search):
    stopped = search("Hm.", FIX, budget=0.5)
    assert (stopped.exit_code, stopped.reason) == (3, "the budget is spent")
    with pytest.raises(MulliganError, match="no proposal"), pytest.warns(match="unfinished"):
        search(error(400, "No."), rounds=2, resume=True)
    found = search(FIX, rounds=2, resume=True)
    assert (found.kept, found.folder, len(search.server.requests)) == (True, stopped.folder, 1)
    assert search(FIX, rounds=2, resume=True).held_out.uses == 1
    again = search(FIX, trials=1)
    assert again.held_out.uses == 2
    assert "held_out_worn" in [note.code for note in again.notes]


def test_a_search_stops_when_a_server_hides_what_it_has_spent(search):
    text = json.dumps({"instructions": f"{ORIGINAL}Hm."})
    found = search(Reply(text, input_tokens=0, output_tokens=0), rounds=3, budget=1000)
    assert (found.exit_code, found.usage.unpriced, len(search.server.requests)) == (3, 1, 1)


def test_an_agent_that_never_reads_the_instructions_costs_no_proposal(search):
    found = search(FIX, agent=deaf)
    assert (found.kept, found.ignores_instructions, search.server.requests) == (False, True, [])


def test_a_dry_run_calls_and_writes_nothing(search):
    forecast = search(FIX, FIX, dry_run=True)
    assert (forecast.trials.least, forecast.models[0].role) == (3 * 6 + 2 * 4, "proposer")
    assert forecast.calls.most == 2
    assert not search.server.requests
    assert not Path(".mulligan").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": shop(held_out=0)}, "no task is held out"),
        ({"tasks": shop(train=())}, "no train task"),
        ({"out": "prompt.md"}, "never changed"),
        ({"out": "bench.json"}, "not as a search left it"),
        ({"resume": True}, "no search to resume"),
        ({"model": "gpt"}, "does not name a model"),
    ],
)
def test_refusals_come_before_any_trial(search, options, message):
    with pytest.raises(MulliganError, match=message):
        search(FIX, **options)
    assert not list(Path().glob(".mulligan/runs/*"))


def test_everyday_words_and_what_the_original_says_are_no_copies():
    particulars = Particulars([task(**case("A101", True, "train", "Will Okafor"))], ["Up to 12.5."])
    assert particulars.among("Will it be late? You will check.\n12. Refund $12.50.") == []
    assert particulars.among("Ask Will about #a101, OKAFOR.") == ["A101", "okafor", "will"]


def test_a_text_without_spaces_is_sized_in_characters():
    rule = "退款之前必须先核实客户的身份。"
    assert changes.words_moved(f"请简短。{rule * 4}\n", "请简短。\n") == (60, 0)
    assert changes.words_moved(rule, rule.replace("客户", "VIP 订单")) == (2, 3)


def test_a_change_is_sized_in_words_and_undone_by_the_sentence():
    old, new = "Be brief. Be kind.\n", "Be very brief. Be kind. Ask first.\n"
    assert changes.words_moved(old, new) == (0, 3)
    assert changes.with_one_edit_undone(old, new) == [
        "Be very brief. Be kind.\n",
        "Be brief. Be kind. Ask first.\n",
    ]


def test_a_search_is_named_whole_when_its_customer_is_deleted(search, cli):
    found = search("Tell Ines no.")
    assert found.reason == "every proposal was rejected before it was run"
    messages = [{"role": "user", "content": "I am Ines."}, {"role": "assistant", "content": "No."}]
    Path("log.jsonl").write_text(json.dumps({"id": "chat-A101", "messages": messages}))
    cli("import", "log.jsonl")

    [named] = cli("conversations", "delete", "chat-A101", "--json").json["runs"]

    assert ["Ines" in each.read_text() for each in Path(named).glob("proposal-*")] == [True]
