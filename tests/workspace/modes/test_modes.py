import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import column, table

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from mulligan.core.findings import FailureMode, Mark, Review
from mulligan.core.run import Plan, TaskStamp
from mulligan.core.scores import Scored
from mulligan.core.trial import Trial
from mulligan.evals.run.folder import RunFolder
from mulligan.store import tables
from mulligan.store.database import MIGRATIONS, Database
from tests.builders import agent, conversation, user
from tests.evals.support import task

FILE = Path("modes.json")


@pytest.fixture
def workspace():
    with Workspace() as workspace:
        with workspace.made_store().writer() as writer:
            for n in range(20):
                writer.add(conversation(user(f"Hi {n}"), agent("No."), id=f"c{n:02}"), str(n))
        yield workspace


def mark(workspace, mode, n=0, reason="r", by=None):
    if by:
        found = Mark(step=2, reason=reason)
        return workspace.store.findings.add(f"c{n:02}", found, FailureMode(name=mode), by)
    return workspace.findings.add(f"c{n:02}", step=2, mode=mode, reason=reason)


def counts(workspace):
    listed = {mode.name: mode.findings for mode in workspace.modes.list()}
    assert {name: workspace.modes.show(name).findings for name in listed} == listed
    assert {row.name: row.findings for row in workspace.modes.board([]).rows} == listed
    assert sum(listed.values()) == workspace.store.findings.count_mistakes()
    return listed


def test_a_mistake_counts_once_whoever_marks_it_and_moves_whole(workspace):
    first = mark(workspace, "Curt", by="detector:d")
    mark(workspace, "Curt", reason="Too short.", by="model:m")
    workspace.findings.confirm(first.id)
    mark(workspace, "Curt", reason="My own words.")
    workspace.findings.dismiss(mark(workspace, "Curt", 1, by="model:m").id)
    mark(workspace, "Curt", 2)
    assert counts(workspace) == {"Curt": 2}
    workspace.modes.split("Curt", into="Abrupt", finding=[first.id])
    assert counts(workspace) == {"Curt": 1, "Abrupt": 1}


@pytest.mark.parametrize(
    "spelling",
    [
        "größe  CAFÉ",
        "Größe\u00a0café",
        "GRÖSSE cafe\u0301",
        "\tGröße\u200b café ",
        "\uff27röße café",
    ],
)
def test_spacing_case_and_unicode_forms_make_no_new_mode(workspace, spelling):
    mark(workspace, "Größe   café")
    mark(workspace, spelling, 1)
    mark(workspace, spelling, 2, by="model:m")
    mark(workspace, "other")
    assert counts(workspace) == {"Größe café": 3, "Other": 1}
    mark(workspace, "Curt")
    with pytest.raises(MulliganError, match="is or was named"):
        workspace.modes.rename("Curt", spelling)


def test_old_names_ids_and_tasks_follow_a_chain_of_renames_and_merges(workspace):
    for name in "ABC":
        mark(workspace, name)
    made, store = task(failure_mode="A"), workspace.store
    store.tasks.replace([(None, made)], made=True)
    workspace.modes.rename("A", "A2")
    workspace.modes.merge(["A2", "B"])
    workspace.modes.merge(["B", "C"], into="D")
    assert [store.modes.names().current(n) for n in ("a", "A2", "B", "C", "X")] == [*"DDDDX"]
    assert list(store.modes.parts().values()) == [{1, 2, 3}]
    [now] = store.tasks
    assert (now.failure_mode, now.hashes()) == ("D", made.hashes())
    store.tasks.replace([(now, now.model_copy(update={"title": "Still editable"}))])


def test_a_merge_and_a_split_keep_every_word(workspace):
    for name in ("Curt", "Cold"):
        mark(workspace, name, reason=f"{name} reason")
        texts = {key: f"{name} {key}" for key in ("definition", "exclusions", "note")}
        workspace.modes.edit(name, example=[f"{name} example"], **texts)
    workspace.modes.retire("Cold")
    merged = workspace.modes.merge(["Curt", "Cold"])
    [finding] = workspace.findings.list()
    said = merged.model_dump_json() + finding.reason
    for word in ("reason", "definition", "exclusions", "note", "example"):
        assert f"Curt {word}" in said and f"Cold {word}" in said
    assert not merged.retired
    stray = mark(workspace, "Stray", 1)
    into = workspace.modes.split("Stray", into="Cold", finding=[stray.id], definition="More.")
    assert into.definition == f"{merged.definition}\nMore."


def test_a_merged_mode_keeps_its_rate_and_its_queue(workspace):
    store = workspace.store
    for n, name in enumerate(("Curt", "Cold")):
        mark(workspace, name, n, by="model:m")
    version = workspace.modes.freeze().version
    scored = [
        (c, Scored(conversation=c.id, scores={1: 0.9 * (n in (0, 2)), 2: 0.8 * (n in (1, 2, 3))}))
        for n, c in enumerate(store.conversations)
    ]
    store.scores.save("scorer", version, "1", scored)
    workspace.modes.confirm("Curt", "c01", no=True)
    workspace.modes.merge(["Curt", "Cold"], into="Unkind")
    [mode], waiting = workspace.modes.list(), workspace.modes.queue("Curt")
    assert (mode.rate.method, mode.rate.value) == ("uncorrected", 4 / 20)
    assert [(c.conversation, c.score) for c in waiting.conversations] == [
        ("c02", 0.9),
        ("c03", 0.8),
    ]
    assert 'highest of "Curt" and "Cold"' in mode.notes[0].text and waiting.notes == mode.notes
    # That c01 is not curt says nothing against its being cold.
    for n in range(20):
        marks = [(Mark(step=2, reason="r"), FailureMode(name="Cold"))] * (n < 2)
        store.findings.file_review(Review(conversation=f"c{n:02}", by="model:m", steps=2), marks)
    assert workspace.modes.list()[0].rate.value == 2 / 20


