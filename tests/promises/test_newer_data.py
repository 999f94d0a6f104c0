"""What releases keep from 0.3.0 on still opens, and the next one would leave nothing out."""

import gzip
import json
import os
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

import mulligan
from mulligan.core.progress import Progress
from mulligan.diagnose.probe.saved import SavedProbe
from mulligan.files import FileKind
from mulligan.models.batch.ledger import LEDGER, Ledger
from mulligan.store import bookmarks
from mulligan.store.tables import metadata
from tests.models.provider_batches import lines_of
from tests.promises.stored import RELEASES, STORE, unpack

SOURCE = Path(mulligan.__file__).parent
NEXT = pytest.param(None, id="next", marks=pytest.mark.slow)
NEWER = [pytest.param(each, id=each.name) for each in RELEASES if (each / "batch").exists()]
only_the_next = pytest.mark.parametrize("release", [NEXT], indirect=True)


@pytest.fixture(autouse=True, params=[*NEWER, NEXT])
def release(request, empty_folder):
    unpack(request.param or request.getfixturevalue("next_release"))


def column(query):
    with closing(sqlite3.connect(STORE)) as store:
        return [value for (value,) in store.execute(query)]


def files():
    return [path for path in Path().rglob("*") if path.is_file() and path.stat().st_size]


def file_kinds():
    for path in SOURCE.rglob("*.py"):
        if "FileKind(" in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
            found = vars(import_module(name.removesuffix(".__init__"))).values()
            yield from (each for each in found if isinstance(each, FileKind))


def is_of(kind, path):
    try:
        kind.refuse_another(path)
    except mulligan.MulliganError:
        return False
    return True


@only_the_next
def test_no_table_and_no_kind_of_bookmark_is_left_empty():
    assert [name for name in metadata.tables if not column(f"SELECT 1 FROM {name}")] == []
    kinds = {value for name, value in vars(bookmarks).items() if name.isupper()}
    kinds -= {bookmarks.LOCAL_ANNOTATOR, bookmarks.SIGN_INS}  # Nothing is lost with these.
    names = column("SELECT name FROM bookmarks")
    assert [kind for kind in kinds if not any(name.startswith(kind) for name in names)] == []


@only_the_next
def test_no_kind_of_file_is_left_out():
    assert [kind.name for kind in file_kinds() if not any(is_of(kind, f) for f in files())] == []

    def formats(paths):
        return {f for p in paths for f in re.findall(rb'"mulligan\.\w+/v\d+"', p.read_bytes())}

    assert formats(SOURCE.rglob("*.py")) == formats(files())


@only_the_next
def test_it_holds_no_path_of_this_machine():
    own = (tempfile.gettempdir(), sys.prefix, SOURCE.parents[1], Path.home())
    for file in files():
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert [path for path in own if f"{path}{os.sep}".encode() in data] == [], file


def test_what_it_wrote_may_still_be_replaced_by_its_kind(cli):
    cli("conversations", "export", "exported.jsonl")
    cli("annotators", "score", "--export", "scores.csv")
    cli("evals", "training", "good", "--out", "training.jsonl")
    cli("evals", "report", "good", "--out", "report.html")
    cli("evals", "compare", "good", "good", "--junit", "junit.xml", "--markdown", "summary.md")
    cli("diagnose", "audit", "export", "audit.csv", "--sample", "2")


def test_its_exported_recorded_and_mapped_logs_give_the_stored_steps():
    with mulligan.Workspace() as workspace, Path("desk.csv").open("rb") as file:
        stored = {each.id: each.steps for each in workspace.store.conversations}
        upload = workspace.uploads.receive([("desk.csv", file)])(Progress())
        offered = workspace.uploads.try_mapping(upload.id).lines
    assert {each.id: each.steps for each in mulligan.read("exported.jsonl")} == stored
    for mapping in ("desk", offered):
        assert [each.steps for each in mulligan.read("desk.csv", mapping=mapping)] == [
            stored["D-1"]
        ]
    [recorded] = mulligan.read("recorded.jsonl")
    assert (recorded.steps[1:], recorded.passed) == (stored["recorded"][1:], True)


def test_a_batch_keeps_the_answers_that_were_paid_for():
    results = lines_of("batch/results.jsonl")
    with Path("batch", LEDGER).open("a+b") as file:
        ledger = Ledger(file)
        kept = [ledger.outcome(each["custom_id"], 0)[1].body for each in results]
    assert results
    assert kept == [each["response"]["body"] for each in results]


def test_a_saved_probe_is_read_whole():
    saved = json.loads(Path("probe.json").read_bytes())
    assert SavedProbe(**saved).model_dump(exclude_unset=True) == saved
