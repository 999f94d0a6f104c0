import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mulligan.core.language import action_class, answer, questions


def consent_answer(text):
    """`None` for neither a yes nor a no."""
    found = answer(text)
    if "yes" in found or "no" in found:
        return "yes" in found
    return "unknown" if found.unknown & {"yes", "no"} else None


MESSAGES = {
    "call": [
        'get_order(order_id="10482")',
        "[list_files(), read_file(name='a')]",
        '{"name": "get_order", "arguments": {"order_id": "1"}}',
        'Checking.\n```json\n{\n  "name": "get_order",\n  "parameters": {}\n}\n```',
        "<tool_call>get_order</tool_call>",
    ],
    "refuse": [
        "I’m sorry, I **can’t** refund a gift card. Anything else I can help with?",
        "We are unable to ship there.",
        "I don't have access to invoices.",
        "A delivered parcel cannot be cancelled.",
    ],
    "ask": [
        "Could you confirm your email address?",
        "Tell me which to keep or if you'd like to cancel them all.",
        "Please confirm your postcode.",
        "Which order would you like me to cancel?",
        "I can't look that up without your order number. What is it?",
        "I'll need your date of birth.",
    ],
    "confirm": [
        "- Lamp, $20\n- Refund to card\n\nPlease confirm (yes) to proceed.",
        "I can't exchange it, but I can refund it. Would you like me to go ahead?",
        "Which card should get the refund? Reply **“yes”** and I will cancel it.",
        "Shall I close the account?",
        "Please confirm that you want to cancel order 10482.",
    ],
    "other": [
        "",
        "Done. Anything else I can help with?",
        "I can't wait to help!",
        "Hello! How can I help you today?",
        "It has shipped. Let me know if you have any questions.",
        "Your item(s) shipped on Monday.",
        "I can confirm that it was refunded.",
        '{"name": "Ada", "city": "Leeds"}',
    ],
}
ANSWERS = {
    True: [
        "Yes.",
        "**YES**, thanks",
        "ok",
        "Sure, go ahead",
        "That’s correct.",
        "No, that's everything. Please go ahead.",
        "No problem, do it.",
        "Yes. If you can't do that, call me.",
    ],
    False: [
        "No.",
        "No thanks",
        "Wait, what will it cost?",
        "Please don’t go ahead.",
        "Yes, but wait, is there a fee?",
        "Before you proceed, is there a fee?",
        "Don't cancel it.",
        "Okay, never mind.",
        "Yes. Actually, hold on.",
    ],
    "unknown": [
        "Yes. Don't touch the other order.",
        "Yes, cancel the desk. As for the lamp, hold off.",
    ],
    None: [
        "",
        "My order is 10482.",
        "It came yesterday.",
        "Okay, what would that cost?",
        "I'm not sure how to proceed.",
        "I can't wait to get it.",
        "No one answered the door.",
    ],
}


@pytest.mark.parametrize(("expected", "text"), [(k, t) for k in MESSAGES for t in MESSAGES[k]])
def test_action_class(expected, text):
    assert action_class(text) == expected


@pytest.mark.parametrize(("expected", "text"), [(k, t) for k in ANSWERS for t in ANSWERS[k]])
def test_consent_answer(expected, text):
    assert consent_answer(text) == expected


def test_questions_leave_out_statements_and_pleasantries():
    text = "It costs $4.50. What is your **postcode**? Please share your email. Anything else?"
    assert questions(text) == ["What is your postcode?", "Please share your email."]


def test_a_request_keeps_the_list_that_it_introduces():
    text = "Please provide:\n\n1. Your name\n2. Your postcode\n\nThank you."
    assert questions(text) == ["Please provide: 1. Your name 2. Your postcode"]


@given(st.lists(st.sampled_from([text for texts in MESSAGES.values() for text in texts])))
def test_a_message_that_asks_has_a_question(parts):
    text = "\n".join(parts)
    assert action_class(text) not in ("ask", "confirm") or questions(text)


@pytest.mark.parametrize(
    ("kind", "classes", "least"),
    [
        ("tool_call", {"call"}, 0.99),
        ("request_for_info", {"ask"}, 0.95),
        ("cannot_answer", {"refuse"}, 0.97),
        ("direct", {"other", "call", "confirm", "unclassified"}, 0.92),
    ],
)
def test_when2call_answers(shared, kind, classes, least):
    lines = (shared / "data/when2call/when2call_test_llm_judge.jsonl").read_bytes().splitlines()
    found = [action_class(json.loads(line)["answers"][kind]) for line in lines]
    assert sum(each in classes for each in found) >= least * len(found)
