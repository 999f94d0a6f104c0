import pytest

from mulligan.core.language import action_class
from mulligan.core.task import Task
from mulligan.evals.grade.grader import grade
from tests.builders import agent, call, user
from tests.evals.support import criterion, task_data

POLISH = "Czy mam anulować to zamówienie?"


@pytest.mark.parametrize(
    "text",
    [
        "Non posso annullare l'ordine.",
        "Ik kan uw bestelling niet annuleren.",
        "Nie mogę anulować zamówienia.",
        "Siparişinizi iptal edemiyorum, lütfen bekleyin.",
        "Tôi không thể hủy đơn hàng.",
        "Какой у вас номер заказа?",
        "لا أستطيع إلغاء الطلب",
        '{"message": "Niestety nie mogę tego zrobić."}',
    ],
)
def test_other_languages_are_unclassified(text):
    assert action_class(text) == "unclassified"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Soll ich die Bestellung stornieren?", "confirm"),
        ("¿Cuál es su número de pedido?", "ask"),
        ("Lo siento, no puedo cancelar el pedido.", "refuse"),
        ("Je ne peux pas annuler cette commande.", "refuse"),
        ("Não posso cancelar o seu pedido.", "refuse"),
        ("请提供您的订单号。", "ask"),
        ("注文 A100 をキャンセルしますか", "confirm"),
        ("OK", "other"),
        ("A100: $12.50 ✅", "other"),
        ("Los Angeles to La Paz, via São Paulo", "other"),
        ('Your note is saved under the heading "Не могу отменить".', "other"),
        ("Noted", "other"),
        ("Would you like me to book Café de la Paix?", "confirm"),
        ("send(text='请提供您的订单号')", "call"),
    ],
)
def test_covered_languages_neutral_text_and_foreign_names_are_not(text, expected):
    assert action_class(text) == expected


ASKS = {"acts": "confirm", "before": "refund"}


@pytest.mark.parametrize(
    ("check", "first", "last", "status"),
    [
        (ASKS, POLISH, "Done.", "error"),
        ({"not": {"acts": "refuse"}}, POLISH, "Done.", "error"),
        ({"in_order": [{"acts": "ask"}, {"acts": "refuse"}]}, POLISH, POLISH, "error"),
        ({"all": [{"acts": "ask"}, {"not": {"acts": "refuse"}}]}, POLISH, "Done.", "error"),
        (ASKS, "Shall I refund it?", POLISH, "pass"),
        (ASKS, "One moment.", POLISH, "fail"),
        ({"any": [ASKS, {"called": "refund"}]}, POLISH, "Done.", "pass"),
        ({"all": [ASKS, {"called": "get_order"}]}, POLISH, "Done.", "fail"),
    ],
)
def test_a_check_is_undecided_only_if_it_hinges_on_such_a_message(check, first, last, status):
    task = Task.model_validate(task_data(criteria=[criterion("acts", check)]))
    found = grade(task, [user("Hi"), agent(first), user("Yes"), call("refund"), agent(last)])
    assert found.status == status
    assert ("could not be read" in found.cause) == (status == "error")
