"""Pages, live spans and a long job on one store. Waits are counted in batches, not in seconds."""

import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mulligan.core.findings import FailureMode
from mulligan.ingest.importer import Importer
from tests.builders import conversation, user
from tests.stores import open_store
from tests.web.server.traced import STEPS, as_document, eventually, finished_spans, stored_steps

pytestmark = pytest.mark.slow


def test_forms_and_spans_get_their_turn_between_a_jobs_batches(serving):
    batches, stop = [], threading.Event()

    def job():
        with open_store() as store:
            while not stop.is_set() and len(batches) < 100:
                with store.writer() as writer:
                    id = f"job{len(batches)}"
                    writer.add(conversation(user("Hi"), id=id), id)
                    time.sleep(0.3)
                    batches.append(id)

    def batches_during(path, **request):
        before = len(batches)
        assert served.http.post(path, **request).status_code in (200, 303)
        return len(batches) - before

    with serving() as served, open_store() as store, ThreadPoolExecutor(1) as thread:
        with store.modes.editing() as modes:
            modes.add(FailureMode(name="Rash", category="Other", definition=""))
        page = served.http.get("/mode", params={"name": "Rash"}).text
        form = {"form_token": re.search(r'name="form_token" value="(.+?)"', page)[1]}
        running, waits = thread.submit(job), []
        try:
            for round in range(4):
                spans = as_document(finished_spans(f"desk-{round}"))
                waits.append(batches_during("/v1/traces", json=spans))
                form |= {"mode": "Rash", "version": store.modes.get("Rash").version}
                form |= {"decision": "fix", "note": str(round)}
                waits.append(batches_during("/mode/decide", data=form))
                assert served.http.get("/conversations").status_code == 200
        finally:
            stop.set()
        running.result()
        assert store.modes.get("Rash").note == "3"
    assert 0 < max(waits) <= 8, waits  # A starved writer waits for all 100.
    stored = stored_steps()
    assert (stored.count(STEPS), len(stored)) == (4, 4 + len(batches))


def test_spans_are_acknowledged_while_a_backlog_is_assembled(serving, monkeypatch):
    begun, go_on, assemble = threading.Event(), threading.Event(), Importer.assemble

    def held_up(importer):
        begun.set()
        go_on.wait()
        assemble(importer)

    monkeypatch.setattr(Importer, "assemble", held_up)
    with serving() as served:
        try:
            assert begun.wait(60)
            answer = served.http.post("/v1/traces", json=as_document(finished_spans()))
        finally:
            go_on.set()
        assert answer.status_code == 200
        eventually([STEPS])


def test_several_processes_make_the_first_tables_at_once():
    script = (
        "import sys, alembic.command; from mulligan import Workspace\n"
        "print(flush=True); input()\n"
        "with Workspace() as workspace: workspace.made_store().bookmarks.set(sys.argv[1], True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    jobs = [subprocess.Popen([sys.executable, "-c", script, name], **pipes) for name in "abc"]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:
        job.stdin.write(b"\n")
        job.stdin.flush()
    for job in jobs:
        job.communicate(timeout=120)
    assert [job.returncode for job in jobs] == [0, 0, 0]
    with open_store() as store:
        assert all(map(store.bookmarks.get, "abc"))
