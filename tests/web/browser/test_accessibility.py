"""Every page, as the demo fills it."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mulligan.cli import run
from mulligan.cli.demo.tour import Tour
from mulligan.cli.output import Output
from tests.web.browser.crawling import PAGES, crawl

pytestmark = pytest.mark.slow

CUT_OFF = """[...document.querySelectorAll(".scroll")].filter((each) => each.scrollWidth >
  each.clientWidth + 1).map((each) => `${location}: cut off on a laptop: ${each.ariaLabel}`)"""


FOR_ENGINEERS = re.compile(
    r'[{\[]\s*["{]|\w="|\b(detector|labels|model):\w|held_out|\bmulligan [a-z]+|\s--[a-z]'
)
_ALL_TEXT = """() => {
  const page = document.body.cloneNode(true);
  for (const exact of page.querySelectorAll(".exact, textarea.code")) exact.remove();
  return page.textContent;
}"""


def give_tour():
    with Output(sys.stdout, as_json=False).installed():
        Tour(Path("demo"), run).give(for_pages=True)


@pytest.fixture
def filled_demo(monkeypatch, cli, shared):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(give_tour).result()
    monkeypatch.chdir("demo")
    cli("import", shared / "data/tau2-runs/airline_grok-4_4x4.json")


def test_no_page_has_a_serious_fault_or_runs_off_the_screen(
    filled_demo, cli, serving, tab, faults_seen
):
    cli("evals", "report", max(Path().glob("**/run.json")).parent)
    faults, visited = [], set()

    with serving() as served:
        for path in crawl(tab, served.url):
            faults += faults_seen() + tab.evaluate(CUT_OFF)
            visited.add(path)
        for path in ("/review", "/nowhere"):
            tab.goto(served.url + path)
            faults += faults_seen()
    with serving(token="open-sesame") as served:
        tab.goto(served.url)
        faults += faults_seen()
    tab.goto(Path("report.html").resolve().as_uri())
    faults += faults_seen()
    assert faults == []
    assert visited | {"/review"} == PAGES


def test_no_page_shows_json_an_internal_name_or_a_command(filled_demo, cli, serving, tab):
    cli("review")
    found = {}

    def inspect():
        text = tab.evaluate(_ALL_TEXT)
        if match := FOR_ENGINEERS.search(text):
            found[tab.url] = text[max(match.start() - 60, 0) : match.end() + 60]

    with serving() as served:
        for _ in crawl(tab, served.url, each_kind=3):
            inspect()
        tab.goto(f"{served.url}/conversations?q=HAT")
        assert tab.locator(".excerpt mark").count()
        inspect()
    assert found == {}
