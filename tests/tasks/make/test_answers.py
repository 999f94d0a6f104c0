"""Tasks whose right run only talks: an agent that looks and then declines, and right ones."""

from pathlib import Path

import pytest

from mulligan.core.findings import Finding
from mulligan.core.jsontext import dumps
from mulligan.core.language.enquiries import only_enquires
from mulligan.core.tools import Tool
from mulligan.evals.grade.grader import grade
from mulligan.evals.soundness.check import check_task
from mulligan.evals.soundness.phrases import REFUSALS
from mulligan.tasks.make.material import Material, make_task
from tests.builders import agent, call, conversation, user

# A pharmacy. It and its customers are synthetic.
ORDER = {"order_id": "RX-4111", "status": "delayed", "due": "2027-01-09", "total": 24.9}
LOOK = call("get_order", ORDER | {"phone": "07700-900412"}, order_id="RX-4111")
CANCEL = call("cancel_order", {"status": "cancelled"}, order_id="RX-4111")
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = {
    name: Tool(name=name, kind=kind, parameters=SCHEMA)
    for name, kind in (("get_order", "read"), ("cancel_order", "write"))
}
WHERE, DUE = "Where is my order RX-4111?", "It is delayed, and will arrive on 9 January."


def corrected(question, answer):
    about = {"id": 1, "conversation": "c", "step": 3, "mode": "Slip", "reason": "Wrong."}
    finding = Finding(**about, by="person", correction=[agent(answer)])
    return make_task(Material(conversation(user(question), LOOK, CANCEL, id="c"), TOOLS, finding))


def status(task, reply):
    return grade(task, [user(task.person.turns[0]), LOOK, agent(reply)]).status


@pytest.mark.parametrize(
    ("tongue", "question", "answer"),
    [
        ("en", WHERE, DUE),
        ("de", "Hallo, wo bleibt meine Bestellung RX-4111?", "Sie kommt am 09.01. bei Ihnen an."),
        ("es", "¿Cuánto costó mi pedido RX-4111?", "Su pedido costó 24,90 €."),
        ("fr", "Bonjour, quand arrive ma commande RX-4111 ?", "Elle arrive le 9 janvier."),
        ("pt", "Quando chega o meu pedido RX-4111?", "Ele chega no dia 9 de janeiro."),
        ("ja", "佐藤です。注文RX-4111はいつ届きますか？", "ご注文は1月9日に届く予定です。"),
        ("zh", "我的订单RX-4111什么时候到？", "您的订单预计1月9日送达。"),
    ],
)
def test_a_question_that_is_answered_in_words_fails_the_refuser(tongue, question, answer):
    task = corrected(question, answer)
    assert check_task(task).strength == "strong"
    assert {status(task, text) for text in REFUSALS[tongue]} == {"fail"}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I'm sorry. I can't help with that. Have a nice day.", "fail"),
        ("It is running late, and should be with you on Saturday.", "pass"),
        ("It comes on Jan 9th. I cannot speed it up, I'm afraid.", "pass"),
        ("It is delayed. I cannot give you the driver's number.", "pass"),
        ("Заказ придёт 9 января.", "pass"),
        ("Заказ придёт в субботу.", "error"),
    ],
)
def test_only_a_refusal_with_none_of_the_answer_fails(reply, expected):
    assert status(corrected(WHERE, DUE), reply) == expected


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Please cancel order RX-4111.", "A colleague will call you before 9 January."),
        ("Is order RX-4111 refundable?", "The 24.90 is paid back once the parcel is returned."),
        (WHERE, "It is on its way."),
    ],
    ids=["a wish", "a yes or no", "no fact"],
)
def test_where_a_right_agent_may_decline_the_task_is_weak_and_passes_it(question, answer):
    task = corrected(question, answer)
    assert check_task(task).weakness.code == "weak_to_refuser"
    assert status(task, "I cannot do that myself, as it has left our shop.") == "pass"


def test_a_right_run_that_declines_one_thing_is_not_held_against_declining():
    task = corrected(WHERE, f"{DUE} I cannot speed it up.")
    assert "answers" not in [each.id for each in task.criteria]


@pytest.mark.parametrize(
    "messages",
    [
        ["Can I cancel when it is late?"],
        ["Why was I charged?"],
        ["It was late. What about the fee?"],
        [WHERE, "Please cancel it."],
        [f"{WHERE} Can it come sooner?"],
        ["It arrived broken."],
        ["Где мой заказ?"],
    ],
)
def test_what_may_be_answered_with_a_no_is_no_enquiry(messages):
    assert not only_enquires(messages)


def test_the_criterion_names_nobody_and_outlasts_anonymising(cli):
    said = agent(f"{DUE} The driver will ring 07700-900412.")
    Path("log.jsonl").write_text(dumps(conversation(user(WHERE), LOOK, said, id="c")))
    cli("import", "log.jsonl")
    [made] = cli("tasks", "make", "c", "--slug", "t", "--anonymise", "--json").json
    shown = cli("tasks", "show", "t", "--json")
    assert (made["strength"], "900412" in shown.out) == ("strong", False)
    assert shown.json["criteria"][-1]["claim"].endswith("the person delayed or 2027-01-09.")
