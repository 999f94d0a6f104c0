from datetime import UTC, datetime
from pathlib import Path

import pytest

from mulligan.annotate.labels import labels_for
from mulligan.core.findings import FailureMode, Mark, Review
from mulligan.core.jsontext import dumps
from mulligan.core.scores import Scored
from tests.builders import agent, conversation, user
from tests.stores import open_store


@pytest.fixture(autouse=True)
def corpus(cli):
    """Forty conversations. The first thirty are of version 1, and every fifth is curt."""
    each = [
        conversation(
            user(f"Where is order {n}?"),
            agent("No."),
            id=f"c{n:02}",
            version="1" if n < 30 else "2",
            tags=["vip", "mail"] if n < 4 else [],
            started=datetime(2025, 12, 28 if n < 30 else 29, tzinfo=UTC) if n < 39 else None,
        )
        for n in range(40)
    ]
    Path("log.jsonl").write_text("\n".join(map(dumps, each)))
    cli("import", "log.jsonl")
    with open_store() as store, store.modes.editing() as modes:
        modes.add(FailureMode(name="Curt"))


def score(name="cheap", count=38):
    """High for the curt ones and, wrongly, for every tenth from c01."""
    with open_store() as store:
        taxonomy, _ = store.modes.freeze()
        [mode] = taxonomy.modes
        scored = []
        for n, each in enumerate(list(store.conversations)[:count]):
            value = 0.9 if n % 5 == 0 else 0.6 if n % 10 == 1 else 0
            scored.append((each, Scored(conversation=each.id, scores={mode: value})))
        store.scores.save(name, taxonomy.version, "1", scored)


def review(numbers, sample="random"):
    with open_store() as store:
        for n in numbers:
            marks = [(Mark(step=2, reason="r"), FailureMode(name="Curt"))] * (n % 5 == 0)
            read = Review(conversation=f"c{n:02}", by="model:m", steps=2, sample=sample)
            store.findings.file_review(read, marks)


def listed(cli, *options):
    [mode] = cli("modes", "list", *options, "--json").json
    return mode


def waiting(cli, *options):
    found = cli("modes", "queue", "Curt", *options, "--json").json
    return [each["conversation"] for each in found["conversations"]]


def test_no_rate_is_made_up(cli):
    review([0, 5], "suspects")
    assert listed(cli)["rate"] is None
    assert "%" not in cli("modes", "list").out


def test_a_sample_alone_gives_its_own_rate(cli):
    review(range(20))
    rate = listed(cli)["rate"]
    assert (rate["method"], rate["value"], rate["annotator"]) == ("sample", 0.2, None)


def test_only_a_random_sample_corrects(cli):
    score()
    review(range(20), "suspects")
    rate = listed(cli)["rate"]
    assert (rate["method"], rate["value"]) == ("uncorrected", pytest.approx(12 / 38))
    review(range(20))
    rate = listed(cli)["rate"]
    basis = [rate[key] for key in ("method", "annotator", "scored", "unscored", "reference")]
    assert basis == ["corrected", "cheap", 38, 2, 20]
    assert rate["value"] == pytest.approx(0.2, abs=0.02)
    assert "corrected" in cli("modes", "list").out


def labels(name, numbers, mode="Curt"):
    rows = (f"c{n:02},2,{mode}\n" if n % 5 == 0 else f"c{n:02},,\n" for n in numbers)
    Path(name).write_text("conversation,step,mode\n" + "".join(rows))
    return name


def test_imported_labels_are_picked_until_they_are_said_to_be_random(cli):
    score()
    assert "--random" in cli("labels", "import", labels("team.csv", range(20))).out
    assert listed(cli)["rate"]["method"] == "uncorrected"
    assert "picked" in cli("annotators", "score").err
    cli("labels", "import", "team.csv", "--random")
    cli("labels", "import", labels("complaints.csv", range(0, 40, 5)))
    rate = listed(cli)["rate"]
    assert (rate["method"], rate["reference"]) == ("corrected", 20)
    assert rate["value"] == pytest.approx(0.2, abs=0.02)


