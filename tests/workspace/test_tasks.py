"""Nothing that a person wrote in a task is lost, and rewording one loses none of its results."""

import json
import shutil
from pathlib import Path

import pytest

from mulligan.core.errors import MulliganError
from mulligan.core.task import Task
from mulligan.evals.benchmark.file import load_benchmark, save_benchmark
from mulligan.store.tables import bookmarks
from mulligan.workspace import Workspace
from mulligan.workspace.tasks.upkeep import versions
from tests.promises.stored import RELEASES, unpack
from tests.promises.write_release import BENCHMARK
from tests.tasks.upkeep_support import shop_task
from tests.web.pages.task_support import fill

FILE = Path("b.json")


@pytest.fixture
def workspace(cli):
    fill(cli)
    with Workspace() as opened:
        opened.tasks.make(finding=1, like="good", slug="t")
        yield opened


@pytest.fixture
def tasks(workspace):
    return workspace.tasks


def on_page(tasks, slug="t", **typed):
    about = tasks.part("about")
    texts = about.read(tasks.show(slug))
    tasks.edit_part(slug, about, versions(texts), texts | typed)


def in_file(path=FILE, **changes):
    first, *rest = load_benchmark(path)
    save_benchmark(path, [first.model_copy(update=changes), *rest])


def by_import(tasks):
    tasks.export(FILE)
    in_file(title="Mine")
    assert tasks.import_file(FILE).changed == ["t"]


def remake(tasks, **options):
    return tasks.make(finding=1, like="good", slug="t", **options)[0]


def forget_history(workspace):
    with workspace.store.database.writing() as connection:
        connection.execute(bookmarks.delete().where(bookmarks.c.name.startswith("task ")))


def refusal(call, *arguments, **options):
    with pytest.raises(MulliganError) as raised:
        call(*arguments, **options)
    return raised.value.code


@pytest.mark.parametrize(
    "edit",
    [
        by_import,
        lambda tasks: on_page(tasks, title="Mine"),
        lambda tasks: tasks.retire("t", reason="Gone."),
        lambda tasks: tasks.fill("t", "get_order", arguments={"order_id": "B7"}, result=None),
        lambda tasks: remake(tasks, expected="Refund the fee only."),
    ],
)
def test_an_edited_task_is_kept_unless_replacing_is_asked(tasks, edit):
    made = tasks.show("t")
    assert remake(tasks).outcome == "replaced"
    edit(tasks)
    edited = tasks.show("t")
    assert (remake(tasks).outcome, tasks.show("t")) == ("kept", edited)
    assert remake(tasks, replace=True).outcome == "replaced"
    assert tasks.show("t").version() == made.version() != edited.version()


def test_a_refreshed_task_is_kept(tasks):
    [made] = tasks.make("good")
    assert tasks.refresh(made.slug, rename=["get_order=find_order"])[0].changed
    assert tasks.make("good")[0].outcome == "kept"


def test_the_command_says_what_it_kept_and_what_it_replaced(cli, tasks):
    command = ("tasks", "make", "--finding", 1, "--slug", "t")
    assert "replaced the earlier task" in cli(*command).out
    on_page(tasks, title="Mine")
    assert "KEPT t\n  it was not made again, as it has been edited. --replace" in cli(*command).out
    assert cli(*command, "--replace", "--json").json[0]["outcome"] == "replaced"


@pytest.mark.slow
def test_a_batch_pays_nothing_for_a_task_that_it_keeps(tasks, models):
    server = models(lambda request: "no proposal")
    for made in tasks.make(mode="Refunds too much"):
        on_page(tasks, made.slug, title="Mine")
    again = tasks.make(mode="Refunds too much", model="openai:gpt-4o")
    assert ([each.outcome for each in again], server.requests) == (["kept", "kept"], [])


def test_a_task_of_unknown_history_is_replaced_only_by_its_equal(workspace, tasks):
    forget_history(workspace)
    assert remake(tasks, expected="Less.").outcome == "kept"
    assert remake(tasks).outcome == "replaced"


