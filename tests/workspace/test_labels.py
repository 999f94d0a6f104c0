import json
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from mulligan.core.findings import OTHER, FailureMode, Mark, Review
from mulligan.core.jsontext import dumps
from mulligan.core.scores import Scored
from tests.builders import agent, conversation, user

HEAD = "conversation,step,reason,mode\n"
LABELS = HEAD + "a,2,Rude,Curt\nb,,Kept them waiting,Slow\nc,2,Rude,curt\nc,2,Late,Slow\nd,,,\n"
SCORES = {
    "a": {"Curt": 0.9, "Slow": 0.1},
    "b": {"Curt": 0.7, "Slow": 0.2},
    "c": {"Curt": 0.1, "Slow": 0.1},
    "d": {"Curt": 0.2, "Slow": 0.6},
}


def chat(id, *more):
    return conversation(user(f"Where is {id}?"), agent("No."), *more, id=id)


def add(cli, *chats):
    Path("log.jsonl").write_text("\n".join(map(dumps, chats)))
    cli("import", "log.jsonl")


@pytest.fixture
def workspace(cli):
    add(cli, *map(chat, "abcd"))
    with Workspace() as workspace:
        yield workspace


def label(workspace, text, file="team.csv", **options):
    Path(file).write_text(text, encoding="utf-8")
    return workspace.labels.import_file(file, **options)


def score(workspace, scores=SCORES):
    store = workspace.store
    ids = {mode.name: id for id, mode in store.modes.freeze()[0].modes.items()}
    for id, by_name in scores.items():
        scored = Scored(conversation=id, scores={ids[name]: s for name, s in by_name.items()})
        store.scores.save("mine", 1, "", [(store.conversations.get(id), scored)])


def counts(workspace):
    (mine,) = workspace.annotators.score().annotators
    return {mode.mode: (mode.tp, mode.fp, mode.fn, mode.tn, mode.unscored) for mode in mine.modes}


def left_out(workspace):
    return [(e.mode, e.why, e.conversations) for e in workspace.annotators.score().left_out]


def stored(workspace):
    return [(f.conversation, f.place, f.mode, f.reason) for f in workspace.store.findings.listed()]


@pytest.fixture
def scored(workspace):
    label(workspace, LABELS)
    score(workspace)
    return workspace


def test_a_label_without_a_step_is_on_the_whole_conversation(cli, shared):
    case, reason = shared / "cases/label-without-step", "Refunded before the customer agreed"
    cli("import", case / "logs.jsonl")
    report = cli("labels", "import", case / "labels.csv", "--json").json
    assert [report[key] for key in ("labels", "without_step", "without_failure")] == [2, 1, 1]
    cli("review")
    [found] = cli("labels", "score", "--by", "detectors", "--json").json["reviewers"]
    assert (found["whole_labelled"], found["whole_found"], found["undecided"]) == (1, 1, 1)
    assert (found["labelled"], found["false_alarms"]) == (0, 0)
    [whole] = cli("findings", "list", "--mode", "No consent", "--json").json
    assert (whole["conversation"], whole["step"], whole["reason"]) == ("chat-1", None, reason)
    assert reason in cli("findings", "list").out
    assert reason in cli("conversations", "show", "chat-1").out
    for target in (["--finding", whole["id"]], ["chat-1", "--finding", whole["id"]]):
        assert "not at which step" in cli("tasks", "make", *target, code=2).err


@pytest.mark.parametrize(
    ("file", "text", "mode", "reason"),
    [
        ("t.csv", HEAD + "a,,Rude,Curt", "Curt", "Rude"),
        ("t.csv", HEAD + "a,,Rude,", OTHER, "Rude"),
        ("t.csv", HEAD + "a,,,Curt", "Curt", 'Labelled "Curt", with no reason given.'),
        ("t.csv", "conversation,mode,reason\na,Curt,Rude", "Curt", "Rude"),
        ("t.jsonl", '{"conversation": "a", "mode": "Curt", "reason": "Rude"}', "Curt", "Rude"),
    ],
)
def test_whatever_a_row_without_a_step_says_is_kept(workspace, file, text, mode, reason):
    assert label(workspace, text, file).without_failure == 0
    assert stored(workspace) == [("a", "the whole conversation", mode, reason)]
    assert label(workspace, text, file).new == 0


def test_a_who_and_when_log_may_name_no_step(cli, workspace):
    history = [{"role": "human", "content": "Sum it."}, {"role": "solver", "content": "5"}]
    log = {"question": "Sum it.", "history": history, "mistake_step": None, "mistake_reason": "4"}
    Path("w.json").write_text(json.dumps(log))
    cli("import", "w.json")
    workspace.labels.import_file("w.json")
    assert [each[1:] for each in stored(workspace)] == [("the whole conversation", OTHER, "4")]


def test_cells_that_only_mean_empty_name_no_mode(workspace):
    assert label(workspace, HEAD + "a,,N/A,none").without_failure == 1


def test_a_score_file_is_not_taken_for_labels(workspace):
    assert label(workspace, "conversation,mode,reference\na,Curt,0").exit_code == 2


def test_whole_labels_outlast_growth_and_are_dismissed_one_by_one(cli, workspace):
    label(workspace, HEAD + "a,,Rude,Curt\na,,Late,Slow")
    add(cli, chat("a", user("Why?")))
    curt, slow = workspace.store.findings.listed()
    workspace.store.findings.dismiss(curt.id)
    label(workspace, HEAD + "a,,Rude,Curt\na,,Very late,Slow")
    assert [(f.id, f.reason) for f in workspace.store.findings.listed()] == [(slow.id, "Very late")]


