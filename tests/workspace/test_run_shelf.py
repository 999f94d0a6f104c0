from pathlib import Path

import pytest

from mulligan.core.errors import MulliganError
from mulligan.evals.run.folder import RunFolder
from mulligan.workspace import Workspace
from mulligan.workspace.evals.shelf import RunShelf
from tests.evals.runs import run_of, saved, trial

RUN = run_of({"a": "p"}, trials=2)


def names(shelf):
    return {run.name: run.folder.path for run in shelf.listed()}


def test_names_are_unique_and_outlast_new_runs():
    shelf = RunShelf(
        [Path("own"), Path("a/runs"), Path("b/runs"), Path("c/x"), Path("own/x")], Workspace()
    )
    saved(RUN, Path("b/runs/x"))
    before = names(shelf)
    for path in ("own/x", "a/runs/x", "c/x"):
        saved(RUN, Path(path))
    assert set(names(shelf)) == {"x", "runs/x", "runs-2/x", "c/x"}
    assert before.items() <= names(shelf).items()


def test_a_name_is_never_a_path():
    saved(RUN, Path("own/x"))
    outside = saved(RUN, Path("outside")).resolve()
    for name in ("../outside", str(outside), "x/", ""):
        with pytest.raises(MulliganError, match="there is no run"):
            RunShelf([Path("own")], Workspace()).get(name)


def test_a_run_is_remembered_until_it_changes():
    folder = RunFolder(saved(RUN, Path("own/x")))
    first = RunShelf([Path("own")], Workspace()).get("x").run()
    assert RunShelf([Path("own")], Workspace()).get("x").run().trials is first.trials
    folder.save(trial("a", "f"))
    assert RunShelf([Path("own")], Workspace()).get("x").summary().failed == 1


def test_a_run_counts_as_running_only_while_its_lock_is_held():
    folder = RunFolder(saved(RUN, Path("x")))
    with folder.running():
        assert folder.is_running
    assert not folder.is_running
    Path("x/.running").touch()
    assert not folder.is_running
