"""Deciding on findings: quickly, on a slow line, and beside a colleague."""

from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mulligan import Workspace
from mulligan.web.pages import conversations
from tests.builders import agent, call, conversation, user

pytestmark = pytest.mark.slow

ORDER = {"notes": [f"Scanned at depot {n}." for n in range(60)], "order": "#W1267569"}


@pytest.fixture
def desk(cli):
    """Three conversations. A model has marked step 2 of each as Peeks, and step 3 as Curt."""
    steps = [call("get_parcel", ORDER, phone="555-123-2002"), agent("On its way.")]
    ids = ("lamp", "chair", "sofa")
    logs = [conversation(user(f"Where is my {id}?"), *steps, id=id) for id in ids]
    plain = conversation(user("Hello"), call("find", {"order": "#W7654321"}), id="plain")
    Path("log.jsonl").write_text("".join(c.model_dump_json() + "\n" for c in [plain, *logs]))
    cli("import", "log.jsonl")
    with Workspace() as workspace:
        for id in ids:
            for step, mode in ((2, "Peeks"), (3, "Curt")):
                workspace.findings.add(id, step=step, mode=mode, reason="So.", by_model="m")
        yield workspace


@pytest.fixture
def url(desk, serving):
    with serving() as served:
        yield served.url


def rulings(desk, id):
    ruled = [
        f for f in desk.findings.list(conversation=id, all=True) if f.by == "person" or f.dismissed
    ]
    return {(f.mode, "dismissed" if f.dismissed else "confirmed") for f in ruled}


def slow_line(tab, milliseconds):
    line = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session = tab.context.new_cdp_session(tab)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", line | {"latency": milliseconds})


@contextmanager
def held_up(tab, pattern):
    """The slowest of lines: these requests arrive only when the block ends."""
    waiting = []
    tab.route(pattern, lambda route: waiting.append(route))
    yield waiting
    while not waiting:
        tab.wait_for_timeout(20)
    for route in waiting:
        route.continue_()


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


@pytest.mark.parametrize("latency", [100, 600])
def test_a_key_acts_on_the_finding_that_the_reader_has_moved_to(desk, url, tab, latency):
    tab.goto(f"{url}/conversation?id=sofa#first-finding")
    slow_line(tab, latency)
    press(tab, "c")
    tab.wait_for_timeout(250)
    press(tab, "f")
    tab.wait_for_timeout(250)
    press(tab, "d", "f")
    expect(tab.locator("h1")).to_have_text("Where is my chair?")
    assert rulings(desk, "sofa") == {("Peeks", "confirmed"), ("Curt", "dismissed")}


def test_no_key_acts_on_a_page_that_is_going(desk, url, tab):
    tab.goto(f"{url}/conversation?id=sofa#first-finding")
    with held_up(tab, "**/confirm?*"):
        press(tab, "f", "c", "f", "k", "d")
    expect(tab.locator("h1")).to_have_text("Where is my chair?")
    assert rulings(desk, "sofa") == {("Curt", "confirmed")}


def test_a_finding_out_of_sight_is_shown_and_not_decided(desk, url, tab):
    tab.set_viewport_size({"width": 800, "height": 300})
    tab.goto(f"{url}/conversation?id=sofa#first-finding")
    tab.evaluate("scrollTo(0, 0)")
    press(tab, "d")
    expect(tab.locator(".finding.current")).to_be_in_viewport()
    press(tab, "c")
    expect(tab.get_by_role("status")).to_contain_text('"Peeks" in step 2 is confirmed')
    assert rulings(desk, "sofa") == {("Peeks", "confirmed")}


def test_a_stale_page_stores_nothing_and_shows_what_a_colleague_did(desk, url, tab):
    tab.goto(f"{url}/conversation?id=sofa&mode=Peeks#first-finding")
    desk.findings.confirm(desk.findings.list(conversation="sofa")[0].id)
    with held_up(tab, "**/dismiss?*"):
        press(tab, "d", "f")
    tab.unroute_all()
    expect(tab.get_by_role("alert")).to_contain_text("Nothing was saved: someone else changed")
    expect(tab.locator(".finding.current h3")).to_contain_text("Confirmed")
    assert rulings(desk, "sofa") == {("Peeks", "confirmed")}
    press(tab, "d")
    expect(tab.get_by_role("status")).to_contain_text("is dismissed")
    assert rulings(desk, "sofa") == {("Peeks", "dismissed")}