def test_a_label_counts_for_the_mode_that_it_names(scored):
    assert counts(scored) == {"Curt": (1, 1, 1, 1, 0), "Slow": (0, 1, 2, 1, 0)}
    [_, slow] = scored.annotators.score(conversation="b").lines
    assert slow.reasons == ["By the label set team, the whole conversation: Kept them waiting"]


def test_rates_count_a_label_without_a_step(cli, workspace):
    label(workspace, LABELS, random=True)
    rates = {mode["name"]: mode["rate"]["value"] for mode in cli("modes", "list", "--json").json}
    assert rates == {"Curt": 0.5, "Slow": 0.5}


def test_labels_that_an_earlier_release_left_under_other_count(workspace):
    store = workspace.store
    with store.modes.editing() as editor:
        editor.add(FailureMode(name="Curt"))
        editor.add(FailureMode(name="Slow"))
    for id, name in {"a": "curt", "b": "Slow", "c": "Curt; Slow", "d": ""}.items():
        marks = [(Mark(step=2, reason="r", label=name), FailureMode(name=OTHER))] * bool(name)
        store.findings.file_review(Review(conversation=id, by="labels:team", steps=2), marks)
    score(workspace)
    before = counts(workspace)
    assert before == {"Curt": (1, 1, 1, 1, 0), "Slow": (0, 1, 2, 1, 0)}
    label(workspace, LABELS)
    assert OTHER not in {mode for _, _, mode, _ in stored(workspace)}
    assert counts(workspace) == before


def test_a_label_that_names_no_mode_denies_none(workspace):
    label(workspace, LABELS.replace("d,,,", "d,,Something was off,"))
    score(workspace)
    assert counts(workspace)["Slow"] == (0, 0, 2, 1, 0)
    assert left_out(workspace) == [(None, "unnamed", 1)]


def test_a_renamed_mode_keeps_its_figures(cli, scored):
    before = counts(scored)
    cli("modes", "edit", "Curt", "--name", "Brusque")
    assert counts(scored) == {"Brusque": before["Curt"], "Slow": before["Slow"]}
    again = label(scored, LABELS)
    assert (again.new, again.withdrawn) == (0, 0)


def test_merged_modes_have_either_label_and_the_higher_score(cli, scored):
    cli("modes", "merge", "Slow", "--into", "Curt")
    assert counts(scored) == {"Curt": (2, 1, 1, 0, 0)}
    assert scored.annotators.score().merged == {"Curt": ["Curt", "Slow"]}
    assert "Curt and Slow were merged" in cli("annotators", "score").err


def test_a_merged_mode_is_unscored_where_a_part_is(cli, workspace):
    label(workspace, LABELS)
    score(workspace, SCORES | {"c": {"Curt": 0.1}})
    cli("modes", "merge", "Slow", "--into", "Curt")
    assert counts(workspace) == {"Curt": (2, 1, 0, 0, 1)}


def test_a_split_changes_no_figure(cli, scored):
    before, moved = counts(scored), scored.store.findings.listed(conversation="a")[0]
    cli("modes", "split", "Curt", "--into", "Insult", "--finding", moved.id)
    assert counts(scored) == before
    assert left_out(scored) == [("Insult", "split", 1)]


def test_what_is_left_out_is_named_and_counted(cli, scored):
    cli("modes", "retire", "Slow")
    cli("findings", "add", "a", "--step", 2, "--mode", "Vague", "--reason", "Says nothing")
    add(cli, chat("d", user("Why?")))
    assert left_out(scored) == [("Slow", "retired", 2), ("Vague", "newer", 1), (None, "grown", 1)]
    shown = cli("annotators", "score").err
    assert 'Left out "Slow", labelled in 2 conversations: it is retired.' in shown
    assert '"Vague", labelled in 1 conversation: it is newer than the taxonomy.' in shown


@pytest.mark.parametrize("other", ["log.jsonl", "team.csv", "by-hand.csv"])
def test_an_export_replaces_only_an_export(scored, other):
    Path("by-hand.csv").write_text("conversation,mode,reference,A\nc,Curt,1,1\n")
    before = Path(other).read_bytes()
    with pytest.raises(MulliganError) as refused:
        scored.annotators.score(export=other)
    assert (refused.value.code, Path(other).read_bytes()) == ("file_of_another_kind", before)
    scored.annotators.score(export="out.csv", conversation="a")
    scored.annotators.score(export="out.csv")
    assert scored.annotators.score("out.csv").labels == 8


def test_a_random_label_on_one_mode_does_not_make_a_conversation_reviewed(cli):
    Path("log.jsonl").write_text('{"id": "c1", "messages": [{"role": "user", "content": "Hi"}]}')
    Path("scores.csv").write_text("conversation,mode,reference,small\nc1,Rude,0,0.1\n")
    Path("labels.csv").write_text("conversation,step,reason\nc1,,\n")
    cli("import", "log.jsonl")
    cli("annotators", "import", "scores.csv", "--random")
    with Workspace() as workspace:
        assert workspace.store.readings.count_unreviewed() == 1
        cli("labels", "import", "labels.csv", "--random")
        assert workspace.store.readings.count_unreviewed() == 0
