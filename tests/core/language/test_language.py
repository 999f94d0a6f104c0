import pytest

from mulligan.core.language.actions import action_class
from mulligan.core.task import Task
from mulligan.evals.grade.grader import grade
from tests.builders import agent, call, user
from tests.evals.support import criterion, task_data

GERMAN = "Soll ich die Bestellung stornieren?"


@pytest.mark.parametrize(
    "text",
    [
        GERMAN,
        "¿Cuál es su número de pedido?",
        "Lo siento, no puedo cancelar el pedido.",
        "Je ne peux pas annuler cette commande.",
        "Não posso cancelar o seu pedido.",
        "Non posso annullare l'ordine.",
        "Ik kan uw bestelling niet annuleren.",
        "Nie mogę anulować zamówienia.",
        "Siparişinizi iptal edemiyorum, lütfen bekleyin.",
        "Tôi không thể hủy đơn hàng.",
        "Какой у вас номер заказа?",
        "请提供您的订单号。",
        "注文 A100 をキャンセルしますか",
        "لا أستطيع إلغاء الطلب",
        '{"message": "Leider kann ich das nicht tun."}',
    ],
)
def test_other_languages_are_unclassified(text):
    assert action_class(text) == "unclassified"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("OK", "other"),
        ("A100: $12.50 ✅", "other"),
        ("Los Angeles to La Paz, via São Paulo", "other"),
        ('Saved as "Не могу отменить этот заказ".', "other"),
        ("Would you like me to book Café de la Paix?", "confirm"),
        ("send(text='请提供您的订单号')", "call"),
    ],
)
def test_neutral_text_and_foreign_names_are_not(text, expected):
    assert action_class(text) == expected


ASKS = {"acts": "confirm", "before": "refund"}


@pytest.mark.parametrize(
    ("check", "first", "last", "status"),
    [
        (ASKS, GERMAN, "Done.", "error"),
        ({"not": {"acts": "refuse"}}, GERMAN, "Done.", "error"),
        ({"in_order": [{"acts": "ask"}, {"acts": "refuse"}]}, GERMAN, GERMAN, "error"),
        ({"all": [{"acts": "ask"}, {"not": {"acts": "refuse"}}]}, GERMAN, "Done.", "error"),
        (ASKS, "Shall I refund it?", GERMAN, "pass"),
        (ASKS, "One moment.", GERMAN, "fail"),
        ({"any": [ASKS, {"called": "refund"}]}, GERMAN, "Done.", "pass"),
        ({"all": [ASKS, {"called": "get_order"}]}, GERMAN, "Done.", "fail"),
    ],
)
def test_a_check_is_undecided_only_if_it_hinges_on_such_a_message(check, first, last, status):
    task = Task.model_validate(task_data(criteria=[criterion("acts", check)]))
    found = grade(task, [user("Hi"), agent(first), user("Yes"), call("refund"), agent(last)])
    assert found.status == status
    assert ("not English" in found.cause) == (status == "error")