def test_commands_know_back_again_also_after_a_typo_is_fixed(workspace, cli):
    mark(workspace, "Curt")
    made = task(failure_mode="Curt", expected="Be knid.")
    workspace.store.tasks.replace([(None, made)], made=True)
    assert workspace.modes.show("Curt").standing == "covered by tasks"
    for day, status in enumerate(("pass", "fail"), 1):
        plan = Plan(
            started=datetime(2026, 3, day, tzinfo=UTC),
            benchmark="b.json",
            tasks=[TaskStamp(slug=made.slug, hash=made.content_hash())],
            agents={"a": "1"},
            trials=1,
            max_steps=9,
            max_seconds=9,
        )
        folder = RunFolder(workspace.path / "runs" / status)
        folder.begin(plan, [made])
        folder.save(Trial(task=made.slug, agent="a", trial=1, status=status, reward=None))
    workspace.store.tasks.replace([(made, made.model_copy(update={"expected": "Be kind."}))])
    workspace.modes.rename("Curt", "Abrupt")
    for mode in (*cli("modes", "list", "--json").json, cli("modes", "show", "Curt", "--json").json):
        assert (mode["standing"], mode["standing_run"]) == ("back again", "fail")
    assert "back again" in cli("modes", "list").out
    assert "Standing: back again" in cli("modes", "show", "Abrupt").out


@pytest.mark.parametrize(
    "other", ["# Notes", '{"messages": []}', '{"format": "mulligan.baseline/v1", "modes": []}']
)
def test_an_export_replaces_only_a_taxonomy(workspace, other):
    mark(workspace, "Curt")
    FILE.write_text(other)
    with pytest.raises(MulliganError, match="not a taxonomy file"):
        workspace.modes.export(FILE)
    assert FILE.read_text() == other
    FILE.write_text('{"format": "mulligan.taxonomy/v1", "modes": []}')
    assert [workspace.modes.export(FILE).modes for _ in range(2)] == [1, 1]


def edit_file(**fields):
    taxonomy = json.loads(FILE.read_text())
    taxonomy["modes"][0] |= fields
    FILE.write_text(json.dumps(taxonomy))


def test_an_import_takes_the_files_edits_and_undoes_nothing_newer(workspace):
    modes = workspace.modes
    mark(workspace, "Curt")
    modes.edit("Curt", definition="Old.", exclusions="Old.", category="Old")
    modes.decide("Curt", fix=True, note="Old.")
    modes.export(FILE)
    modes.edit("Curt", definition="Newer.", example=["Newer."])
    modes.decide("Curt", fix=False, note="Newer.")
    edit_file(exclusions="", category="Mine", note="Mine.")
    [note] = modes.import_file(FILE).notes
    assert "keeps its definition and decision" in note.text
    assert modes.get("Curt") == FailureMode(
        name="Curt",
        category="Mine",
        definition="Newer.",
        examples=["Newer."],
        decision="fine",
        note="Old.\nNewer.\nMine.",
    )
    assert modes.import_file(FILE).changed == []
    edit_file(definition="Mine.")
    assert 'definition was: "Newer."' in modes.import_file(FILE).notes[0].text


def test_a_file_from_before_a_merge_undoes_none_of_it(workspace):
    for name in ("Curt", "Cold"):
        mark(workspace, name)
        workspace.modes.edit(name, definition=name, note=name)
    workspace.modes.export(FILE)
    merged = workspace.modes.merge(["Curt", "Cold"])
    workspace.modes.import_file(FILE)
    assert workspace.modes.get("Curt") == merged


def test_an_older_store_opens_with_its_twins_joined_and_its_merges_known():
    stored = [
        {"name": "Low  priority", "note": "First.", "decision": "fix"},
        {"name": "low priority", "note": "Second."},
        {"name": "Low priority", "note": "Third.", "decision": "fine"},
    ]
    with closing(Database(Workspace().place)) as database, database.writing() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0002")
        plain = FailureMode(name="x").model_dump()
        connection.execute(tables.modes.insert(), [plain | each for each in stored])
        former = table("former_names", column("name"), column("mode"))
        connection.execute(former.insert(), {"name": "Gone", "mode": 2})
        frozen = {"version": 1, "frozen": datetime.now(UTC), "modes": {9: {"name": "Gone"}}}
        connection.execute(tables.taxonomies.insert(), frozen)
    with Workspace() as workspace:
        assert [(m.name, m.decision, m.note) for m in workspace.modes.list()] == [
            ("Low priority", "fix", "First.\nSecond."),
            ("Low priority (2)", "fine", "Third."),
        ]
        assert workspace.store.modes.parts() == {1: {1, 2, 9}, 3: {3}}


@pytest.mark.parametrize(
    ("call", "where"),
    [
        (lambda modes: modes.list(by="year"), "by"),
        (lambda modes: modes.decide("Curt", fix="no"), "fix"),
        (lambda modes: modes.queue("Curt", limit=0), "limit"),
        (lambda modes: modes.discover(min_leaf=0), "min_leaf"),
        (lambda modes: modes.split("Curt", into="curt", finding=[1]), "into"),
        (lambda modes: modes.split("Curt", into="New", finding=[]), "finding"),
    ],
)
def test_a_bad_value_from_python_is_named(workspace, call, where):
    mark(workspace, "Curt")
    with pytest.raises(MulliganError) as refused:
        call(workspace.modes)
    assert refused.value.where == where
