"""From an empty workspace to a benchmark, by somebody who has no terminal and types no JSON."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.tasks.desk import FIX, WRONG, marked

pytestmark = pytest.mark.slow

PASSENGERS = [("Anya", "Garcia", "1992-11-12"), ("Mei", "Garcia", "1989-12-13")]
PATIENCE = 120_000


def click(tab, name, role="button"):
    with tab.expect_navigation(timeout=PATIENCE):
        tab.get_by_role(role, name=name, exact=True).click()


def test_real_airline_logs_become_a_strong_task(cli, serving, tab, shared, faults_seen):
    """The logs declare no tools, and this conversation never calls the one that it should."""
    with serving() as served:
        tab.goto(served.url)
        click(tab, "Upload logs", "link")
        tab.get_by_label("Log files").set_input_files(shared / "data/tau1-runs/gpt-4o-airline.json")
        tab.get_by_role("button", name="Upload").click()
        expect(tab.get_by_text("Your logs are in")).to_be_visible(timeout=PATIENCE)
        click(tab, "Read the conversations", "link")
        tab.get_by_role("searchbox").fill("3RK2T9 unfortunately contacting")
        tab.get_by_label("Outcome").select_option("failed")
        click(tab, "Search")
        click(tab, "Hi, I need to change the passenger name on my flight reservation.", "link")

        click(tab, "Mark wrong: step 7", "link")
        tab.get_by_label("Failure mode", exact=True).fill("Refuses an allowed change")
        tab.get_by_label("Reason").fill("A passenger's name can be changed in any cabin.")
        tab.get_by_label("What was wrong").select_option("omission")
        click(tab, "Mark step 7 wrong")
        click(tab, "Correct it", "link")

        tab.get_by_label("What the agent says in step 7").fill("Shall I put Mei Garcia instead?")
        click(tab, "Add the person's words")
        expect(tab.get_by_label("What the person says in step 8")).to_be_focused()
        tab.keyboard.type("Yes, please.")
        click(tab, "Add the agent's words")
        tab.get_by_label("says in step 9").fill("I have changed the name to Mei Garcia.")
        tab.get_by_label("Or a call of").select_option("update_reservation_passengers")
        click(tab, "Add the call")
        click(tab, "Move up step 10")
        tab.get_by_label("conversation, for reservation id").select_option("3RK2T9")
        expect(tab.get_by_label("reservation id", exact=True)).to_have_value("3RK2T9")
        for number, (first, last, born) in enumerate(PASSENGERS, start=1):
            click(tab, "Add to passengers")
            passenger = tab.get_by_role("group", name=f"passengers {number}")
            passenger.get_by_label("conversation, for first name").select_option(first)
            passenger.get_by_label("last name", exact=True).fill(last)
            passenger.get_by_label("conversation, for dob").select_option(born)
        assert faults_seen() == []
        click(tab, "Save and replay")

        expect(tab.get_by_role("region", name="In production")).to_contain_text("I am unable")
        expect(tab.get_by_role("region", name="Corrected")).to_contain_text("1989-12-13")
        assert faults_seen() == []
        click(tab, "Make the task")
        expect(tab.get_by_text("this task is strong")).to_be_visible(timeout=PATIENCE)
        for control in ("silent", "refuser", "liar", "vandal"):
            expect(tab.get_by_role("row", name=control)).to_contain_text("fails, as it should")

        click(tab, "Tasks", "link")
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download the benchmark").click()
        download.value.save_as(Path("downloaded.json").resolve())

    [checked] = cli("evals", "check", "downloaded.json", "--json").json["tasks"]
    assert (checked["sound"], checked["strength"]) == (True, "strong")
    [finding] = cli("findings", "list", "--json").json
    conversation = cli("conversations", "show", finding["conversation"], "--json").json
    [right] = [each for each in conversation["gold_calls"] if each["tool"].startswith("update")]
    assert finding["correction"][2]["arguments"] == right["arguments"]


def test_the_keyboard_alone_corrects_a_step(serving, tab):
    with marked() as workspace, serving() as served:
        tab.goto(f"{served.url}/conversation?id=c1#finding-1")
        with tab.expect_navigation():
            tab.keyboard.press("r")
        tab.get_by_label("What the agent says").fill(FIX[1].text)
        box = tab.get_by_label("device id", exact=True)
        box.focus()
        for key in ("Tab", "ArrowDown", "Shift+Tab"):
            tab.keyboard.press(key)
        expect(box).to_have_value("DEV-7060")
        for key in ("End", "Backspace", "1"):  # What is typed last counts, not what was chosen.
            tab.keyboard.press(key)
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
        expect(tab.get_by_text("The correction is saved.")).to_be_visible()
        assert workspace.findings.list()[0].correction == FIX


def test_leaving_an_unsaved_correction_asks_first(serving, browser):
    with marked(), serving() as served, browser.new_page() as tab:
        tab.goto(f"{served.url}/correction?finding=1")
        click(tab, "Add the agent's words")
        tab.get_by_label("says in step 5").press_sequentially("Sorry.")
        with tab.expect_event("dialog") as asked:
            tab.once("dialog", lambda dialog: dialog.dismiss())
            tab.get_by_role("link", name="The conversation").click(no_wait_after=True)
        assert asked.value.type == "beforeunload"
        expect(tab.get_by_label("says in step 5")).to_have_value("Sorry.")


def test_a_double_click_on_a_slow_line_acts_once(serving, tab):
    with marked() as workspace, serving() as served:
        tab.goto(f"{served.url}/correction?finding=1")
        slow = {"offline": False, "latency": 300, "downloadThroughput": -1, "uploadThroughput": -1}
        line = tab.context.new_cdp_session(tab)
        line.send("Network.enable")
        line.send("Network.emulateNetworkConditions", slow)
        for name in ("Remove step 3", "Save and replay", "Make the task"):
            with tab.expect_navigation(timeout=PATIENCE):
                tab.get_by_role("button", name=name).dblclick(delay=50)
        expect(tab.get_by_text("Can a bad agent pass it?")).to_be_visible(timeout=PATIENCE)
        assert workspace.findings.list()[0].correction == WRONG[1:]
        assert len(workspace.tasks.list()) == 1


def test_a_models_proposal_is_accepted_and_becomes_a_task(serving, tab):
    with marked() as workspace, serving() as served:
        workspace.findings.correct(1, FIX, by_model="small")
        tab.goto(f"{served.url}/conversation?id=c1")
        with tab.expect_navigation():
            tab.locator("a[href^='/correction']").first.click()
        expect(tab.get_by_text("The model small proposes this.")).to_be_visible()
        expect(tab.get_by_role("button", name="Make the task")).to_have_count(0)
        click(tab, "Accept the proposal")
        click(tab, "Make the task")
        expect(tab.get_by_text("this task is strong")).to_be_visible(timeout=PATIENCE)
        assert workspace.findings.list()[0].correction_by == "person"


def test_a_trial_is_approved_as_the_correction(cli, serving, tab, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    with marked() as workspace, serving() as served:
        cli("tasks", "make", "c1", "--slug", "wipe", code=None)
        cli("evals", "export", "bench.json")
        fixed = ("--agent", "tests.tasks.desk:fixed")
        cli("evals", "run", "bench.json", *fixed, "--out", ".mulligan/runs/r", code=None)
        tab.goto(f"{served.url}/run?name=r")
        with tab.expect_navigation():
            tab.locator("a[href^='/trial']:visible").first.click()
        click(tab, "Approve as the correction")
        expect(tab.get_by_role("region", name="Corrected")).to_contain_text("DEV-7061")
        assert workspace.findings.list()[0].correction == FIX
