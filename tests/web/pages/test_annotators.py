from pathlib import Path

import pytest

from mulligan.core.scores import Scored
from mulligan.core.usage import Usage
from mulligan.web.rendering import url
from tests.annotate.labelled import labelled_setup
from tests.builders import agent, call, conversation, user
from tests.stores import open_store

ODD = "a/b#<i>c</i>"
CHATS = {id: conversation(user(id), agent("No."), id=id) for id in (ODD, "fine", "curt", "unread")}


def score(annotator, by_id, usage=None):
    with open_store() as store:
        (mode,) = store.modes.taxonomy().modes
        scored = [
            (CHATS[id], Scored(conversation=id, scores={mode: value}, usage=usage or Usage()))
            for id, value in by_id.items()
        ]
        store.scores.save(annotator, 1, "", scored)


@pytest.fixture
def labelled():
    with open_store(create=True) as store:
        labelled_setup(store, CHATS.values(), {ODD: ["Curt"], "fine": [], "curt": ["Curt"]})


@pytest.fixture
def scored(labelled):
    score("priced", {ODD: 0.499, "fine": 0.6, "curt": 0.9}, Usage(calls=1, known_cost=0.001))
    score("<b>unpriced</b>", {"fine": 0.1, "curt": 0.8}, Usage(calls=1, unpriced=1))


def test_an_empty_page_says_how_to_get_scores_and_labels(client):
    text = client.text_of("/annotators")
    assert "Look for mistakes" in text and "Score with the detectors" not in text
    assert "There are no labels yet" in text


def test_with_labels_only_scores_are_asked_for(client, labelled):
    text = client.text_of("/annotators")
    assert "Score with the detectors" in text
    assert "There are no labels yet" not in text


def reviewed(client):
    failed = call("refund_order", "Error: closed", error=True, order_id="A100")
    with client.site.workspace.store.writer() as writer:
        writer.add(conversation(user("Refund A100."), failed, agent("Hm."), id="c"), "c")
    client.submit("/review")
    return client.site.workspace


def test_the_detectors_are_scored_and_measured_from_the_page(client):
    workspace = reviewed(client)
    assert "There are no labels yet" in client.submit("/annotators/score").text
    workspace.findings.confirm(workspace.findings.list(mode="Failed write")[0].id)
    assert "1. detectors 1 " in client.text_of("/annotators")
    workspace.findings.add("c", step=3, mode="Curt", reason="Two letters.")
    client.submit("/annotators/score")
    assert "Curt" in [mode.name for mode in workspace.store.modes.taxonomy().modes.values()]


def test_scoring_from_the_page_never_hides_another_annotators_scores(client, scored):
    reviewed(client)
    client.submit("/annotators/score")
    assert " priced " in client.text_of("/annotators")


def test_scoring_from_the_page_loads_none_of_the_teams_code(client):
    Path("mulligan.toml").write_text('[review]\ndetectors = ["ours:check"]\n')
    reviewed(client)
    assert "own detectors do not run from here" in client.submit("/annotators/score").text


@pytest.mark.parametrize(("threshold", "counts"), [(0.5, "1 1 1 0"), (0.7, "1 0 1 0")])
def test_the_scoreboard_is_the_commands(client, cli, scored, threshold, counts):
    text = client.text_of(url("/annotators", threshold=threshold))
    board = cli("annotators", "score", "--threshold", threshold, "--json").json
    [priced] = [each for each in board["annotators"] if each["name"] == "priced"]
    assert "{tp} {fp} {fn} {unscored}".format(**priced) == counts
    assert f" priced {counts} " in text
    assert f"{priced['brier']:.3f} {priced['ece']:.3f}" in text
    assert "the label set test (3 conversations)" in text
    assert "<b>unpriced</b> is not drawn: its cost is unknown, which is not zero" in text


def test_the_page_shows_pairs_and_ties(client, scored):
    text = client.text_of("/annotators")
    assert "<b>unpriced</b> priced 2 100% and 66.7% +33.3" in text
    assert ") tie " in text
    assert "100% and 100% +0.0" in client.text_of("/annotators?threshold=0.7")


def test_the_cost_follows_new_scores_that_have_no_label(client, scored):
    assert "$10.00" in client.text_of("/annotators")
    score("priced", {"unread": 0.5}, Usage(calls=1, known_cost=0.005))
    assert "$20.00" in client.text_of("/annotators")


def test_a_typed_threshold_is_saved_used_and_forgotten(client, scored):
    def save(at):
        fields = {"annotator": "priced", "mode": "Curt", "at": at}
        return client.submit("/annotators/threshold", **fields)

    save("0.7")
    assert "Saved for priced: Curt 0.7" in client.text_of("/annotators")
    assert "Extra" not in client.text_of("/annotators/conversation?id=fine").split("Found /")[0]
    assert "fine Extra" in client.text_of("/annotators?threshold=0.5")
    assert {save(at).status_code for at in ("0", "7", "nan", "half")} == {400}
    save("")
    assert "fine Extra" in client.text_of("/annotators")


def test_disagreements_follow_the_threshold(client, scored):
    text = client.text_of("/annotators?page=99")
    assert f"{ODD} Missed Curt by priced fine Extra Curt by priced" in text
    assert "fine Extra" not in client.text_of("/annotators?threshold=0.7")


def test_one_conversation_shows_reasons_marks_and_what_is_unscored(client, scored):
    text = client.text_of(url("/annotators/conversation", id=ODD))
    assert "Curt Present By the label set test, step 1: wrong unscored Missed 0.499" in text
    lower = client.text_of(url("/annotators/conversation", id=ODD, threshold=0.4))
    assert "wrong unscored 0.499" in lower
    assert "no labels" in client.text_of("/annotators/conversation?id=unread")
    assert client.get("/annotators/conversation?id=nobody").status_code == 404


def test_a_label_on_a_whole_conversation_shows_its_reason(client, cli, scored):
    Path("team.csv").write_text("conversation,step,reason,mode\nunread,,Cold throughout,Curt\n")
    cli("labels", "import", "team.csv")
    assert "Cold throughout" in client.text_of("/conversation?id=unread")
    assert "The whole conversation of unread" in client.text_of("/mode?name=Curt")
    shown = client.text_of("/annotators/conversation?id=unread")
    assert "By the label set team, the whole conversation: Cold throughout" in shown


def test_what_is_left_out_is_named_and_counted(client, cli, scored):
    cli("findings", "add", "fine", "--step", 2, "--mode", "Vague", "--reason", "Says nothing")
    assert 'Left out "Vague", labelled in 1 conversation' in client.text_of("/annotators")
    cli("modes", "retire", "Curt")
    assert '"Curt", labelled in 2 conversations: it is retired' in client.text_of("/annotators")


@pytest.mark.parametrize("threshold", ["nan", "2", "-1", "half"])
def test_a_threshold_that_is_no_score_is_refused(client, threshold):
    assert client.get(f"/annotators?threshold={threshold}").status_code == 400
