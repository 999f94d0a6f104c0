"""The command, as a process of its own where that matters."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from mulligan.ingest.importer import Importer
from mulligan.ingest.traces.formats.otlp import spans_of
from mulligan.settings import Settings
from tests.stores import open_store
from tests.web.server.traced import STEPS, as_document, eventually, finished_spans, stored_steps


@contextmanager
def server_process(*options):
    command = [sys.executable, "-m", "mulligan", "serve", "--port", "0", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            announced = "".join(iter(lambda: process.stdout.readline().strip("}\n"), ""))
            yield process, json.loads(announced + "}")["traces"]
        finally:
            process.kill()


def post(url, spans, **headers):
    return httpx2.post(url, json=as_document(spans), headers=headers, trust_env=False, timeout=60)


@pytest.mark.slow
def test_what_was_acknowledged_survives_a_kill(serving):
    with server_process() as (process, url):
        answer = post(url, finished_spans())
        process.kill()
    assert answer.status_code == 200
    with serving():
        eventually([STEPS])


def test_spans_left_unassembled_are_assembled_at_start_up(serving):
    with open_store(create=True) as store:
        Importer(store, Settings()).add(spans_of(as_document(finished_spans()), "otlp"))
    assert stored_steps() == []
    with serving():
        eventually([STEPS])


@pytest.mark.slow
def test_a_token_from_the_environment_and_redaction(monkeypatch):
    monkeypatch.setenv("MULLIGAN_TOKEN", "open-sesame")
    with server_process("--redact") as (process, url):
        assert post(url, finished_spans()).status_code == 401
        assert post(url, finished_spans(), Authorization="Bearer open-sesame").status_code == 200
        process.terminate()
        assert process.stdout.read() == ""
    with open_store() as store:
        Importer(store, Settings()).assemble()  # On Windows, terminate() is a kill.
    [steps] = stored_steps()
    assert steps[1:] == STEPS[1:]
    assert steps[0][1].startswith("Please cancel") and "pat@example.com" not in steps[0][1]


@pytest.mark.slow
def test_redaction_that_is_turned_on_meanwhile_covers_the_next_spans():
    with server_process() as (_, url):
        Path("mulligan.toml").write_text("redact.enabled = true")
        assert post(url, finished_spans()).status_code == 200
        Path("mulligan.toml").write_text("redact.enabled = tr")
        assert post(url, finished_spans()).status_code == 200
    with open_store() as store:
        Importer(store, Settings()).assemble()
    said = [steps[0][1] for steps in stored_steps()]
    assert said and all("redacted.example" in each for each in said)


def test_a_port_in_use_is_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is already in use" in cli("serve", "--port", port, code=2).err
    assert not Path(".mulligan").exists()


def test_a_blank_token_is_no_token(cli, monkeypatch):
    monkeypatch.delattr(socket, "create_server")
    result = cli("serve", "--host", "0.0.0.0", "--token", " ", "--json", code=2)
    assert "needs a token" in result.json["error"]


_SERVING_WITH_A_JOB = """
import signal, time
from mulligan import cli
from mulligan.web import app

def create_app(site, *rest, usual=app.create_app):
    def work(job):
        try:
            while True:
                site.workspace.conversations.count()
        finally:
            time.sleep(0.3)
            print("The job has ended.", flush=True)

    site.jobs.start("Counting", work)
    return usual(site, *rest)

signal.signal(signal.SIGINT, signal.default_int_handler)
app.create_app = create_app
cli.main(["serve", "--port", "0"])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends signals.")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_is_no_error_and_kills_no_job_in_native_code(stop):
    """There glibc would abort, with "FATAL: exception not rethrown"."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-uc", _SERVING_WITH_A_JOB], **pipes) as process:
        try:
            url = process.stdout.readline().split()[2].rstrip(":")
            assert httpx2.get(url, trust_env=False, timeout=60).status_code == 200
            process.send_signal(stop)
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 128 + stop
    assert err == "stopped. What had finished is saved.\n"
    assert "The job has ended." in out
