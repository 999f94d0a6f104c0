"""The command, as a process of its own where that matters."""

import json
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


def test_a_port_in_use_is_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is already in use" in cli("serve", "--port", port, code=2).err
    assert not Path(".mulligan").exists()


def test_a_blank_token_is_no_token(cli, monkeypatch):
    monkeypatch.delattr(socket, "create_server")
    result = cli("serve", "--host", "0.0.0.0", "--token", " ", "--json", code=2)
    assert "needs a token" in result.json["error"]
