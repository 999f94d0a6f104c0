import threading

import pytest

from mulligan.ingest.recorder import writer
from tests.ingest.recorder import provider


@pytest.fixture(scope="session")
def url():
    with provider.server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def own_writer(monkeypatch):
    """A cause is logged once in a process, so each test stands for a new one."""
    monkeypatch.setattr(writer, "_writer", writer.LogWriter())
