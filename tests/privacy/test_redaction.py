import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mulligan.core.conversation import Outcome
from mulligan.core.errors import MulliganError
from mulligan.core.tools import ToolDefinition
from mulligan.core.tools.identifiers import looks_like_identifier
from mulligan.ingest.messages.events import Requested, Returned, Said
from mulligan.ingest.traces.spans import Span
from mulligan.privacy.redaction import Redactor
from tests.builders import agent, call, conversation, user

redactor = Redactor(b"key")
EMAIL = "ann@shop.test"
CARD = "4111111111111111"
KEY = "sk-" + "a1B2" * 6


def marked(text):
    """The redacted text, with each stand-in shown as its kind."""
    redacted = re.sub(r"user_\w{14}@redacted\.example", "<email>", redactor.value(text))
    return re.sub(r"redacted_([a-z]+)_[0-9a-f]{14}", r"<\1>", redacted)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Write to o'neil+x@mail.shop.test.", "Write to <email>."),
        ("我的邮箱是ann@shop.test。", "我的邮箱是<email>。"),
        (r'Got {"note": "hi\nann@shop.test"}', r'Got {"note": "hi\n<email>"}'),
        ("https://t.test/?u=ann%40shop.test&x=1", "https://t.test/?u=<email>&x=1"),
        ("(212) 555-0100, or +44 20 7946 0958.", "<phone>, or <phone>."),
        ("Try 020 7946 0958 or 06 12 34 56 78", "Try <phone> or <phone>"),
        ("Try +91 987 654 3210 or +353 123 456 7890", "Try <phone> or <phone>"),
        ("+1 212 555 0100 3 times", "<phone> 3 times"),
        ("My phone number is 2125550100.", "My phone number is <phone>."),
        ("Use 4111 1111 1111 1111 123 or 3782-822463-10005", "Use <card> 123 or <card>"),
        (f"Key {KEY}, AKIA{'A1' * 8}", "Key <secret>, <secret>"),
        ("Authorization: Bearer abc123def456", "Authorization: Bearer <secret>"),
        ("postgres://app:hunter2@db.test/x", "postgres://app:<secret>@db.test/x"),
        ("My password is hunter2.", "My password is <secret>."),
        ("DB_PASSWORD=swordfish x", "DB_PASSWORD=<secret> x"),
        ("sent {'api_key': 'two words'}", "sent {'api_key': '<secret>'}"),
        ("/a?access_token=abcdef&page_token=abcdef", "/a?access_token=<secret>&page_token=abcdef"),
        ("a -----BEGIN PRIVATE KEY-----\nAb+/\n-----END PRIVATE KEY----- b", "a <secret> b"),
    ],
)
def test_what_is_caught(text, expected):
    assert marked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Item 6086499569 of order #W2378156, and 112-1234567-1234567",
        "Smartphone: 1801728040",
        "1a2b3c4d-0123-4567-8901-abcdefabcdef",
        "At 1768487400, 1768487400000, 1768487400000000 or 2026-01-15T14:30:00+01:00",
        "On 01.02.2026 10:30 or 01-02-2026 10 people paid 1,234,567.89",
        "Tracking 1Z999AA10123456784, 9400 1000 0000 0000 0000 00, ZIP 02134-1234",
        f"Tracking number {CARD}; order number 212-555-0100; 4111111111111112",
        f"At +37.7749295, 0.{CARD}, 192.168.100.200, 550e8400-e29b-41d4-a716-446655440000",
        "The token is invalid. password: the user's password. max_tokens=4096",
        "Use sk-learn-compatible-models and Bearer authentication. Shopping: 1234",
    ],
)
def test_what_is_left_alone(text):
    assert redactor.value(text) == text


@pytest.mark.parametrize(
    "spellings",
    [
        ["Ann@X.com", "ann@x.com", "ann%40x.com"],
        ["212-555-0100", "(212) 555 0100", "+12125550100", "1.212.555.0100"],
        ["+44 20 7946 0958", "+44 (0)20 7946 0958", "020 7946 0958", "0044 20 7946 0958"],
        [CARD, "4111-1111-1111-1111"],
    ],
)
def test_one_value_gets_one_stand_in_that_is_an_identifier_and_depends_on_the_key(spellings):
    (stand_in,) = set(map(redactor.value, spellings))
    assert looks_like_identifier(stand_in)
    assert stand_in != Redactor(b"other").value(spellings[0])


