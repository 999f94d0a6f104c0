"""Mulligan as users get it: installed outside the checkout, with only its declared dependencies."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow

READS = f"""
import socket, mulligan
del socket.socket
for line in open({str(ROOT / "benchmarks/language/tuning/written.tsv")!r}, encoding="utf-8"):
    found = mulligan.acts(line.split("\\t")[-1])
    print(sorted(found), sorted(found.unknown))
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


def program(environment, name):
    return shutil.which(name, path=environment / ("Scripts" if os.name == "nt" else "bin"))


def python(version):
    """On PATH, among pyenv's versions, or else from conda-forge."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = [sys.executable, shutil.which(f"python{version}")]
    for each in filter(None, [*found, *pyenv.glob(f"versions/{version}.*/bin/python")]):
        # A shim of pyenv's is on PATH even for a version that it will not run.
        said = subprocess.run([each, "--version"], capture_output=True, text=True).stdout
        if said.startswith(f"Python {version}."):
            return each
    if not shutil.which("micromamba"):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs Python {version}, or micromamba to fetch it")
    prefix = Path("conda").absolute()
    channel = ("--override-channels", "--channel", "conda-forge")
    run("micromamba", "create", "--yes", "--prefix", prefix, *channel, f"python={version}")
    return shutil.which("python", path=os.pathsep.join(map(str, (prefix / "bin", prefix))))


def repository():
    """A git repository of the working tree's files, so that what is not yet committed counts."""
    folder = Path("repository").absolute()
    listed = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message", "All")
    return folder


def wheel():
    """Built from the source archive, which so is proved whole too."""
    uv("build", "--python", sys.executable, "--out-dir", "dist", repository())
    return next(Path("dist").glob("*.whl"))


def git_url():
    return f"mulligan @ git+{repository().as_uri()}"


@pytest.mark.parametrize(("version", "source"), [("3.11", wheel), ("3.13", git_url)])
def test_an_installed_copy_runs_the_demo_and_serves_its_pages(version, source, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    environment = Path("environment").absolute()
    uv("venv", "--python", python(version), environment)
    pinned = ("--constraint", shutil.copy(ROOT / "constraints.txt", "."))
    uv("pip", "install", "--python", environment, *pinned, source())
    mulligan = program(environment, "mulligan")

    (package,) = environment.glob("**/site-packages/mulligan")
    assert files_of(package) == files_of(Path("repository/src/mulligan"))
    states = {s["subject"]: s for s in json.loads(run(mulligan, "doctor", "--json"))["states"]}
    assert states["python"]["detail"].startswith(version)
    assert states["extra learn"]["detail"] == "not installed"
    assert json.loads(run(mulligan, "demo", "--json"))["as_expected"]
    assert run(program(environment, "python"), "-c", READS) == run(sys.executable, "-c", READS)

    command = [mulligan, "serve", "--port", "0", "--json"]
    with subprocess.Popen(
        command, cwd="mulligan-demo", stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = json.loads("".join(takewhile("}\n".__ne__, server.stdout)) + "}")["url"]
            page = fetch(f"{address}/conversations")
            assert "H-9042" in page
            static = set(re.findall(r'"/static/([\w.-]+)', page))
            assert {"site.css", "site.js"} <= static
            for name in static:
                [file] = package.glob(f"*/static/{name}")
                kept = file.read_bytes().decode()
                assert fetch(f"{address}/static/{name}") == kept
        finally:
            server.kill()


def files_of(package):
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in files}


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()
