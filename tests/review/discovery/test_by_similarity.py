import pytest

from mulligan.review.discovery import by_similarity, vectors
from mulligan.review.discovery.vectors import name_from
from tests.review.discovery.support import filed, seed

REFUNDS = [f"At step {n}, the agent refunded order #W10{n}4 without consent." for n in (3, 5, 7)]
DATES = [f"Invented a delivery date for the {thing}." for thing in ("lamp", "parcel")]


@pytest.fixture
def offline(monkeypatch):
    def unavailable():
        raise ValueError("Could not load the model from any source.")

    monkeypatch.setattr(vectors, "_embedding_model", unavailable)


def test_falls_back_to_words_and_is_stable(cli, offline):
    seed(*REFUNDS, *DATES, "Spoke French.")

    dry = cli("modes", "discover", "--dry-run", "--json")
    assert "TF-IDF" in dry.err and dry.json["moved"] == 5 and list(filed()) == ["Other"]

    assert "Refunded order without consent" in cli("modes", "discover").out
    first = filed()
    assert sorted(first.values()) == [REFUNDS, DATES, ["Spoke French."]]
    for flags in ([], ["--all"]):
        assert cli("modes", "discover", *flags, "--json").json["moved"] == 0
        assert filed() == first


def test_batches_and_leaf_limits(cli, offline, monkeypatch):
    monkeypatch.setattr(by_similarity, "BATCH", 10)
    things, places = ("lamp", "kettle", "bicycle", "umbrella"), ("Oslo", "Madrid", "Cairo")
    seed(*(f"Sent the {t} to {p} in box A{n}77" for t in things for p in places for n in range(3)))

    report = cli("modes", "discover", "--max-leaf", 9, "--json").json
    sizes = [len(reasons) for reasons in filed().values()]
    assert sum(sizes) == 36 and min(sizes) >= 2 and max(sizes) <= 9
    assert report["other"] == 0


def test_reasons_with_no_words(cli, offline):
    seed("12", "13", "?")
    cli("modes", "discover")
    assert sum(map(len, filed().values())) == 3


def test_a_missing_extra_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setattr("mulligan.extras.find_spec", lambda name: name == "psycopg")
    seed(*DATES)
    assert 'pip install "fastembed' in cli("modes", "discover", code=2).err


@pytest.mark.parametrize(
    ("reason", "name"),
    [
        ("The agent refunded $12.50 on order #W123456, twice.", "Refunded on order"),
        ("In step 4 wrote to jo@example.com about the fee, which was wrong", "Wrote to about"),
    ],
)
def test_names_have_no_particulars(reason, name):
    found = name_from(reason)
    assert found.startswith(name)
    assert not any(character.isdigit() or character in "@#$" for character in found)


@pytest.mark.slow
def test_embeddings_group_paraphrases(cli):
    refunds = ["Gave the money back twice.", "Issued a second refund.", "Refunded it two times."]
    identity = ["Did not verify who the customer was.", "Skipped checking the customer's identity."]
    seed(*refunds, *identity)

    assert cli("modes", "discover", "--json").json["method"] == vectors.EMBEDDING_MODEL
    assert sorted(filed().values()) == [identity, refunds]
