"""A real, small model behind llama-server, for slow tests.

A test file sets `pytest_plugins = ["tests.local_model.server"]`, asks for `local_model`, and passes
its value wherever a command takes a model. Importing the fixtures would start a second server.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.local_model.parts import model_file, server_program

NAME = "smollm2"
SECONDS_TO_LOAD = 180


@contextmanager
def running_server(log: Path):
    """Serve the model on a free loopback port, and yield the base URL."""
    program, model = server_program(), model_file()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {
        "--model": model,
        "--alias": NAME,
        "--chat-template-file": Path(__file__).with_name("tools.jinja"),
        "--host": "127.0.0.1",
        "--port": port,
        "--ctx-size": 8192,
        # Threads wait for each other at every layer, which on a busy machine costs many times over.
        "--threads": 1,
        # One request at a time, greedily: the same prompt gets the same answer.
        "--parallel": 1,
        "--temp": 0,
        "--seed": 0,
        # The bound for a request that sets none. The model can ramble, at a few tokens a second.
        "--predict": 200,
    }
    arguments = [str(part) for option in options.items() for part in option]
    command = [program, *arguments, "--offline", "--no-ui"]
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        _wait_until_ready(server, f"http://127.0.0.1:{port}/health", log)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def _wait_until_ready(server, health_url, log):
    deadline = time.monotonic() + SECONDS_TO_LOAD
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx2.get(health_url, trust_env=False).raise_for_status()
            return
        except httpx2.HTTPError:
            time.sleep(0.25)
    pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')[-2000:]}")


@pytest.fixture(scope="session")
def local_model_environment(tmp_path_factory):
    """The variables that send `openai:…` to the server, which lasts for the whole session."""
    if not shutil.which("micromamba"):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs micromamba, to install llama.cpp")
    with running_server(tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}


@pytest.fixture
def local_model(local_model_environment, empty_folder, monkeypatch):
    """The model's name, with the environment set after `empty_folder` has cleared it."""
    for name, value in local_model_environment.items():
        monkeypatch.setenv(name, value)
    return f"openai:{NAME}"