def test_an_edited_variant_is_kept_also_after_it_was_outdated(tasks):
    [slug] = [each.slug for each in tasks.vary(withhold="tool")[0].variants]
    on_page(tasks, slug, title="Mine")
    assert tasks.vary(withhold="tool")[0].kept == [slug]
    tasks.retire("t", reason="For now.")
    assert tasks.vary("t", withhold="tool")[0].retired == [slug]
    tasks.retire("t", undo=True)
    assert (tasks.vary(withhold="tool")[0].kept, tasks.show(slug).title) == ([slug], "Mine")
    tasks.vary(withhold="tool", replace=True)
    assert (tasks.show(slug).title, tasks.show(slug).retired) == (tasks.show("t").title, "")


def test_a_second_reason_does_not_erase_the_first(tasks):
    tasks.retire("t", reason="First.")
    assert refusal(tasks.retire, "t", reason="Second.") == "changed_meanwhile"
    assert tasks.show("t").retired == "First."


def test_the_everyday_export_needs_no_flag_and_keeps_no_copy(tasks):
    for change, options in [
        (lambda: None, {"anonymise": True}),
        (lambda: tasks.make("good"), {}),
        (lambda: remake(tasks, expected="Less."), {"anonymise": True}),
        (lambda: on_page(tasks, title="Mine"), {"split": tasks.show("t").split}),
        (lambda: tasks.retire("t", reason="Gone."), {}),
        (lambda: None, {}),
    ]:
        change()
        assert tasks.export(FILE, **options).copy_kept is None
    assert [each.retired for each in load_benchmark(FILE)] == ["Gone.", ""]


def test_an_earlier_releases_anonymised_export_is_recognised(workspace, tasks):
    tasks.export(FILE, anonymise=True)
    forget_history(workspace)
    assert tasks.export(FILE).copy_kept is None


def test_a_download_can_be_exported_over(tasks):
    FILE.write_text(tasks.export_text())
    on_page(tasks, title="Mine")
    assert tasks.export(FILE).copy_kept is None


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda: save_benchmark(FILE, [shop_task()]), "export_loses_tasks"),
        (lambda: in_file(title="Mine"), "export_loses_tasks"),
        (lambda: in_file(failure_mode="Mine"), "export_loses_tasks"),
        (lambda: FILE.write_text(FILE.read_text()[:-9]), "unreadable_benchmark"),
    ],
)
def test_an_export_does_not_drop_what_only_the_file_has(cli, tasks, spoil, code):
    tasks.export(FILE)
    spoil()
    before = FILE.read_bytes()
    error = cli("evals", "export", FILE, "--json", code=2).json
    assert (error["code"], "--replace" in error["error"], FILE.read_bytes()) == (code, True, before)
    cli("evals", "export", FILE, "--replace")
    assert load_benchmark(FILE) == [tasks.show("t")]


@pytest.mark.parametrize("text", ['{"format": "mulligan.baseline/v1"}', '{"id": 1}\n', "# Notes"])
def test_a_file_of_another_kind_is_never_replaced(tasks, text):
    FILE.write_text(text)
    assert refusal(tasks.export, FILE, replace=True) == "file_of_another_kind"
    assert FILE.read_text() == text


def test_importing_keeps_what_was_edited_since_the_export(tasks):
    tasks.export(FILE)
    on_page(tasks, title="Mine")
    assert tasks.import_file(FILE).kept == ["t"]
    in_file(expected="Theirs")
    assert refusal(tasks.import_file, FILE) == "import_loses_edits"
    assert tasks.show("t").title == "Mine"
    assert tasks.import_file(FILE, replace=True).changed == ["t"]
    assert tasks.show("t").expected == "Theirs"