def test_a_decision_that_gets_no_answer_says_so_and_can_be_made_again(desk, url, tab):
    tab.goto(f"{url}/conversation?id=sofa#first-finding")
    tab.route("**/confirm?*", lambda route: route.abort(), times=1)
    press(tab, "c")
    expect(tab.get_by_role("alert")).to_contain_text("did not answer")
    press(tab, "c")
    expect(tab.get_by_role("status")).to_contain_text("is confirmed")


def test_a_mark_is_edited_and_a_colleagues_reason_is_not_lost(desk, url, tab):
    made = desk.findings.add("plain", step=2, mode="Crut", reason="Typo", evidence=[1])
    tab.goto(f"{url}/conversation?id=plain#first-finding")
    press(tab, "e")
    expect(tab.get_by_label("Evidence")).to_have_value("1")
    tab.get_by_label("Failure mode").fill("Curt")
    tab.get_by_label("Reason").fill("No greeting")
    tab.get_by_label("Evidence").fill("")
    desk.findings.add("plain", step=2, mode="Crut", reason="Theirs")
    tab.get_by_role("button", name="Save the mark").click()
    expect(tab.get_by_role("alert")).to_contain_text("someone else changed")
    expect(tab.get_by_label("Reason")).to_have_value("No greeting")
    tab.get_by_role("button", name="Save the mark").click()
    expect(tab.get_by_role("status")).to_have_text("The mark is saved.")
    [now] = desk.findings.list(conversation="plain")
    assert (now.id, now.mode, now.reason, now.evidence) == (
        made.id,
        "Curt",
        "No greeting\nTheirs",
        [],
    )


def test_a_mark_moves_to_another_step_once_no_correction_hangs_on_it(desk, url, tab):
    made = desk.findings.add("lamp", step=3, mode="Vague", reason="No date", evidence=[1])
    desk.findings.correct(made.id, [{"kind": "agent", "text": "It comes on Monday."}])
    tab.goto(f"{url}/conversation?id=lamp")
    tab.get_by_role("link", name="Edit this mark").click()
    tab.get_by_label("The wrong step").select_option(label="2 · Call: get_parcel")
    tab.get_by_label("Reason").fill("Asked for no date")
    tab.get_by_role("button", name="Save the mark").click()
    expect(tab.get_by_role("alert")).to_contain_text("Take the correction back first")
    expect(tab.get_by_label("The wrong step")).to_have_value("2")

    desk.findings.correct(made.id, undo=True)
    tab.get_by_role("button", name="Save the mark").click()
    expect(tab.get_by_role("alert")).to_contain_text("someone else changed")
    tab.get_by_role("button", name="Save the mark").click()
    expect(tab.get_by_role("status")).to_have_text("The mark is moved to step 2.")
    expect(tab.locator(".turn:has(#step-2)")).to_contain_text("Asked for no date")
    [now] = desk.findings.list(mode="Vague")
    assert (now.id, now.step, now.evidence) == (made.id, 2, [1])


def test_a_double_click_on_a_slow_line_sends_a_form_once(desk, url, tab):
    posts = []
    tab.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    for page, name in (("/mode?name=Curt", "Yes, fix it"), ("/conversation?id=sofa", "Confirm")):
        tab.goto(url + page)
        slow_line(tab, 600)
        button = tab.get_by_role("button", name=name, exact=True).first
        button.evaluate("button => { button.click(); setTimeout(() => button.click(), 150) }")
        expect(tab.get_by_role("status").first).to_contain_text("is ")
        expect(tab.get_by_role("alert")).to_have_count(0)
    assert len(posts) == 2


def test_the_next_finding_is_one_of_the_filters(desk, url, tab):
    desk.findings.confirm(desk.findings.list(conversation="chair", mode="Curt")[0].id)

    def walk(query, *expected):
        tab.goto(f"{url}/conversation?id=sofa&{query}")
        for id, mode in expected:
            press(tab, "f")
            expect(tab.locator("h1")).to_contain_text(id)
            expect(tab.locator(".finding.current h3")).to_contain_text(mode)

    walk("mode=curt", ("sofa", "Curt"), ("chair", "Curt"), ("lamp", "Curt"))
    walk("mode=Curt&marked=undecided", ("sofa", "Curt"), ("lamp", "Curt"))
    walk(
        "marked=undecided",
        *[("sofa", "Peeks"), ("sofa", "Curt"), ("chair", "Peeks"), ("lamp", "Peeks")],
    )