def test_status_measures_by_imported_labels_only_if_they_are_random(cli):
    cli("labels", "import", labels("team.csv", range(40)))
    assert "the label set team marked" not in cli("status", "--json").out
    cli("labels", "import", "team.csv", "--random")
    assert "the label set team marked" in cli("status", "--json").out


def test_picks_inside_a_sample_give_no_rate_for_a_mode_that_it_did_not_look_for(cli):
    review(range(40))
    cli("labels", "import", labels("complaints.csv", range(0, 40, 5), "Late"))
    rates = {mode["name"]: mode["rate"] for mode in cli("modes", "list", "--json").json}
    assert (rates["Curt"]["value"], rates["Late"]) == (0.2, None)


def test_a_random_sample_of_failures_alone_is_questioned(cli):
    file = labels("complaints.csv", range(0, 40, 5))
    assert "too high" in cli("labels", "import", file, "--random").err


def test_a_mode_called_fine_is_not_measured_by_its_leftover_findings(cli):
    review(range(20))
    cli("modes", "decide", "Curt", "--no-fix")
    assert listed(cli)["rate"] is None


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("version", {"1": "corrected", "2": "uncorrected"}),
        ("week", {"2025-W52": "corrected", "2026-W01": "uncorrected", None: None}),
        ("tag", {"mail": "uncorrected", "vip": "uncorrected", None: "corrected"}),
    ],
)
def test_a_group_is_corrected_only_by_its_own_reference(cli, by, expected):
    score()
    review(range(20))
    groups = listed(cli, "--by", by)["groups"]
    assert {g["group"]: g["rate"] and g["rate"]["method"] for g in groups} == expected
    assert "uncorrected" in cli("modes", "list", "--by", by).out


def test_the_annotator_is_the_fullest_or_the_named_one_and_follows_a_rename(cli):
    score("a-few", 5)
    score()
    cli("modes", "edit", "Curt", "--name", "Brusque")
    assert listed(cli)["rate"]["annotator"] == "cheap"
    assert listed(cli, "--annotator", "a-few")["rate"]["unscored"] == 35
    assert 'Did you mean "cheap"' in cli("modes", "list", "--annotator", "chep", code=2).err


def test_the_queue_empties_as_a_person_answers(cli):
    score(count=12)
    review([0])
    assert waiting(cli) == ["c05", "c10", "c01", "c11"]
    assert "tasks make --finding 2" in cli("modes", "confirm", "Curt", "c05", "--step", 2).out
    cli("modes", "confirm", "Curt", "c01", "--no")
    assert waiting(cli, "--limit", 1) == ["c10"]
    assert "2 conversations waiting" in cli("modes", "queue", "Curt").out
    with open_store() as store:
        labels = labels_for(store, store.modes.taxonomy()).conversations
    assert (labels["c05"].of(1), labels["c01"].of(1), labels["c05"].random) == (True, False, False)


def test_a_person_can_change_a_no_to_a_yes(cli):
    score()
    cli("modes", "confirm", "Curt", "c05", "--no")
    cli("modes", "confirm", "Curt", "c05", "--step", 2)
    with open_store() as store:
        assert labels_for(store, store.modes.taxonomy()).conversations["c05"].of(1) is True


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (("Curt", "c01"), "either --step"),
        (("Curt", "c01", "--no", "--step", 1), "either --step"),
        (("Kurt", "c01", "--step", 1), 'Did you mean "Curt"'),
        (("Curt", "c01", "--step", 3), "no step 3"),
        (("Curt", "c00", "--no"), "findings dismiss 1"),
    ],
)
def test_a_bad_answer_changes_nothing(cli, arguments, problem):
    cli("modes", "confirm", "Curt", "c00", "--step", 1)
    before = cli("findings", "list", "--all", "--json").json
    assert problem in cli("modes", "confirm", *arguments, code=2).err
    assert cli("findings", "list", "--all", "--json").json == before
