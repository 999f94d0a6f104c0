import pytest

from mulligan.core.conversation import Outcome
from mulligan.core.errors import MulliganError
from mulligan.core.findings import FailureMode, Mark
from mulligan.store import scratch_store
from mulligan.tasks.make.candidates import pick
from tests.builders import call, conversation, user

KETTLE = "please refund the broken kettle"


@pytest.fixture
def store():
    rows = [
        ("kettle", KETTLE, "refund", None),
        ("kettle-again", f"{KETTLE} now", "refund", None),
        ("parcel", "where has my parcel gone", "refund", None),
        ("by-person", f"{KETTLE} today", "refund", None),
        ("other-mode", KETTLE, "refund", None),
        ("failed", KETTLE, "refund", Outcome(reward=0)),
        ("same-words", KETTLE, "get_order", None),
        ("same-tool", "money back for these shoes", "refund", None),
        ("unrelated", "opening hours", "get_hours", None),
    ]
    with scratch_store() as store:
        with store.writer() as writer:
            for id, words, tool, outcome in rows:
                writer.add(conversation(user(words), call(tool), id=id, outcome=outcome), id)
        marks = [(id, "Bad", "detector:x") for id, *_ in rows[:4]]
        for id, mode, by in [
            *marks,
            ("by-person", "Bad", "person"),
            ("other-mode", "Odd", "person"),
        ]:
            store.findings.add(id, Mark(step=2, reason="r"), FailureMode(name=mode), by)
        yield store


def test_a_persons_finding_comes_first_then_what_is_least_like_it(store):
    assert pick(store, "bad", 2) == [("by-person", 5), ("parcel", 3), ("same-tool", None)]


def test_only_good_conversations_nearby_are_added(store):
    picked = pick(store, "Bad", 50)
    assert sorted(finding for _, finding in picked[:4]) == [1, 2, 3, 5]
    assert picked[4:] == [("same-tool", None), ("same-words", None)]


def test_no_examples_and_no_such_mode(store):
    assert pick(store, "Bad", 0) == []
    with pytest.raises(MulliganError, match="no failure mode"):
        pick(store, "Bda", 3)
