"""The rules curve of SmolLM2-1.7B behind llama-server, on generated tasks.

Usage, from the repository's root: python -m benchmarks.rules_curve FOLDER

It needs micromamba and the `local-model` extra. Run it again with the same FOLDER to carry on.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tests.local_model.server import NAME, running_server

TASKS = 20
# One thread takes minutes over the first prompt of a size. The rest then hit its cache.
SETTINGS = "[requests]\nseconds = 3600\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mulligan.toml").write_text(SETTINGS)
    command = [sys.executable, "-m", "mulligan", "diagnose", "rules", "--agent", f"openai:{NAME}"]
    command += ["--count", str(TASKS), "--concurrency", "1", "--out", "run", "--resume"]
    with running_server(folder / "server.log") as url:
        environment = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
        return subprocess.call([*command, "--html", "rules.html"], cwd=folder, env=environment)


if __name__ == "__main__":
    sys.exit(main())
