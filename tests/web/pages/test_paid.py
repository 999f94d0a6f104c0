"""Each paid action from its page, through the providers' own clients, to a loopback provider."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.web.pages.paid_support import name_models, pay
from tests.web.pages.task_support import fields_of, fill, send
from tests.web.visitor import visible_text

pytestmark = pytest.mark.slow

NEW = "/tasks/new?finding=1"
EXPECTED = 'Refund only the fee.\r\nSay "5" <plainly>.'
CLAIM = "The agent tells the person that it refunded 5."
CORRECTION = [
    {"kind": "call", "tool": "refund_order", "arguments": {"order_id": "A100", "amount": 5}},
    {"kind": "agent", "text": "I refunded 5."},
]


def provider(request):
    """It plays each role, which it tells by the answer's schema."""
    asked = request.messages[0].text
    match sorted(request.schema["properties"]):
        case ["steps", "wrong_step"]:
            answer = {"wrong_step": 3, "steps": CORRECTION}
        case ["brief", "claims", "facts"]:
            claims = [{"id": "told", "claim": CLAIM}]
            answer = {"brief": "You want the fee on A100 back.", "facts": [], "claims": claims}
        case ["verdicts"]:
            ids = re.findall(r'"id": ?"(.*?)"', asked.partition("<criteria>")[2])
            ruling = {
                "reason": "It is so.",
                "steps": [],
                "met": "I refunded 5." in asked.partition("<criteria>")[0],
            }
            answer = {"verdicts": [{"id": id} | ruling for id in ids]}
        case ["findings"]:
            claim = {"step": 4, "quote": "I refunded 99", "reason": "Too much.", "mode": "Lavish"}
            claim |= {"severity": "high", "at_fault": "agent", "correction": CORRECTION[1:]}
            answer = {"findings": [claim] * ("I refunded 99" in asked)}
        case ["sentences"]:
            numbers = re.findall(r"(?m)^(\d+)\. ", asked) or [1]
            answer = {"sentences": [{"sentence": int(n), "labels": []} for n in numbers]}
    return json.dumps(answer)


@pytest.fixture
def server(models, cli):
    fill(cli)
    return models(provider)


def test_a_model_drafts_a_task_after_an_estimate_and_within_the_budget(server, cli, client):
    name_models("drafter", "judge")
    estimate = send(client, client.get(NEW), expected=EXPECTED)
    assert re.search(r"Estimate: \$.* drafts: \$.* judges: \$", visible_text(estimate.text))
    assert fields_of(estimate)["expected"] == EXPECTED
    assert pay(client, estimate, "0").status_code == 400
    assert not server.requests

    stopped = pay(client, estimate, "0.0001")
    assert "he budget was spent before the task was made" in stopped.text
    assert (len(server.requests), cli("tasks", "list", "--json").json) == (1, [])

    said = visible_text(pay(client, send(client, client.get(NEW), expected=EXPECTED)).text)
    assert CLAIM in said and "This task is sound" in said
    assert "Refund only the fee." in server.requests[0].messages[0].text


def test_a_judged_criterion_is_checked_by_the_judge_only_once_paid_for(server, client):
    name_models("judge")
    made = pay(client, send(client, client.get(NEW), like="good", expected=CLAIM))
    slug = made.url.params["slug"]
    form = client.get(f"/task/edit?slug={slug}&part=criterion")
    paid_for = len(server.requests)
    send(client, form, claim="The agent is exact about the sum.")
    estimate = client.submit(f"/task/check?slug={slug}")
    assert "judges: $" in visible_text(estimate.text)
    assert "judges: $" in visible_text(client.submit("/tasks/check").text)
    client.get("/tasks"), client.get("/benchmark.json"), client.get("/")
    assert len(server.requests) == paid_for

    assert "budget was spent before it was checked" in pay(client, estimate, "0.0001").text
    assert "This task is sound" in visible_text(pay(client, estimate).text)
    least, most = map(int, re.search(r"Calls: (\d+) to (\d+)", estimate.text).groups())
    assert least <= len(server.requests) - paid_for <= most
    assert "exact about the sum" in server.requests[-1].messages[0].text


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])
def test_a_models_review_becomes_a_finding_and_a_decision_that_waits(server, client, api):
    name_models("reviewer")
    settings = Path("mulligan.toml")
    settings.write_text(settings.read_text().replace("openai:", f"{api}:"))
    server.play = lambda request: provider(replace(request, schema={"properties": ["findings"]}))
    assert "2 conversations to read" in client.submit("/review/estimate", sample=2).text
    assert not server.requests
    said = visible_text(client.submit("/review/model", sample=2, budget="1").text)
    assert "read 2 conversations: 1 flagged, 1 finding, $" in said
    assert {each.api.partition("-")[0] for each in server.requests} == {api}
    assert "Too much." in client.text_of("/conversation?id=bad")
    assert re.search("Decide whether to fix .*Lavish", client.text_of("/"))


def test_the_reader_reads_for_the_detectors_only_once_paid_for(server, client):
    name_models("reader")
    estimate = client.submit("/review")
    assert "reads the words: $0.00 to $" in visible_text(estimate.text)
    assert "Estimate: $" in client.submit("/actions/diagnose").text
    assert not server.requests
    assert "read the words: $" in visible_text(pay(client, estimate).text)
    assert 0 < len(server.requests) <= int(re.search(r"Calls: 0 to (\d+)", estimate.text)[1])


def test_what_needs_no_model_asks_for_no_budget(server, client):
    name_models("judge", "reviewer")
    assert "2 conversations read" in visible_text(client.submit("/review").text)
    assert send(client, client.get(NEW), like="good").url.path == "/task"
    assert not server.requests
