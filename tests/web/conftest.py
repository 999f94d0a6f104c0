import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import pytest

from mulligan import Workspace
from mulligan.core.progress import Progress
from mulligan.settings import default_home
from mulligan.web.app import create_app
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
            Workspace() as workspace,
            httpx2.Client(base_url=address_of(listener), trust_env=False, timeout=60) as http,
        ):
            workspace.made_store()
            served = Served(address_of(listener), http)
            intake = workspace.intake(progress=Progress(lambda n: served.warnings.append(str(n))))
            site = Site(workspace, [default_home() / "runs", Path()])
            server = server_for(create_app(site, intake, token))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield served
            finally:
                server.should_exit = True
                thread.join()

    return serve
