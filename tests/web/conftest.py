import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import pytest

from mulligan.ingest.importer import Importer
from mulligan.settings import Settings, load_settings, workspace
from mulligan.store import open_store
from mulligan.web.app import create_app
from mulligan.web.server.intake import Intake
from mulligan.web.server.listener import address_of, listen, server_for
from mulligan.web.site import Site


@dataclass
class Served:
    url: str
    http: httpx2.Client
    warnings: list = field(default_factory=list)


@pytest.fixture
def serving():
    """The real server on a thread. By the end of the block it has assembled all that it took."""

    @contextmanager
    def serve(token=None):
        with (
            listen("127.0.0.1", 0, token) as listener,
            open_store(create=True) as store,
            httpx2.Client(base_url=address_of(listener), trust_env=False, timeout=60) as http,
        ):
            served = Served(address_of(listener), http)
            intake = Intake(
                lambda: Importer(store, Settings()), lambda _: None, served.warnings.append
            )
            site = Site(store, load_settings(), [workspace() / "runs", Path()])
            server = server_for(create_app(site, intake, token))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield served
            finally:
                server.should_exit = True
                thread.join()

    return serve
