import re
import threading
from pathlib import Path

import pytest

from mulligan import web
from mulligan.core.errors import MulliganError
from mulligan.core.progress import Status
from mulligan.web.server.access import LARGEST_FORM
from tests.web.routes import routes
from tests.web.visitor import visible_text


def test_every_form_needs_the_form_token_and_gives_back_what_was_typed(client):
    posts = [path for method, path in routes() if method == "POST" and not path.startswith("/v1")]
    assert len(posts) > 5
    for path in set(posts) - {"/sign-in", "/sign-out"}:
        answer = client.post(path, data={"note": "a long thought", "form_token": "guessed"})
        assert answer.status_code == 403, path
        assert "a long thought" in answer.text


def test_another_sites_form_is_refused_even_with_the_token(client):
    form = {"form_token": client.site.form_token}
    answer = client.post("/review", data=form, headers={"Origin": "https://shop.example"})
    assert answer.status_code == 403
    assert client.site.form_token not in answer.text


@pytest.mark.parametrize("path", ["/", "/nowhere", "/static/site.js", "/v1/traces"])
def test_every_answer_carries_the_policy(client, path):
    policy = client.get(path).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_an_empty_workspace_breaks_no_page(client):
    for method, path in routes():
        if method == "GET":
            assert client.get(path).status_code in (200, 400, 404), path


def test_a_form_past_the_limit_is_refused(client):
    assert client.submit("/review", note="x" * LARGEST_FORM).status_code == 413


def test_a_job_shows_its_progress_and_then_its_outcome(client):
    release = threading.Event()

    def work(job):
        job.progress.status = lambda: Status(3, 9, "read")
        release.wait(60)
        return "/tasks"

    job = client.site.jobs.start("Counting", work)
    assert client.site.jobs.start("Counting", work) is job
    assert "3 of 9" in client.text_of(job.url)
    assert "At work: Counting" in client.text_of("/")
    release.set()
    job.ended.wait(60)
    assert client.get(job.url).url.path == "/tasks"


@pytest.mark.parametrize("error", [MulliganError("no key is set."), KeyError("no key is set.")])
def test_a_job_that_breaks_says_why_and_stops_polling(client, error):
    def work(job):
        raise error

    answer = client.get(client.site.jobs.start("Counting", work).url)
    assert "no key is set." in visible_text(answer.text).lower()
    assert "data-refresh" not in answer.text


def test_a_job_is_joined_only_by_a_request_for_the_same(client):
    jobs, go_on = client.site.jobs, threading.Event()
    first = jobs.start("Reading", lambda _: go_on.wait() and "/", {"sample": 20})
    try:
        assert jobs.start("Reading", str, {"sample": 20}) is first
        with pytest.raises(MulliganError, match="being done right now"):
            jobs.start("Reading", str, {"sample": 50})
    finally:
        go_on.set()


def test_no_page_names_a_command():
    templates = list(Path(web.__file__).parent.glob("templates/**/*.html"))
    naming = [each.name for each in templates if re.search("mulligan [a-z]", each.read_text())]
    assert templates and naming == []


def test_no_two_optional_sentences_run_together():
    """A line that ends in a tag loses its line end, unless the tag ends in `+%}`."""
    glued = re.compile(r"[.?!](</a>)?(\{% end\w+ %\})+\n *\{% (if|for) [^%]*%\}(\w|\{\{|<a )")
    templates = Path(web.__file__).parents[1].glob("*/templates/**/*.html")
    assert [each.name for each in templates if glued.search(each.read_text())] == []
