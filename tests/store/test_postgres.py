"""What can go wrong with a server. These start their own, whichever database the others use."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mulligan.store import database
from tests.stores import open_store
from tests.web.conftest import serving as serving
from tests.web.server.traced import STEPS, as_document, eventually, finished_spans

pytestmark = pytest.mark.slow


@pytest.fixture
def server(postgres, monkeypatch):
    monkeypatch.setenv("MULLIGAN_DATABASE_URL", postgres.new_url())
    yield postgres
    if not postgres.running:
        postgres.start()


def lines(numbers):
    records = ({"id": f"c{n}", "steps": [{"kind": "user", "text": f"Order {n}"}]} for n in numbers)
    return "".join(json.dumps(record) + "\n" for record in records)


def test_what_cannot_be_reached_is_named_without_its_password(cli, server, monkeypatch):
    def refusal(url):
        monkeypatch.setenv("MULLIGAN_DATABASE_URL", url)
        refused = cli("import", "log.jsonl", "--json", code=2)
        assert server.password not in refused.out + refused.err
        assert f"postgresql://mulligan@127.0.0.1:{server.port}/" in refused.err
        return refused.err

    Path("log.jsonl").write_text(lines([1]))
    wrong = server.url.replace(server.password, f"{server.password}x")
    assert "password authentication failed" in refusal(wrong)
    in_query = server.url.replace(f":{server.password}", "") + f"?password={server.password}x"
    assert "password authentication failed" in refusal(in_query)
    assert '"postgres_2" does not exist' in refusal(f"{server.url}_2")
    assert "no schema has been selected" in refusal(f"{server.url}?options=-csearch_path%3Dnone")
    server.execute("CREATE DATABASE postgres_latin ENCODING 'LATIN1' TEMPLATE template0")
    assert "encoding is LATIN1" in refusal(f"{server.url}_latin")
    server.stop()
    for scheme in ("postgres", "postgresql+psycopg"):
        assert "Connection refused" in refusal(server.url.replace("postgresql", scheme))
    assert not Path(".mulligan").exists()


def test_a_missing_extra_says_how_to_install_it(cli, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install "psycopg' in cli("tasks", "list", code=2).err


def test_looking_a_dry_run_and_the_demo_make_no_tables(cli, server):
    count = "SELECT count(*) FROM pg_tables"
    before = server.execute(count)
    Path("log.jsonl").write_text(lines([1]))
    assert cli("import", "log.jsonl", "--dry-run", "--json").json["added"] == 1
    assert cli("conversations", "list", "--json").json == []
    cli("demo")
    assert server.execute(count) == before


def test_a_writer_gives_up_after_its_wait(cli, server, monkeypatch):
    Path("log.jsonl").write_text(lines([1]))
    with open_store(create=True) as store, store.writer():
        monkeypatch.setattr(database, "_LOCK_WAIT_SECONDS", 1)
        assert "lock timeout" in cli("import", "log.jsonl", code=2).err
        assert cli("conversations", "list", "--json").json == []


def test_an_import_that_loses_the_server_is_finished_by_a_rerun(cli, server):
    first, rest = lines(range(1500)), lines(range(1500, 2000))
    command = [sys.executable, "-m", "mulligan", "import", "-", "--workers", "1"]
    with (
        open_store(create=True) as store,
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job,
    ):
        job.stdin.write(first + "\n" * 3_000_000)  # The input stays open, so it cannot finish.
        while not store.conversations.count() and job.poll() is None:
            time.sleep(0.02)
        server.stop()
        _, said = job.communicate(rest, timeout=120)
    assert job.returncode == 2
    assert "the store cannot be used" in said
    assert "Traceback" not in said
    server.start()
    Path("log.jsonl").write_text(first + rest)
    report = cli("import", "log.jsonl", "--json").json
    assert 0 < report["duplicates"] == 2000 - report["added"] < 2000
    listed = cli("conversations", "list", "--search", "order", "--json").json
    assert sorted(row["id"] for row in listed) == sorted(f"c{n}" for n in range(2000))


def test_serve_outlasts_the_server(server, serving):
    spans, page = as_document(finished_spans()), {"Accept": "text/html"}
    with serving() as served:
        assert served.http.get("/conversations", headers=page).status_code == 200
        server.stop()
        answers = [
            served.http.get("/conversations", headers=page),
            served.http.post("/v1/traces", json=spans),
        ]
        for answer in answers:
            assert (answer.status_code, server.password in answer.text) == (503, False)
        server.start()
        assert served.http.post("/v1/traces", json=spans).status_code == 200
        eventually([STEPS])
        assert "desk-1" in served.http.get("/conversations", headers=page).text
