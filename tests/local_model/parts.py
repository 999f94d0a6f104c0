"""llama.cpp and the converted model, built once and kept outside the checkout."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
LLAMA_BUILD = "9222"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mulligan-tests"


def server_program() -> str:
    folder = _built_once(f"llama.cpp-{LLAMA_BUILD}", _install_llama)
    places = os.pathsep.join(map(str, [folder / "bin", folder / "Library" / "bin"]))
    program = shutil.which("llama-server", path=places)
    assert program, f"no llama-server in {folder}; delete {cache_folder()} and try again"
    return program


def model_file() -> Path:
    # Rename this when the conversion changes, or machines will keep their old file.
    return _built_once("smollm2-1.7b-instruct-q8", _fetch_and_convert) / "model.gguf"


def _built_once(name: str, build: Callable[[Path], None]) -> Path:
    """A folder counts only once it is stamped, so a killed build is thrown away, not used.

    Building elsewhere and renaming would not do: a conda environment holds its own path.
    """
    from filelock import FileLock

    folder = cache_folder() / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp = folder / ".complete"
    with FileLock(folder.parent / f"{name}.lock"):
        if not stamp.exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            stamp.touch()
    return folder


def _install_llama(folder: Path) -> None:
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder)]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, *channel, f"llama.cpp={LLAMA_BUILD}=cpu*"], check=True)


def _fetch_and_convert(folder: Path) -> None:
    from huggingface_hub import snapshot_download

    from tests.local_model.convert import convert

    download = folder / "download"
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    snapshot_download(REPOSITORY, allow_patterns=files, local_dir=download)
    convert(download, folder / "model.gguf")
    shutil.rmtree(download)
