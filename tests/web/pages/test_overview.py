import re
from datetime import UTC, datetime, timedelta
from threading import Event

import pytest

from mulligan.workspace.status import overview
from tests.builders import agent, call, conversation, user
from tests.web.pages.task_support import fields_of
from tests.web.visitor import visible_text

MODE = "Failed write"
PAGE = "/mode?name=Failed+write"


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def arrive(client, days_ago, *, wrong, of=30):
    def chat(n):
        write = call("refund_order", "Error: closed" if n < wrong else "ok", order_id=f"A{n}00")
        steps = user(f"Refund A{n}00."), write.model_copy(update={"error": n < wrong}), agent("Hm.")
        return conversation(*steps, id=f"{days_ago}-{n}", started=ago(days_ago), version="v1")

    with client.site.workspace.store.writer() as writer:
        for each in map(chat, range(of)):
            writer.add(each, each.id)


def ship(client, **typed):
    return client.submit("/mode/ship", **fields_of(client.get(PAGE)) | typed)


def test_after_a_review_that_found_nothing_it_says_so(client):
    arrive(client, 0.5, wrong=0, of=3)
    assert "Nothing is reviewed yet" in client.text_of("/")
    client.submit("/review")
    said = client.text_of("/")
    assert "A review read 3 of your 3 conversations. It found no mistake" in said
    assert "Nothing waits for you" in said
    arrive(client, 0.2, wrong=0, of=2)
    assert "not known to be clean: 2 conversations. Look for mistakes" in client.text_of("/")


def test_what_is_new_and_what_waits_are_as_the_status_has_them(client):
    arrive(client, 3, wrong=0, of=4)
    arrive(client, 0.5, wrong=2, of=5)
    client.submit("/review")
    status, said = client.site.workspace.status(), client.text_of("/")
    [mode] = [each for each in status.modes if each.name == MODE]
    assert (status.came_in.conversations, mode.new, mode.came_in) == (5, True, 2)
    assert "5 conversations since" in said and f"{MODE} new 2 of them marked" in said
    assert re.search(f"Decide whether to fix .*{MODE}", said)
    assert "9 conversations since" in client.text_of("/?days=7")
    client.site.workspace.modes.decide(MODE, fix=True)
    assert f"Make a task of an example {MODE}" in client.text_of("/")


@pytest.mark.slow
def test_a_shipped_fix_shows_its_rate_on_both_sides_and_its_return(client):
    for day, wrong in ((9, 18), (8, 18), (6, 0), (5, 0), (4, 0)):
        arrive(client, day, wrong=wrong)
    client.submit("/review")
    ship(client, at=f"{ago(7):%Y-%m-%dT%H:%M}")
    around = r"Better Shipped on .* Before 60% \(.*?\) 36 of 60 Since 0% \(.*?\) 0 of 90"
    assert re.search(around, client.text_of("/")) and re.search(around, client.text_of(PAGE))
    for day in (2, 1):
        arrive(client, day, wrong=18)
    client.submit("/review")
    assert f"{MODE} is back again" in client.text_of("/")


def test_shipping_survives_a_wrong_time_a_double_click_and_a_stale_undo(client):
    arrive(client, 3, wrong=1, of=2)
    client.submit("/review")
    refused = ship(client, at="2999-01-01T00:00")
    assert (refused.status_code, fields_of(refused)["at"]) == (400, "2999-01-01T00:00")
    stale = fields_of(ship(client, agent_version="v1"))
    for _ in range(2):
        shown = ship(client, agent_version="v2")
    assert 'no conversation is of version "v2" yet' in visible_text(shown.text)
    assert client.submit("/mode/unship", **stale).status_code == 409
    assert "Shipped in version v1" in visible_text(
        client.submit("/mode/unship", **fields_of(shown)).text
    )


def test_a_slow_count_holds_up_neither_the_page_nor_what_waits(client, monkeypatch):
    arrive(client, 0.5, wrong=1, of=2)
    client.submit("/review")
    may_end, survey = Event(), overview.survey
    monkeypatch.setattr(overview, "SMALL", 0)
    monkeypatch.setattr(overview, "survey", lambda *a, **k: may_end.wait(60) and survey(*a, **k))
    shown = client.get("/").text
    may_end.set()
    assert "data-refresh" in shown and "Not counted yet" in shown and "Decide whether" in shown


def test_older_logs_lead_to_their_last_week(client):
    arrive(client, 430, wrong=0, of=2)
    arrive(client, 400, wrong=3, of=3)
    reviewed = client.submit("/review")
    assert "Failed write</a>: 3 mistakes" in reviewed.text
    assert ": 0 mistakes" not in reviewed.text
    link = re.search(r'href="(/\?days=\d+)">Go back', client.get("/").text)[1]
    assert "3 conversations since" in client.text_of(link)
    assert "marked by the “failed write” detector" in client.text_of(PAGE)


def test_a_mode_in_every_conversation_is_not_at_least_all(client):
    arrive(client, 0.5, wrong=3, of=3)
    client.submit("/review")
    assert "How often 100% 3 of 3 marked" in client.text_of(PAGE)


def test_a_fix_of_what_only_people_mark_says_how_to_get_a_rate(client):
    arrive(client, 0.5, wrong=0, of=3)
    client.site.workspace.findings.add("0.5-0", step=3, mode="Curt", reason="Two letters.")
    client.site.workspace.modes.shipped("Curt", version="v1")
    assert "have a model read a random sample" in client.text_of("/")