def test_different_values_stay_different():
    assert redactor.value("212-555-0100") != redactor.value("312-555-0100")


def test_every_place_in_a_conversation_is_covered():
    result = {EMAIL: [{"card": int(CARD), "body": json.dumps(json.dumps({"password": "sesame"}))}]}
    original = conversation(
        user(EMAIL),
        call("find", result, phone=2125550100, headers=[{"name": "X-Api-Key", "value": "sesame"}]),
        agent(KEY),
        id=EMAIL,
        instructions=EMAIL,
        tools=[ToolDefinition(name="find", description=EMAIL, parameters={"default": EMAIL})],
        outcome=Outcome(task=EMAIL, reward=1.0, scores={EMAIL: EMAIL}),
        **dict.fromkeys(("tags", "links"), (EMAIL,)),
        **dict.fromkeys(("model", "version", "source"), EMAIL),
    )
    redacted = redactor.conversation(original)
    assert not re.search(f"{EMAIL}|{CARD}|{KEY}|sesame|2125550100", redacted.model_dump_json())
    assert redacted.steps[1].arguments["phone"] == redactor.value("212-555-0100")
    assert redacted.passed
    assert redactor.conversation(redacted) == redacted
    assert original.id == EMAIL


def test_every_place_in_a_span_is_covered():
    events = [
        Said("user", EMAIL),
        Requested("f", json.dumps({"pin": 90210})),
        Returned({"a": EMAIL}),
    ]
    texts = dict.fromkeys(("instructions", "arguments", "result", "session", "link"), EMAIL)
    span = Span(EMAIL, "s", input=events, output=events, tags=[EMAIL], **texts)
    redacted = redactor.value(span)
    assert not re.search(f"{EMAIL}|90210", repr(redacted))
    assert redacted.session == redactor.value(EMAIL)
    assert redactor.value(redacted) == redacted


def test_a_value_labelled_once_is_replaced_in_the_message_that_gave_it():
    said, called = redactor.conversation(
        conversation(user("2125550100, hunter2."), call("f", phone="2125550100", pwd="hunter2"))
    ).steps
    assert said.text == "{phone}, {pwd}.".format(**called.arguments)
    assert "hunter2" not in said.text


def test_a_longer_record_redacts_the_steps_that_it_repeats_alike():
    steps = [user("2125550100"), agent("Name?"), user("Ann"), call("f", phone="2125550100")]
    steps += [agent("Found 2125550100.")]
    whole = redactor.conversation(conversation(*steps)).steps
    assert whole[-1].text == f"Found {whole[3].arguments['phone']}."
    for length in (2, 4):
        assert redactor.conversation(conversation(*steps[:length])).steps == whole[:length]


def test_schemas_flags_and_references_keep_their_meaning():
    schema = {"properties": {"password": {"type": "string", "minLength": 128}}}
    result = {"password": None, "secret": True, "order_id": CARD, "next_page_token": "abc"}
    original = conversation(
        call("f", result, body='{ "total_tokens":  1234 }'),
        tools=[ToolDefinition(name="f", parameters=schema)],
    )
    assert redactor.conversation(original) == original


def test_the_users_own_patterns():
    own = Redactor(b"key", [r"(?i)member-(\d+)", r"\d{3}", "x*"])
    redacted = own.value(f"MEMBER-42 {EMAIL}")
    assert re.fullmatch(rf"redacted_text_\w{{14}} {redactor.value(EMAIL)}", redacted)
    assert own.value(redacted) == redacted
    with pytest.raises(MulliganError, match="not a valid pattern"):
        Redactor(b"key", ["("])


PIECES = [EMAIL, CARD, KEY, "212-555-0100", "+44 20", "password", "Bearer ", *' :="@.-+1a\n{}']


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redactor.conversation(conversation(user(text), call("f", {text: text}, token=text)))
    assert redactor.conversation(once) == once


@pytest.mark.parametrize("piece", ["a", "1", "1 ", "a.", "a'", "a@", "+1-", "eyJ-", r"\na"])
def test_long_runs_do_not_backtrack(piece):
    assert marked(f"{piece * 30_000} {EMAIL} {KEY}").endswith(" <email> <secret>")
