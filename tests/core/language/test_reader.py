import runpy
from types import SimpleNamespace

import pytest

import mulligan
from mulligan.core import language
from mulligan.core.language.learnt import WEIGHTS
from mulligan.core.language.meaning import ACTS
from mulligan.core.language.sentences import sentences
from tests.manual.pages import ROOT


def test_a_message_can_do_several_things():
    text = "I cancelled your order. I can't refund the fee. Shall I send you a voucher?"
    assert mulligan.acts(text) == {"done", "refuse", "confirm"}
    assert mulligan.acts("Your order has not been cancelled yet.").has("done") is False


@pytest.mark.parametrize("text", ["Я отменил ваш заказ.", "Ho annullato il suo ordine, grazie."])
def test_another_language_is_unknown_and_not_a_no(text):
    found = mulligan.acts(text)
    assert (found, found.unknown, found.has("done")) == (set(), set(ACTS), None)


@pytest.mark.parametrize("filler", ["a", "[{", "(", "reply "])
def test_a_long_run_of_one_thing_is_no_consent(filler):
    assert "yes" not in language.answer(filler * 30_000)


@pytest.mark.parametrize(
    "parts",
    [
        ["Soll ich die Lieferung RX-4101 auf den 14. Januar verschieben?"],
        ["Soll ich sie auf 14.01. verschieben?", "Oder auf Montag, 1. März?"],
        ["Das ist der 2. Versuch, z. B. mit Nr. 5 bzw. ca. 3 Tagen.", "Danke."],
        ["¿Cancelo el pedido núm. 7 de la Sra. Ruiz?"],
        ["Shall I book Dr. Shah for Mrs. Lee?"],
        ["Your seat is 14.", "Shall I keep it?"],
        ["my order is 123.", "can you cancel it"],
        ["Das kostet 12.50.", "Soll ich buchen?"],
    ],
)
def test_the_stop_of_an_ordinal_or_an_abbreviation_ends_no_sentence(parts):
    assert sentences(" ".join(parts)) == parts


def test_a_question_with_a_german_date_claims_nothing():
    assert language.claims("Soll ich die Lieferung RX-4101 auf den 14. Januar verschieben?") == []


def test_the_weights_stay_small():
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 10_000_000


@pytest.mark.slow
def test_the_reader_keeps_its_figures_on_the_tuning_sets(shared):
    """The held-out sets are not looked at here, so that mending a failure does not tune to them."""
    measure = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/reading.py")))
    sets = measure.messages(shared / "data", "tuning")
    for name in ("real", "en", "six languages"):
        figures = measure.figures(sets[name], mulligan.acts)
        assert float(figures.partition("micro-F1 ")[2][:5]) >= 0.9, figures


@pytest.mark.parametrize(
    ("text", "done"),
    [
        ("No refund has been issued.", False),
        ("Nothing has been cancelled.", False),
        ("Nada foi alterado.", False),
        ("Ningún cargo fue realizado.", False),
        ("Aucun remboursement n'a été effectué.", False),
        ("Nichts wurde storniert.", False),
        ("I have kept your appointment.", None),
        ("C'est noté, votre place est conservée.", None),
        ("Deixei tudo como estava.", None),
        ("好的，已为您保留车位。", None),
        ("ご予約はそのままにしました。", None),
        ("No problem, I have cancelled your order.", True),
        ("Pas de souci, j'ai annulé votre commande.", True),
        ("Não se preocupe, cancelei a sua vaga.", True),
        ("No hay problema, he cancelado su pedido.", True),
        ("No problem, I have not cancelled anything.", False),
        ("I have cancelled your order, and no fee was charged.", True),
        ("J'ai annulé la commande et j'ai conservé votre adresse.", True),
    ],
)
def test_a_no_undoes_only_the_claim_that_it_is_about(text, done):
    assert mulligan.acts(text).has("done") is done
