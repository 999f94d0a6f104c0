import asyncio

import pytest

from mulligan.core.language.tongues import YES, language_of
from mulligan.evals.run.person import Script
from mulligan.models.words import Words
from tests.builders import agent, user
from tests.evals.support import task

CONFIRM = "Shall I go ahead with the refund?"
FACT = {"text": "It was a gift.", "asked_by": ["why"]}


def converse(replies, references=(), **person):
    script, steps = Script(task(person=person, references=list(references)), Words()), []
    for reply in [*replies, *["Done."] * 5]:
        if (message := asyncio.run(script.speak(steps))) is None:
            break
        steps += [user(message.text), agent(reply)]
    return [step.text for step in steps[::2]], script.off_script


def test_a_fact_is_given_when_asked_and_uses_no_turn():
    assert converse(["Why express?"], turns=["a", "b"], facts=[FACT])[0] == ["a", FACT["text"], "b"]


@pytest.mark.parametrize(
    ("note", "brief", "said"),
    [
        ("Your name is Mia Li.", "", "My name is Mia Li."),
        ("You are away, and your son gave you it.", "", "I am away, and my son gave me it."),
        ("You weren't told that you owe $18.", "", "I wasn't told that I owe $18."),
        ("The customer's zip code is 85033.", "", "My zip code is 85033."),
        ("The user only flies on Fridays.", "", "I only fly on Fridays."),
        ("She wants her fee sent to her.", "She is upset.", "I want my fee sent to me."),
        ("Her name is Ann.", "You book for a friend.", "Her name is Ann."),
        ("Your site told me so.", "", "Your site told me so."),
        ("Es war ein Geschenk.", "", "Es war ein Geschenk."),
    ],
)
def test_a_fact_is_said_in_the_persons_own_voice(note, brief, said):
    facts = [FACT | {"text": note}]
    assert converse(["Why express?"], turns=["a"], facts=facts, brief=brief)[0] == ["a", said]


def test_a_fact_is_not_given_for_a_statement_with_the_same_word():
    assert converse(["That is why it was late."], turns=["a"], facts=[FACT]) == (["a"], 0)


def test_a_question_in_another_language_is_off_script_too():
    assert (
        converse(["Können Sie mir bitte die Nummer Ihrer Bestellung nennen?"], turns=["a"])[1] == 1
    )


def test_consent_is_given_once_a_turn():
    assert converse([CONFIRM, CONFIRM], turns=["a"]) == (["a", "Yes."], 1)


def test_the_next_turn_may_answer_a_request_for_consent_itself():
    assert converse([CONFIRM], turns=["a", "No, wait."]) == (["a", "No, wait."], 0)


def test_no_consent_is_given_where_the_task_has_none():
    assert converse([CONFIRM], turns=["a"], on_confirm=None) == (["a"], 1)


def test_a_question_is_off_script_where_the_next_turn_was_no_answer():
    steps = [user("a"), agent("Done."), user("b")]
    references = [{"label": "production", "expect": "fail", "steps": steps}]
    question = "What is your postcode?"
    assert converse([question], references, turns=["a", "b"]) == (["a", "b"], 1)
    assert converse([question], turns=["a", "b"]) == (["a", "b"], 0)


@pytest.mark.parametrize(
    ("request_", "question", "yes"),
    [
        ("Please cancel my order.", "Shall I cancel order 10318 for you?", "Yes."),
        ("Bitte stornieren Sie meine Bestellung.", "Soll ich die Bestellung stornieren?", "Ja."),
        ("Quiero cancelar mi pedido.", "¿Desea que cancele el pedido 10318?", "Sí."),
        ("Je veux annuler ma commande.", "Voulez-vous que j'annule la commande ?", "Oui."),
        ("Quero cancelar o meu pedido.", "Posso cancelar o pedido 10318?", "Sim."),
        ("注文をキャンセルしてください。", "ご注文をキャンセルしてもよろしいですか？", "はい。"),
        ("请取消我的订单。", "需要我为您取消这个订单吗？", "是的。"),
    ],
)
def test_the_person_consents_in_their_language(request_, question, yes):
    on_confirm = YES[language_of(request_)]
    assert converse([question], turns=[request_], on_confirm=on_confirm) == ([request_, yes], 0)


def test_no_consent_is_given_to_words_that_cannot_be_read():
    assert converse(["Czy mam anulować to zamówienie?"], turns=["a"])[0] == ["a"]


def test_none_is_put_before_a_next_turn_that_may_be_a_no():
    turns = ["a", "Nie, proszę tego nie robić."]
    assert converse([CONFIRM], turns=turns)[0] == turns