def test_a_file_can_be_edited_and_imported_again_and_again(tasks):
    tasks.export(FILE)
    for title in ("One", "Two", "One"):
        in_file(title=title)
        imported = tasks.import_file(FILE)
        assert (imported.changed, imported.copy_kept, tasks.show("t").title) == (["t"], None, title)


def test_where_it_cannot_be_told_which_side_changed_a_copy_is_kept(workspace, tasks):
    tasks.export(FILE)
    in_file(title="In the file")
    shutil.copy(FILE, "copy.json")
    on_page(tasks, title="In the store")
    forget_history(workspace)
    assert load_benchmark(tasks.export(FILE).copy_kept)[0].title == "In the file"
    assert load_benchmark(tasks.import_file("copy.json").copy_kept)[0].title == "In the store"


def test_a_renamed_mode_is_no_edit_and_its_old_name_leads_to_it(cli, workspace, tasks):
    tasks.export(FILE)
    shutil.copy(FILE, "old.json")
    cli("modes", "edit", "Refunds too much", "--name", "Overpays")
    assert tasks.import_file("old.json").unchanged == ["t"]
    assert tasks.export(FILE).copy_kept is None
    named = [*tasks.list(), tasks.show("t"), *load_benchmark(FILE), *tasks.checked().tasks]
    assert {each.failure_mode for each in named} == {
        workspace.modes.current_name("refunds too much")
    }
    assert (tasks.show("t").failure_mode, remake(tasks).outcome) == ("Overpays", "replaced")


def test_a_task_says_that_people_disagree(cli, tasks):
    why = ("--mode", "Refunds too much", "--reason", "No refund is due.", "--wrong", "action")
    cli("findings", "add", "bad", "--step", 3, *why)
    [note] = [each for each in remake(tasks).notes if each.code == "people_disagree"]
    assert "arguments or action" in note.text


@pytest.mark.parametrize(
    "options", [{"limit": 0}, {"split": "test"}, {"borrow_days": -1}, {"slug": "a b"}]
)
def test_bad_values_are_refused(tasks, options):
    assert refusal(tasks.make, "good", **options) == "bad_option"


def with_claim(task, claim, **changes):
    first, *rest = task.model_dump()["criteria"]
    criteria = [first | {"claim": claim} | changes, *rest]
    return Task.model_validate(task.model_dump() | {"criteria": criteria})


def test_only_what_is_played_or_graded_is_a_tasks_identity():
    task = shop_task(expected="Refnud it.")
    judged = with_claim(task, "It is kind.", check=None)
    assert shop_task(expected="Refund it.").has_hash(*task.hashes())
    assert with_claim(task, "Reworded.", id="other").has_hash(*task.hashes())
    assert not with_claim(judged, "It is curt.").has_hash(*judged.hashes())
    assert not shop_task(judge_facts=["It is late."]).has_hash(*task.hashes())


def test_an_earlier_hash_holds_only_while_the_task_plays_the_same():
    old = shop_task(expected="Refnud it.")
    reworded = shop_task(expected="Refund it.").succeeding(old)
    assert reworded.has_hash(old.content_hash())
    assert not reworded.model_copy(update={"instructions": "New."}).has_hash(old.content_hash())
    assert not shop_task(instructions="New.").succeeding(old).has_hash(old.content_hash())


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.sqlite
def test_an_old_baseline_matches_after_a_typo_is_fixed(cli, release):
    unpack(release)
    [accepted] = json.loads(Path("baseline.json").read_text())["agents"].values()
    with Workspace() as workspace:
        for slug in accepted:
            on_page(workspace.tasks, slug, expected="Reworded.")
    cli("evals", "export", BENCHMARK)
    Path("idle.py").write_text("def answer(messages, toolbox):\n    return 'No.'")
    cli("evals", "run", BENCHMARK, "--agent", "idle:answer", "--out", "now", code=1)
    for baseline in ("baseline.json", "good"):
        comparison = cli("evals", "compare", baseline, "now", "--json", code=None).json
        assert (comparison["changed"], comparison["compared"]) == ([], len(accepted))
