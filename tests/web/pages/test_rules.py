import json
from pathlib import Path

import pytest

from tests.web.pages.paid_support import name_models, pay
from tests.web.pages.task_support import fields_of, fill
from tests.web.visitor import visible_text

CAP, LOOK = "Never refund more than 50.", "Look an order up before you refund it."
POLICY = f"{CAP}\n{LOOK}\nBe <b>kind</b>."
DRAFTS = [
    {"name": name, "sentence": sentence, "tools": ["refund_order"], "require": require}
    for name, sentence, require in (
        ("Over the cap", CAP, "args.amount <= 50"),
        ("Unseen order", LOOK, "args.order_id in seen.order_id"),
    )
]


@pytest.fixture
def drafter(models, cli):
    server = models(lambda request: json.dumps({"rules": DRAFTS}))
    name_models("drafter")
    fill(cli)
    return server


def test_a_rule_of_the_settings_is_shown_in_words_with_what_it_marks(cli, client):
    rule = 'name = "Unchecked"\nnever = "refund_order"\nbefore = "check_identity"'
    Path("mulligan.toml").write_text(f"[[review.rules]]\n{rule}")
    assert "What it marks is not known yet" in client.text_of("/rules")
    fill(cli)
    said = client.text_of("/rules")
    assert "must not use refund_order before check_identity has succeeded" in said
    assert "It marks 2 steps, in 2 of the 2 conversations" in said
    assert "/conversation?id=bad#step-3" in client.get("/rules").text


def test_an_edit_of_the_settings_counts_at_once_and_a_broken_one_is_named(cli, client):
    fill(cli)
    assert "Unchecked" not in client.text_of("/rules")
    Path("mulligan.toml").write_text('[[review.rules]]\nname = "Unchecked"\nnever = "refund_order')
    assert "mulligan.toml: this is not valid TOML" in visible_text(client.submit("/review").text)
    Path("mulligan.toml").write_text(Path("mulligan.toml").read_text() + '"')
    client.submit("/review")
    assert len(client.site.workspace.findings.list(mode="Unchecked")) == 2


@pytest.mark.slow
def test_rules_are_drafted_under_a_budget_then_accepted_and_rejected(drafter, cli, client):
    estimate = client.submit("/rules/draft", policy=POLICY)
    assert "Estimate: $" in estimate.text
    refused = pay(client, estimate, "much")
    assert (refused.status_code, fields_of(refused)["policy"]) == (400, POLICY)
    assert not drafter.requests

    said = visible_text(pay(client, estimate).text)
    assert CAP in drafter.requests[0].messages[0].text
    assert "2 drafts" in said and "No rule covers 1 of its 3 sentences Be <b>kind</b>." in said
    assert f"“{CAP}”" in said and "It marks 1 step, in 1 of the 2 conversations" in said
    assert "What it requires there: the amount of this call is at most 50" in said
    assert "Accept or reject drafted rules Over the cap Unseen order" in client.text_of("/")

    for _ in range(2):
        assert "In use" in client.submit("/rules/accept", name="Over the cap").text
    assert client.submit("/rules/reject", name="Over the cap").status_code == 400
    assert "Not in use" in client.submit("/rules/reject", name="Unseen order").text
    assert "Over the cap: 1 mistake" in visible_text(client.submit("/review").text)

    cli("rules", "accept", "Unseen order")
    assert "Not in use" not in client.text_of("/rules")


def test_with_no_policy_in_the_logs_it_asks_for_one(drafter, client):
    answer = client.submit("/rules/draft")
    assert answer.status_code == 400 and "Paste the policy below" in answer.text


def test_a_model_with_no_price_is_not_called(models, cli, client):
    server = models(lambda request: "{}")
    name_models("drafter", price=None)
    fill(cli)
    estimate = client.submit("/rules/draft", policy=POLICY)
    assert "no budget can be kept" in estimate.text and "budget" not in fields_of(estimate)
    assert "price is unknown" in visible_text(pay(client, estimate).text)
    assert [each for each in server.requests if CAP in each.messages[0].text] == []
    assert POLICY in fields_of(client.get("/rules"))["policy"].replace("\r", "")
