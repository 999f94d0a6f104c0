"""Every page, as the demo fills it: light on a laptop, and dark on a phone."""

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


def test_no_page_has_a_serious_fault_or_runs_off_the_screen(filled_demo, cli, serving, tab, axe):
    cli("evals", "report", max(Path().glob("**/run.json")).parent)
    faults, visited = [], set()

    def inspect():
        for scheme, width in (("light", 1280), ("dark", 375)):
            tab.emulate_media(color_scheme=scheme)
            tab.set_viewport_size({"width": width, "height": 800})
            faults.extend(f"{tab.url} ({scheme}): {fault}" for fault in axe(tab))
            if tab.evaluate("document.documentElement.scrollWidth") > width:
                faults.append(f"{tab.url} is wider than {width} px")

    with serving() as served:
        for path in crawl(tab, served.url):
            inspect()
            visited.add(path)
        for path in ("/review", "/nowhere"):
            tab.goto(served.url + path)
            inspect()
    with serving(token="open-sesame") as served:
        tab.goto(served.url)
        inspect()
    tab.goto(Path("report.html").resolve().as_uri())
    inspect()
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
