"""From a log in a team's own format to a shipped fix and an accepted rule, in a browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mulligan.web.server.access import LARGEST_UPLOAD
from tests.web.pages.paid_support import name_models
from tests.web.pages.test_rules import DRAFTS, POLICY
from tests.web.pages.test_upload import chats

pytestmark = pytest.mark.slow

PATIENCE = 60_000


def desk_log():
    rows = []
    for n in range(40):
        failed = n < 20 and n % 4
        call = {"name": "refund_order", "input": {"order_id": f"A{n}00", "amount": 20 + n}}
        events = [
            ("inbound", {"text": f"Can you refund order A{n}00, please?"}),
            ("tool", call | {"output": "Error: order is closed" if failed else "ok"}),
            ("outbound", {"text": f"I have refunded order A{n}00."}),
        ]
        for minute, (event, payload) in enumerate(events):
            at = f"2026-03-{1 + n // 10:02}T10:{minute:02}:00Z"
            rows.append({"sid": f"s{n}", "ts": at, "event": event, "payload": payload})
    Path("desk.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "desk.jsonl"


def test_from_an_unknown_log_to_a_fix_and_a_rule(models, serving, tab, faults_seen):
    models(lambda request: json.dumps({"rules": DRAFTS}))
    name_models("drafter")
    tab.set_default_timeout(PATIENCE)
    faults = []

    def see(words):
        expect(tab.get_by_text(words).first).to_be_visible(timeout=PATIENCE)
        faults.extend(faults_seen())

    def press(name, role="button"):
        tab.get_by_role(role, name=name).first.click()

    with serving() as served:
        tab.goto(served.url)
        press("Upload logs", "link")
        see("Log files")
        tab.get_by_label("Log files").set_input_files(desk_log())
        press("Upload")
        see("How should this file be read?")
        press("Import it like this")
        see("Your logs are in")
        press("Look for mistakes")
        tab.get_by_text("Last run from here").wait_for()
        press("Overview", "link")
        press("Failed write", "link")
        tab.get_by_label("It went out at").fill("2026-03-03T00:00")
        press("Mark the fix shipped")
        see("Does its fix hold?")
        press("Overview", "link")
        see("Do the fixes hold?")
        press("Rules", "link")
        tab.get_by_label("The policy").fill(POLICY)
        press("Estimate the cost")
        see("Estimate: $")
        tab.get_by_label("Budget in US dollars").fill("1")
        tab.keyboard.press("Enter")
        see("It marks 9 steps")
        press("Accept Over the cap")
        tab.get_by_text("is a rule now").wait_for()
    assert faults == []
    assert "args.amount <= 50" in Path("mulligan.toml").read_text()


def test_a_slow_upload_shows_progress_and_goes_once_and_a_large_one_never(serving, tab):
    sent = []
    tab.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    with Path("large.jsonl").open("wb") as large:
        large.truncate(LARGEST_UPLOAD + 1)
    chat = {"messages": [{"role": "user", "content": "Hello. " * 60_000}]}
    Path("small.jsonl").write_text(json.dumps(chat))
    with serving() as served:
        tab.goto(f"{served.url}/upload")
        tab.get_by_label("Log files").set_input_files("large.jsonl")
        tab.get_by_role("button", name="Upload").click()
        expect(tab.get_by_role("alert")).to_contain_text("1 GiB at most")
        assert sent == []

        line = {"offline": False, "latency": 100, "downloadThroughput": -1}
        tab.context.new_cdp_session(tab).send(
            "Network.emulateNetworkConditions", line | {"uploadThroughput": 200_000}
        )
        tab.get_by_label("Log files").set_input_files("small.jsonl")
        tab.get_by_role("button", name="Upload").dblclick()
        expect(tab.get_by_role("status")).to_contain_text(re.compile(r"[1-9]\d?% sent"))
        tab.get_by_text("Your logs are in").wait_for(timeout=PATIENCE)
    assert len(sent) == 1


def test_the_overview_knows_of_a_review_that_found_nothing(cli, serving, tab):
    Path("chats.jsonl").write_bytes(chats(3))
    cli("import", "chats.jsonl")
    with serving() as served:
        tab.goto(served.url)
        expect(tab.get_by_text("Nothing is reviewed yet")).to_be_visible()
        tab.get_by_role("button", name="Look for mistakes").first.click()
        tab.get_by_text("Last run from here").wait_for()
        tab.get_by_role("link", name="Overview").click()
        expect(tab.get_by_role("main")).to_contain_text("A review read 3 of your 3 conversations")
        expect(tab.get_by_text("Nothing is reviewed yet")).to_have_count(0)
