import asyncio
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.annotate.labels import labels_for
from mulligan.annotate.scoreboard.table import stored_table
from mulligan.core.findings import FailureMode, Mark, Review
from mulligan.core.jsontext import dumps
from tests.builders import agent, call, conversation, user
from tests.stores import open_store

FAILED = call("cancel_order", "Error: no", error=True, order_id="A100")
CURT = FailureMode(name="Curt")
OWN = "tests.annotate.test_annotating:own"
seen = []


def own(conversation, definitions):
    seen.append(conversation)
    answers = {"c0": {"Curt": 0.9, "Failed write": 1}, "c1": {"Curt": 0.1}, "c2": {"Curt": 7}}
    return answers[conversation.id]


def add(cli, *conversations):
    Path("log.jsonl").write_text("\n".join(map(dumps, conversations)))
    cli("import", "log.jsonl")


def chat(id, *steps):
    return conversation(user("Cancel A100."), *steps, agent("No."), id=id, outcome={"reward": 0})


@pytest.fixture
def store(cli):
    seen.clear()
    add(cli, chat("c0", FAILED), chat("c1"), chat("c2"))
    cli("review")
    cli("findings", "add", "c0", "--step", 3, "--mode", "Curt", "--reason", "A bare no")
    cli("modes", "freeze")
    with open_store() as store:
        yield store


def scores(store, annotator):
    taxonomy = store.modes.taxonomy()
    return {
        each.conversation: {taxonomy.modes[id].name: score for id, score in each.scores.items()}
        for each in store.scores.of(annotator, taxonomy.version)
    }


def test_a_mode_with_no_detector_is_unscored_and_not_zero(cli, store):
    cli("annotate", "--with", "detectors")
    found = scores(store, "detectors")
    assert [found[id]["Failed write"] for id in ("c0", "c1")] == [1, 0]
    assert "Curt" not in found["c0"]


def test_only_what_is_new_grown_or_failed_is_scored_again(cli, store):
    report = cli("annotate", "--with", OWN, "--json", code=3).json
    assert (report["scored"], report["unscored"]) == (2, 1)
    assert scores(store, OWN)["c2"] == {}
    assert {each.outcome for each in seen} == {None}
    add(cli, conversation(*chat("c1").steps, user("Why?"), id="c1"))
    assert "c1" not in scores(store, OWN)
    seen.clear()
    cli("annotate", "--with", OWN, code=3)
    assert [each.id for each in seen] == ["c1", "c2"]


def test_a_new_taxonomy_is_scored_anew_and_deleting_takes_the_scores(cli, store):
    cli("annotate", "--with", "detectors")
    cli("modes", "edit", "Curt", "--definition", "Too short")
    cli("modes", "freeze")
    assert cli("annotate", "--with", "detectors", "--json").json["scored"] == 3
    cli("conversations", "delete", "c0")
    assert set(scores(store, "detectors")) == {"c1", "c2"}


def test_a_changed_rule_is_scored_anew(cli, store):
    rule = '[[review.rules]]\nname = "Curt"\nnever = "{}"'
    for tool, score in (("cancel_order", 1), ("issue_refund", 0)):
        Path("mulligan.toml").write_text(rule.format(tool))
        cli("annotate", "--with", "detectors")
        assert scores(store, "detectors")["c0"]["Curt"] == score


def test_saying_that_a_mode_is_absent_marks_no_step(cli, store):
    Path("team.csv").write_text("conversation,step,reason\nc0,3,Rude\nc1,,")
    cli("labels", "import", "team.csv")
    cli("modes", "confirm", "Curt", "c1", "--no")
    [person] = cli("labels", "score", "--by", "person", "--json").json["reviewers"]
    assert (person["marked"], person["false_alarms"]) == (1, 0)


def test_python_annotates_inside_a_running_loop(store):
    async def notebook():
        with Workspace() as workspace:
            return workspace.annotate(OWN)

    report = asyncio.run(notebook())
    assert (report.scored, report.unscored, report.exit_code) == (2, 1, 3)


def test_annotating_needs_a_frozen_taxonomy(cli):
    assert "modes freeze" in cli("annotate", "--with", "detectors", code=2).err


def review(store, by, id, *, curt, **fields):
    marks = [(Mark(step=2, reason=f"{by} thinks so"), CURT)] * curt
    store.findings.file_review(Review(conversation=id, by=f"model:{by}", steps=2, **fields), marks)


def curt_in(store, **options):
    taxonomy = store.modes.taxonomy()
    [id] = [id for id, mode in taxonomy.modes.items() if mode.name == "Curt"]
    return {
        name: labels.of(id)
        for name, labels in labels_for(store, taxonomy, **options).conversations.items()
    }


def test_labels_tell_absent_from_not_reviewed(store):
    review(store, "a", "c1", curt=False)
    review(store, "a", "c2", curt=False, failure="too long")
    assert curt_in(store) == {"c0": True, "c1": False}
    rows = stored_table(store, store.modes.taxonomy()).rows
    assert [(r.mode, r.reasons) for r in rows if r.conversation == "c0"] == [
        ("Curt", ["By a person, step 3: A bare no"])
    ]


def test_reviewers_are_combined_by_the_rule_and_people_override_them(cli, store):
    for by, curt in [("a", True), ("b", True), ("c", False)]:
        review(store, by, "c1", curt=curt)
    rules = ("union", "majority", "intersection")
    assert [curt_in(store, rule=rule)["c1"] for rule in rules] == [True, True, False]
    assert curt_in(store, reviewers=["c"])["c1"] is False
    cli("modes", "edit", "Curt", "--name", "Brusque")
    assert curt_in(store)["c1"] is True
    store.findings.dismiss(store.findings.listed(conversation="c1")[0].id)
    assert curt_in(store)["c1"] is False


def test_a_review_says_nothing_of_a_conversation_that_has_grown(cli, store):
    review(store, "a", "c1", curt=False)
    add(cli, conversation(*chat("c1").steps, user("Why?"), id="c1"))
    assert "c1" not in curt_in(store)


def test_a_mode_named_after_a_review_was_not_looked_for(cli, store):
    review(store, "a", "c1", curt=False)
    cli("findings", "add", "c2", "--step", 2, "--mode", "Later", "--reason", "r")
    taxonomy, _ = store.modes.freeze()
    labels = labels_for(store, taxonomy).conversations
    assert [labels[id].of(max(taxonomy.modes)) for id in ("c1", "c2")] == [None, True]


def test_an_annotator_can_be_tried_on_the_labelled_alone(cli, store):
    review(store, "a", "c1", curt=False)
    cli("annotate", "--with", OWN, "--reviewed")
    assert list(scores(store, OWN)) == ["c1"]
