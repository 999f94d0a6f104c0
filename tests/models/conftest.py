import pytest

from tests.models.server import APIS, ModelServer


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("MULLIGAN_HOME", str(tmp_path / "home"))
    with ModelServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(params=APIS)
def api(request):
    return request.param
