import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest

AXE = Path(__file__).parents[3] / "build/axe-core/axe.min.js"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def needs(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}: run make test-full")


@pytest.fixture
def cli(cli):
    """Playwright keeps an event loop running on this thread, so commands need another."""
    with ThreadPoolExecutor(1) as thread:
        yield lambda *arguments, **options: thread.submit(cli, *arguments, **options).result()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)  # As long as an action waits.
    program = next(filter(None, map(shutil.which, BROWSERS)), None) or needs("Chromium")

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def tab(browser):
    """A page that fails its test on a script error, a dialog, or a request to another host."""
    faults = []

    def on_request(request):
        if not request.url.startswith("http://127.0.0.1:") and request.url != page.url:
            faults.append(f"asked for {request.url}")

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    page = browser.new_page()
    page.on("request", lambda r: r.is_navigation_request() or on_request(r))
    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="session")
def axe():
    """The serious faults of accessibility on a page."""
    script = AXE.read_text(encoding="utf-8") if AXE.exists() else needs("axe-core")

    def faults(page):
        page.evaluate(script)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        return [f"{fault['id']}: {fault['nodes'][0]['html']}" for fault in serious]

    return faults


@pytest.fixture
def faults_seen(tab, axe):
    """What is wrong with the page as it stands: in light and dark, on a phone and on a laptop."""

    def faults():
        found = []
        for width, scheme in product((375, 1280), ("dark", "light")):
            tab.emulate_media(color_scheme=scheme)
            tab.set_viewport_size({"width": width, "height": 800})
            found += [f"{tab.url} ({scheme}, {width} px): {fault}" for fault in axe(tab)]
            if tab.evaluate("document.documentElement.scrollWidth") > width:
                found.append(f"{tab.url} is wider than {width} px")
        return found

    return faults
