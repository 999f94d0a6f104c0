import time
from pathlib import Path

import pytest

from mulligan.core.errors import Unavailable
from mulligan.web.server.access import LARGEST_FORM
from mulligan.workspace.sign_ins import SignIns

AS_BROWSER = {"Accept": "text/html"}


def test_a_browser_signs_in_once_and_lands_where_it_was_going(serving):
    with serving(token="open-sesame") as served:
        http = served.http
        asked = http.get("/tasks?mode=Loop", headers=AS_BROWSER)
        assert asked.status_code == 401
        assert 'name="then" value="/tasks?mode=Loop"' in asked.text
        assert "form_token" not in asked.text
        assert http.get("/static/site.css").status_code == 200
        assert http.get("/benchmark.json").status_code == 401

        wrong = http.post("/sign-in", data={"token": "open"})
        assert (wrong.status_code, dict(http.cookies)) == (401, {})

        signed = http.post("/sign-in", data={"token": "open-sesame", "then": "/tasks?mode=Loop"})
        assert signed.headers["location"] == "/tasks?mode=Loop"
        assert "HttpOnly" in signed.headers["set-cookie"]
        assert "open-sesame" not in signed.headers["set-cookie"]
        assert http.get("/tasks", headers=AS_BROWSER).status_code == 200
        cookies = dict(http.cookies)
    with serving(token="another") as served:
        served.http.cookies = cookies
        assert served.http.get("/tasks", headers=AS_BROWSER).status_code == 401


@pytest.mark.parametrize(
    "then", ["//shop.example", "/\\shop.example", "/\t/a", "https://a.example"]
)
def test_signing_in_never_leads_to_another_site(serving, then):
    with serving(token="open-sesame") as served:
        signed = served.http.post("/sign-in", data={"token": "open-sesame", "then": then})
    assert signed.headers["location"] == "/"


def test_the_sign_in_page_leads_on_where_none_is_needed(serving):
    with serving() as served:
        assert served.http.get("/sign-in").headers["location"] == "/"
        assert "Sign out" not in served.http.get("/tasks").text
        vouched = {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}
        assert served.http.post("/v1/traces", json={}, headers=vouched).status_code == 403


def test_a_form_past_the_limit_is_not_held(serving):
    with serving(token="open-sesame") as served:
        for size, is_held in ((10, True), (LARGEST_FORM, False)):
            asked = served.http.post("/upload", data={"note": "x" * size}, headers=AS_BROWSER)
            assert (asked.status_code, "held.note" in asked.text) == (401, is_held)


def signed_in(served, cookie=""):
    """A copy of a new sign-in's cookie, as a header's value."""
    served.http.post("/sign-in", data={"token": "open-sesame"}, headers={"Cookie": cookie})
    [(name, value)] = served.http.cookies.items()
    served.http.cookies.clear()
    return f"{name}={value}"


def statuses(served, *cookies):
    return [served.http.get("/tasks", headers={"Cookie": each}).status_code for each in cookies]


def test_signing_out_ends_every_copy_of_that_cookie_and_no_other(serving):
    with serving(token="open-sesame") as served:
        replaced, colleagues = signed_in(served), signed_in(served)
        mine = signed_in(served, replaced)
        assert statuses(served, mine, colleagues, replaced) == [200, 200, 401]
        served.http.post("/sign-out", headers={"Cookie": mine})
        assert statuses(served, mine, colleagues) == [401, 200]
    with serving(token="open-sesame") as restarted:
        assert statuses(restarted, mine, colleagues) == [401, 200]
    name, _, secret = colleagues.partition("=")
    assert not any(secret.encode() in f.read_bytes() for f in Path().rglob("*") if f.is_file())
    with serving(token="another") as changed:
        changed.http.post("/sign-in", data={"token": "another"})
        [new_name] = changed.http.cookies
        changed.http.cookies.clear()
        assert statuses(changed, colleagues.replace(name, new_name)) == [401]


def test_a_copied_cookie_ends_after_30_days(serving, monkeypatch):
    with serving(token="open-sesame") as served:
        cookie, now = signed_in(served), time.time()
        for days, status in ((29, 200), (31, 401)):
            monkeypatch.setattr(time, "time", lambda days=days: now + days * 24 * 3600)
            assert statuses(served, cookie) == [status]


def test_a_cookie_that_cannot_be_checked_is_not_let_in(serving, monkeypatch):
    def unavailable(*_):
        raise Unavailable("it is down.", where="the-private-store")

    with serving(token="open-sesame") as served:
        cookie = signed_in(served)
        monkeypatch.setattr(SignIns, "holds", unavailable)
        for verb, path in (("GET", "/tasks"), ("GET", "/sign-in"), ("POST", "/sign-out")):
            answer = served.http.request(verb, path, headers={"Cookie": cookie} | AS_BROWSER)
            assert (answer.status_code, "the-private-store" in answer.text) == (503, False)
            assert "form_token" not in answer.text