def test_the_list_shows_and_filters_the_undecided_and_keeps_its_page(desk, url, tab, monkeypatch):
    monkeypatch.setattr(conversations, "PER_PAGE", 2)
    peeks, curt = desk.findings.list(conversation="sofa")
    desk.findings.confirm(peeks.id)
    tab.goto(f"{url}/conversations")
    expect(tab.locator(".found .badge", has_text="undecided")).to_have_text(
        ["1 undecided", "2 undecided"]
    )
    tab.get_by_role("link", name="chair").click()
    tab.get_by_role("link", name="Next", exact=True).click()
    tab.get_by_role("link", name="All conversations").click()
    expect(tab.get_by_text("Page 2 of 2")).to_be_visible()
    expect(tab.get_by_role("link", name="lamp")).to_be_focused()

    desk.findings.dismiss(curt.id)
    tab.get_by_role("link", name="Only those still undecided").click()
    expect(tab.locator(".found li > a")).to_contain_text(["chair", "lamp"])
    expect(tab.get_by_text("2 conversations")).to_be_visible()


def test_search_shows_its_match_and_opens_the_call_that_holds_it(url, tab):
    for typed, shown in (("1267569", "W1267569"), ("5551232002", "555-123-2002")):
        tab.goto(f"{url}/conversations?q={typed}")
        expect(tab.locator(".found mark")).to_have_text([shown] * 3)
    tab.goto(f"{url}/conversations?q=7654321")
    tab.get_by_role("link", name="Hello").click()
    expect(tab.locator("#step-2").get_by_text("#W7654321", exact=True)).to_be_visible()
    expect(tab.locator("mark")).to_be_in_viewport()
    tab.goto(f"{url}/conversation?id=plain")
    expect(tab.locator("#step-2 .result")).to_be_hidden()


def test_a_call_reads_as_fields_with_its_exact_text_a_click_away(desk, cli, url, tab):
    rows = [{"parcel_id": f"P{n}", "lost": n == 0} for n in range(3000)]
    long = conversation(user("Which?"), call("list_parcels", rows, city="Oslo"), id="long")
    Path("long.jsonl").write_text(long.model_dump_json())
    cli("import", "long.jsonl")
    tab.goto(f"{url}/conversation?id=long&q=P2999")
    step = tab.locator("#step-2")
    shown = " ".join(step.inner_text().split())
    assert (
        "list_parcels Arguments city Oslo" in shown
        and "parcel id P0 lost Yes parcel id P1 lost No" in shown
    )
    assert "And 5,600 more values" in shown and not set('{}[]"') & set(shown)
    assert step.bounding_box()["height"] < 500
    expect(tab.locator(".excerpt mark")).to_have_text("P2999")
    step.get_by_text("The exact text", exact=True).click()
    assert '"parcel_id": "P2999"' in step.inner_text()


def test_typed_text_outlasts_the_sign_in_and_a_person_can_sign_out(desk, serving, tab):
    def sign_in(token="open-sesame"):
        tab.get_by_label("Token").fill(token)
        tab.get_by_role("button", name="Sign in").click()

    with serving(token="open-sesame") as served:
        assert tab.goto(f"{served.url}/sign-in").status == 200
        sign_in()
        tab.get_by_role("button", name="Sign out").wait_for()
        tab.goto(f"{served.url}/conversation?id=plain&mark=2")
        tab.get_by_label("Failure mode").fill("Curt")
        tab.get_by_label("Reason").fill('Said "nö" & <left>')
        tab.context.clear_cookies()
        tab.get_by_role("button", name="Mark step 2 wrong").click()
        sign_in("wrong")
        expect(tab.get_by_role("alert")).to_contain_text("not this server's token")
        sign_in()
        tab.get_by_role("button", name="Send it now").click()
        expect(tab.get_by_role("status")).to_have_text("Step 2 is marked wrong.")
        assert desk.findings.list(conversation="plain")[0].reason == 'Said "nö" & <left>'

        tab.context.clear_cookies()
        tab.get_by_role("button", name="Dismiss").click()
        sign_in()
        tab.get_by_role("button", name="Send it now").click()
        expect(tab.get_by_role("status")).to_contain_text("is dismissed")

        copied = tab.context.cookies()
        tab.get_by_role("button", name="Sign out").click()
        expect(tab.get_by_label("Token")).to_be_visible()
        tab.context.add_cookies(copied)
        assert tab.goto(f"{served.url}/conversations").status == 401
