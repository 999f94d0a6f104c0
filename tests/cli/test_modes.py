import json
from pathlib import Path

import pytest

from mulligan.core.jsontext import dumps
from tests.builders import agent, call, conversation, user

STEPS = [
    user("Cancel A100."),
    call("cancel_order", "Error: no", error=True, order_id="A100"),
    agent("Hm."),
]


def add_conversation(cli, id):
    Path("log.jsonl").write_text(dumps(conversation(*STEPS, id=id)))
    cli("import", "log.jsonl")


@pytest.fixture(autouse=True)
def marked(cli):
    add_conversation(cli, "c1")
    for step, mode in [(1, "Curt"), (3, "Curt"), (3, "Cold")]:
        cli("findings", "add", "c1", "--step", step, "--mode", mode, "--reason", "r")


def modes(cli):
    return {mode["name"]: mode for mode in cli("modes", "list", "--json").json}


def write(*entries):
    Path("modes.json").write_text(json.dumps({"format": "mulligan.taxonomy/v1", "modes": entries}))
    return "modes.json"


def test_a_detectors_later_findings_follow_a_rename_and_a_merge(cli):
    cli("review")
    cli("modes", "edit", "Failed write", "--name", "Botched change")
    cli("modes", "merge", "Botched change", "Cold")
    add_conversation(cli, "c2")
    cli("review")
    found = cli("findings", "list", "--mode", "Cold", "--json").json
    assert [f["conversation"] for f in found if f["by"] == "detector:failed-write"] == ["c1", "c2"]
    assert "Failed write" not in modes(cli)


@pytest.mark.parametrize(
    "command", [("decide", "Failed write", "--no-fix"), ("retire", "Failed write")]
)
def test_what_is_fine_or_retired_stops_being_raised(cli, command):
    cli("review")
    cli("modes", *command)
    add_conversation(cli, "c2")
    cli("review")
    found = cli("findings", "list", "--mode", "Failed write", "--json").json
    assert [finding["conversation"] for finding in found] == ["c1"]


def test_a_merge_keeps_both_notes_and_counts_a_shared_step_once(cli):
    cli("modes", "decide", "Curt", "--fix", "--note", "Too short")
    cli("modes", "edit", "Cold", "--note", "No sorry")
    cli("modes", "merge", "Curt", "Cold", "--into", "Unkind")
    [mode] = modes(cli).values()
    assert [mode[key] for key in ("name", "decision", "note", "findings")] == [
        "Unkind",
        "fix",
        "Too short\nNo sorry",
        2,
    ]


def test_opposite_decisions_are_not_merged_and_nothing_changes(cli):
    cli("modes", "decide", "Curt", "--fix")
    cli("modes", "decide", "Cold", "--no-fix")
    before = modes(cli)
    assert "differently" in cli("modes", "merge", "Curt", "Cold", "--into", "Unkind", code=2).err
    assert modes(cli) == before


def test_a_split_inherits_the_decision(cli):
    cli("modes", "decide", "Curt", "--fix", "--note", "Too short")
    cli("modes", "split", "Curt", "--into", "Curt opening", "--finding", 1)
    new = modes(cli)["Curt opening"]
    assert (new["decision"], new["note"], new["findings"]) == ("fix", "Too short", 1)
    assert (
        "not of the mode"
        in cli("modes", "split", "Curt", "--into", "X", "--finding", 3, code=2).err
    )


def test_a_frozen_version_never_changes_and_only_meaning_makes_a_new_one(cli):
    def freeze():
        return cli("modes", "freeze", "--json").json["version"]

    assert freeze() == 1
    cli("modes", "decide", "Curt", "--fix")
    assert freeze() == 1
    cli("modes", "merge", "Curt", "Cold")
    assert freeze() == 2
    assert cli("modes", "export", "v1.json", "--version", 1, "--json").json["modes"] == 2


def test_an_exported_file_comes_back_edited_without_undoing_a_later_decision(cli):
    cli("modes", "export", "modes.json")
    cold, curt = json.loads(Path("modes.json").read_text())["modes"]
    cli("modes", "decide", "Curt", "--fix", "--note", "Too short")
    file = write(
        cold, curt | {"name": "Brusque", "was": ["Curt"], "definition": "d"}, {"name": "New"}
    )
    changes = cli("modes", "import", file, "--json").json
    assert (changes["added"], changes["changed"]) == (["New"], ["Brusque"])
    mode = modes(cli)["Brusque"]
    assert [mode[key] for key in ("definition", "decision", "note", "findings")] == [
        "d",
        "fix",
        "Too short",
        2,
    ]
    assert cli("modes", "import", file, "--json").json["changed"] == []


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"name": "A", "definiton": "d"}, 'modes[1]: there is no field "definiton"'),
        ({"name": "new"}, "named twice"),
        ({"name": "A", "was": ["Kurt"]}, 'Did you mean "Curt"?'),
    ],
)
def test_a_bad_file_changes_nothing(cli, entry, problem):
    assert problem in cli("modes", "import", write({"name": "New"}, entry), code=2).err
    assert set(modes(cli)) == {"Curt", "Cold"}
