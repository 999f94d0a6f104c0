"""Whatever users and logs supply stays text, on every page and in the report."""

import json
from pathlib import Path

import pytest

from tests.web.browser.crawling import PAGES, crawl

pytestmark = pytest.mark.slow


def markup(field):
    """It breaks out of an element, an attribute, a text area or a title, if it can."""
    return f"[{field}]\"'></textarea></title></script><img src=/planted class=planted>{{{{7*7}}}}"


def logged(id, day):
    call = {"kind": "call", "arguments": {"order_id": "10318", markup("key"): markup("argument")}}
    return {
        "id": markup(id),
        "steps": [
            {"kind": "user", "text": f"Order 10318. {markup('person')} {id}"},
            call | {"tool": f"get_{markup('tool')}", "result": {"note": markup("result")}},
            call | {"tool": "refund_order", "result": markup("error")},
            {"kind": "agent", "text": markup("agent")},
        ],
        "tools": [
            {"name": f"get_{markup('tool')}", "kind": "read", "description": markup("description")},
            {"name": "refund_order", "kind": "write"},
        ],
        "outcome": {"task": markup("task"), "reward": 0, "scores": {"a": markup("score")}},
        "started": f"2026-03-{day:02}T10:00:00Z",
        "tags": [markup("tag")],
        "links": ["javascript:alert(1)", markup("link")],
    } | {field: markup(field) for field in ("instructions", "model", "version")}


def fill_workspace(cli):
    Path("logs.jsonl").write_text("\n".join(json.dumps(logged(f"id{n}", n)) for n in (1, 9)))
    cli("import", "logs.jsonl")
    mode = markup("mode")
    marked = ["--step", 3, "--mode", mode, "--reason", markup("reason"), "--evidence", 2]
    cli("findings", "add", markup("id1"), *marked)
    fields = ("category", "definition", "exclusions", "example", "note")
    cli("modes", "edit", mode, *(part for f in fields for part in (f"--{f}", markup(f))))
    cli("modes", "confirm", mode, markup("id9"), "--no")
    cli("review")
    cli("modes", "freeze")
    cli("annotate", "--with", "detectors")
    cli("tasks", "make", "--finding", 1, "--expected", markup("expected"), "--slug", "one")
    task = cli("tasks", "show", "one", "--json").json
    task |= {"title": markup("title"), "stale": markup("stale"), "judge_facts": [markup("truth")]}
    task["person"] |= {"brief": markup("brief"), "on_confirm": markup("consent")}
    task["person"]["facts"] = [{"text": markup("fact")}]
    task["criteria"][0] |= {"claim": markup("claim"), "id": markup("criterion")}
    task["references"][0]["label"] = markup("label")
    Path("task.json").write_text(json.dumps(task))
    cli("tasks", "edit", "one", "--resume", "task.json")
    cli("evals", "export", "bench.json")
    Path("echo.py").write_text(
        f"async def answer(messages, toolbox):\n    toolbox.call({markup('unknown')!r}, {{}})\n"
        f"    raise ValueError({markup('exception')!r})\n"
    )
    agents = ["--agent", "echo:answer", "--agent", f"recorded:logs.jsonl#{markup('id1')}"]
    for folder in ("before", "after"):
        cli("evals", "run", "bench.json", *agents, "--out", folder, code=1)
    cli("evals", "report", "before", "after")


FIELDS = """
id1 person agent tool key argument result error description task score tag link instructions model
version mode reason category definition exclusions example note expected title stale truth brief
consent fact claim criterion label unknown exception search
""".split()  # noqa: SIM905


def test_markup_in_every_field_is_shown_as_text(cli, serving, tab, monkeypatch):
    monkeypatch.setenv("VISUAL", "true")
    fill_workspace(cli)
    shown, visited = set(), set()

    def inspect():
        assert tab.locator(".planted, [href^='javascript']").count() == 0, tab.url
        text = tab.evaluate(
            "document.body.textContent + [...document.querySelectorAll('input')].map(e => e.value)"
        )
        texts = {field: (markup(field), json.dumps(markup(field))) for field in FIELDS}
        shown.update(field for field, forms in texts.items() if any(f in text for f in forms))

    with serving() as served:
        for path in crawl(tab, served.url, each_kind=2):
            inspect()
            visited.add(path)
        tab.goto(f"{served.url}/conversations")
        tab.locator("#q").fill(markup("search"))
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
        inspect()
    tab.goto(Path("report.html").resolve().as_uri())
    inspect()
    assert PAGES - visited <= {"/review"}
    assert shown == set(FIELDS)
