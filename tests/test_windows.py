"""What Windows does otherwise, brought about here."""

import mimetypes
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import mulligan
from mulligan import files
from mulligan.core.errors import MulliganError
from mulligan.plugins import load_plugin


@pytest.mark.parametrize("written", ["desk.bot", "desk/bot.py", r".\desk\bot.py", "{}/desk/bot.py"])
def test_own_code_is_named_by_any_spelling_of_its_path(written, tmp_path, monkeypatch):
    here = tmp_path if sys.platform == "win32" else tmp_path / "C:"
    (here / "desk").mkdir(parents=True)
    (here / "desk/bot.py").write_text("answer = 42")
    monkeypatch.chdir(here)
    monkeypatch.setattr(sys, "path", sys.path[:])
    try:
        assert load_plugin(f"{written.format(here)}:answer") == 42
    finally:
        for name in ("desk", "desk.bot"):
            sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("reference", "said"), [(r"C:\bot.py", "module:name"), (r"..\bot.py:answer", "PYTHONPATH")]
)
def test_a_path_that_names_no_module_is_explained(reference, said):
    with pytest.raises(MulliganError, match=said):
        load_plugin(reference)


def test_wildcards_that_no_shell_expanded_are_expanded():
    Path("[old]").mkdir()
    for name in ("b", "a"):
        log = f'{{"id": "{name}", "messages": [{{"role": "user", "content": "Hi {name}"}}]}}\r\n'
        Path(f"[old]/{name}.jsonl").write_bytes(log.encode("utf-16"))
    assert [each.id for each in mulligan.read("[old]/*.jsonl")] == ["a", "b"]
    with pytest.raises(MulliganError, match=r"\*\.csv"):
        list(mulligan.read("*.csv"))


@pytest.mark.parametrize(("refusals", "left"), [(2, "new\n"), (3, "old")])
def test_a_file_that_a_reader_holds_is_waited_for(monkeypatch, refusals, left):
    replace, held = Path.replace, [PermissionError(13, "Access is denied")] * refusals

    def replace_once_free(partial, target):
        if held:
            raise held.pop()
        return replace(partial, target)

    monkeypatch.setattr(Path, "replace", replace_once_free)
    monkeypatch.setattr(files, "_WAITS_FOR_READERS", (0, 0))
    Path("run.json").write_text("old")
    with pytest.raises(MulliganError) if left == "old" else nullcontext():
        files.write_text(Path("run.json"), "new")
    assert [path.read_text() for path in Path().iterdir()] == [left]


def test_scripts_are_sent_as_scripts_whatever_the_registry_says():
    from starlette.responses import FileResponse

    from mulligan.web.app import create_app
    from mulligan.web.rendering import STATIC

    mimetypes.add_type("text/plain", ".js")
    create_app(None, None)
    assert FileResponse(STATIC / "site.js").media_type == "text/javascript"
