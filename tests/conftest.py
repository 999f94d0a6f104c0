import json
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs the real data in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with none of the developer's settings or keys."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    for name in list(os.environ):
        if name.startswith(
            ("MULLIGAN_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "TYPESAFE_", "LANG")
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def models(monkeypatch):
    """Start a loopback model server that `play` answers for, and point every provider at it."""
    from tests.models.server import QUICK_RETRIES, ModelServer

    with ExitStack() as stack:

        def start(play, **options):
            server = stack.enter_context(ModelServer(play, **options))
            for name, value in server.environment.items():
                monkeypatch.setenv(name, value)
            Path("mulligan.toml").write_text(QUICK_RETRIES)
            return server

        yield start


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command through the real entry point. It must exit with `code`, unless that is None."""
    from mulligan.cli import main

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        result = Result(stopped.value.code or 0, *capsys.readouterr())
        assert code is None or result.code == code, result.out + result.err
        return result

    return run
