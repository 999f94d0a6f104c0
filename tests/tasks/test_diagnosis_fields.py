"""What the diagnoses add to a task outlives the commands that change tasks."""

from mulligan.core.task import Hidden
from mulligan.evals.benchmark.file import load_benchmark, save_benchmark
from mulligan.evals.benchmark.renames import Rename, renamed
from mulligan.tasks.edit.parts import About
from mulligan.tasks.upkeep.gaps import fill_by_hand, named_gap
from mulligan.tasks.variants.derivation import vary
from tests.diagnose.test_robustness import LOOK, variant


def marked():
    fields = {"rules": ["r1"], "hidden": Hidden(of="refund", among=2, generated=[1])}
    return variant("truncated").model_copy(update=fields)


def marks(task):
    return task.rules, task.hidden, [entry.damage for entry in task.recording if entry.damage]


def test_renaming_editing_varying_and_saving_keep_them(tmp_path):
    task = marked()
    save_benchmark(tmp_path / "b.json", [task])
    [loaded] = load_benchmark(tmp_path / "b.json")
    edited = About().write(task, About().read(task) | {"title": "Another"})
    moved = renamed(task, Rename("get_order", "fetch_order"))
    for changed in (loaded, edited, moved, vary(task)[0][0]):
        assert marks(changed) == marks(task)


def test_a_result_by_hand_does_not_drop_a_damage():
    task = marked()
    recording = [entry.model_copy(update={"origin": "borrowed"}) for entry in task.recording]
    task = task.model_copy(update={"recording": recording})
    after, filling = fill_by_hand(task, named_gap(task, *LOOK, []), {"total": 1}, error=False)
    assert (after, filling.filled) == (task, False)
