import json
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from hypothesis import example, given
from hypothesis import strategies as st

from mulligan.core.conversation import Outcome
from mulligan.core.errors import MulliganError
from mulligan.core.findings import FailureMode, Mark
from mulligan.store import Store
from mulligan.store.backends.places import named_place
from mulligan.store.conversations import rows
from mulligan.store.conversations.writer import Writer
from mulligan.store.database import Database
from mulligan.store.packing import compress, pack
from mulligan.store.search.queries import Query
from mulligan.store.search.word_index import WordIndex, word_table
from mulligan.store.search.words import each_once, stored_words, words_of
from mulligan.store.tables import conversations
from tests.builders import agent, call, conversation, user
from tests.stores import open_store, rehearsal_store

SAMPLES = [
    conversation(
        user("Où est ma CRÈME brûlée? Order #W-2378156, Straße 5, Łódź"),
        agent("I\u2019ll refund it\u2014today."),
        id="prod/7f3a",
        model="small",
        version="1",
        outcome=Outcome(reward=1 - 1e-9),
    ),
    conversation(
        user("我想取消订单。ガイドを見る 주문을 취소 Отмена"),
        call("find_user", {"notes": "first\nsecond", "total": 4417}, email="mia.li@example.com"),
        id="second",
        model="large",
        version="2",
        outcome=Outcome(reward=0.5),
    ),
    conversation(
        user("Refund my order, or not. Cafe\u0301"),
        call("lookup", json.dumps({"name": "Renée\nDupré"})),
        call("read", "C:\\new\\table"),
        id="third",
        model="small",
        tags=["vip"],
    ),
]


def add(store, *conversations):
    with store.writer() as writer:
        for each in conversations:
            writer.add(each, each.id)


def ids(store, text="", **filters):
    return [row.id for row in store.search.find(Query(text, **filters)).rows]


def mark(store, id, name, step=1):
    mode = FailureMode(name=name, category="Other", definition="")
    return store.findings.add(id, Mark(step=step, reason="wrong"), mode, "person")


@contextmanager
def lasting_store(request):
    """For many tests, each of which has a workspace of its own."""
    on_postgres = request.config.getoption("database") == "postgres"
    place = named_place(request.getfixturevalue("postgres").new_url()) if on_postgres else None
    with closing(Database(place)) as database:
        database.upgrade()
        yield Store(database)


@pytest.fixture(scope="module")
def store(request):
    with lasting_store(request) as store:
        add(store, *SAMPLES)
        mark(store, "prod/7f3a", "Curt", step=2)
        mark(store, "prod/7f3a", "Rash", step=1)
        mark(store, "second", "Rash", step=1)
        mark(store, "second", "Rash", step=2)
        store.findings.dismiss(mark(store, "third", "Curt").id)
        yield store


@pytest.fixture(scope="module")
def growing_store(request):
    with lasting_store(request) as store:
        yield store


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" ", ["third", "second", "prod/7f3a"]),
        ("refund order", ["third", "prod/7f3a"]),
        ("refund brul", ["prod/7f3a"]),
        ("brul refund", []),
        ("creme STRASSE lodz today", ["prod/7f3a"]),
        ("CAFÉ", ["third"]),
        ("отмена", ["second"]),
        ("#W-2378156", ["prod/7f3a"]),
        ("prod/7f3a", ["prod/7f3a"]),
        ("mia.li@example.com", ["second"]),
        ("find_user 4417 first second", ["second"]),
        ("renee dupre", ["third"]),
        ("C:\\new\\table", ["third"]),
        ("vip", ["third"]),
        ("取消订单", ["second"]),
        ("订", ["second"]),
        ("消取", []),
        ("ガイド", ["second"]),
        ("주문", ["second"]),
        ('"refund" OR (NOT*\0', ["third"]),
        ("kind", []),
        ("?!", []),
    ],
)
def test_words_find_their_conversations(store, text, expected):
    assert ids(store, text) == expected


@pytest.mark.parametrize(
    ("said", "typed", "is_found"),
    [
        ("#W1267569", "1267569", True),
        ("#W1267569", "w1267569", True),
        ("#W1267569", "12675", True),
        ("#W1267569", "267569", False),
        ("INV20417A", "20417", True),
        ("555-123-2002", "5551232002", True),
        ("555-123-2002", "1232002", True),
        ("555-123-2002", "555 2002", True),
        ("555-123-2002", "5551232003", False),
        ("+1 (555) 123\u20112002.", "5551232002", True),
        ("06 12 34 56 78", "0612345678", True),
        ("555.987.1234 555.123.2002 555.000.1111", "5551232002", True),
        ("555, 123, 2002", "5551232002", False),
        ("5551232002", "(555) 123-2002", True),
        ("5551232002 or W1267569", "5551232002 1267569", True),
    ],
)
def test_a_number_is_found_however_it_is_written(growing_store, said, typed, is_found):
    id = f"n{growing_store.conversations.count()}"
    add(growing_store, conversation(user(said), id=id, model=id))
    assert (id in ids(growing_store, typed)) is is_found
    assert ids(growing_store, typed, model=id) == [id] * is_found


def test_an_upgrade_finds_the_numbers_of_old_conversations():
    with open_store(create=True) as store:
        with store.database.writing() as connection:
            writer = Writer(connection, WordIndex(connection))  # Its words are never saved.
            writer.add(conversation(user("Order #W1267569, call 555-123-2002")), "c1")
            word_table(connection).add([(1, "order w1267569 call 555 123 2002 stale")])
            with Operations.context(MigrationContext.configure(connection)):
                import_module("mulligan.store.migrations.versions.0010_numbers").upgrade()
        assert ids(store, "1267569 5551232002 order") == ["c1"]
        assert ids(store, "stale") == []


@pytest.mark.parametrize("body", [b"damaged", compress(b'{"id": "c1", "st'), pack({"id": "c1"})])
def test_a_damaged_record_does_not_stop_the_upgrade(body):
    with open_store(create=True) as store:
        add(store, *(conversation(user(f"Order #W1267569 {id}"), id=id) for id in ("c1", "c2")))
        with store.database.writing() as connection:
            connection.execute(
                conversations.update().where(conversations.c.id == "c1").values(body=body)
            )
            with Operations.context(MigrationContext.configure(connection)):
                import_module("mulligan.store.migrations.versions.0010_numbers").upgrade()
        assert ids(store, "1267569") == ["c2"]
        assert store.conversations.count() == 2


_TEXTS = st.text('aé1 -"\\\n{}[]:') | st.text()
_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | _TEXTS,
    lambda inner: st.tuples(inner, inner) | st.dictionaries(_TEXTS, inner) | inner.map(json.dumps),
    max_leaves=5,
)


@given(_VALUES)
@example(float("nan"))
def test_the_index_forgets_the_very_words_that_it_was_given(value):
    new = conversation(call("look", value, given=value), tags=["vip"])
    assert set(words_of(new).split()) == set(stored_words(pack(new)).split())


def test_a_conversation_that_was_indexed_without_repeats_can_be_forgotten(monkeypatch):
    old, new = conversation(user("again " * 50)), conversation(user("once"))
    with open_store(create=True) as store:
        with monkeypatch.context() as earlier:
            earlier.setattr(rows, "words_of", lambda each: each_once(words_of(each)))
            add(store, old)
        with store.writer() as writer:
            writer.update(old, new)
        assert (ids(store, "again"), ids(store, "once")) == ([], [new.id])


@given(st.text())
@example('" \ud83d')
@example(" ".join(map(str, range(3000))))
def test_any_text_is_a_query(store, text):
    assert ids(store, f"unheard {text}") == []


@given(st.text())
def test_what_was_said_finds_its_conversation(growing_store, text):
    id = str(growing_store.conversations.count())
    add(growing_store, conversation(user(f"{text} said"), id=id))
    assert id in ids(growing_store, f"said {text}")


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"mode": "rash"}, ["second", "prod/7f3a"]),
        ({"mode": "Curt"}, ["prod/7f3a"]),
        ({"marked": True}, ["second", "prod/7f3a"]),
        ({"marked": False}, ["third"]),
        ({"model": "small"}, ["third", "prod/7f3a"]),
        ({"version": "2"}, ["second"]),
        ({"outcome": "passed"}, ["prod/7f3a"]),
        ({"outcome": "failed"}, ["second"]),
        ({"outcome": "unknown"}, ["third"]),
        ({"text": "refund", "model": "small", "marked": True}, ["prod/7f3a"]),
    ],
)
def test_filters(store, filters, expected):
    assert ids(store, **filters) == expected


def test_the_values_to_filter_by(store):
    assert (store.search.models(), store.search.versions()) == (["large", "small"], ["1", "2"])
    with pytest.raises(MulliganError, match='no failure mode is named "Rush"'):
        ids(store, mode="Rush")


def test_a_page_has_the_total_and_the_standing_modes(store):
    first, rest = (store.search.find(Query(), limit=2, offset=offset) for offset in (0, 2))
    assert (first.total, first.modes) == (3, {"third": [], "second": ["Rash"]})
    assert (rest.total, rest.modes) == (3, {"prod/7f3a": ["Rash", "Curt"]})
    assert rest.rows == store.conversations.listed(limit=1)
    assert store.search.find(Query(), offset=10**30).rows == []


def test_neighbours_follow_the_list(store):
    search, refunds = store.search, Query("refund")
    assert search.after(refunds, "third") == search.after(refunds, "second") == "prod/7f3a"
    assert search.before(refunds, "prod/7f3a") == "third"
    assert search.before(Query(), "prod/7f3a") == "second"
    assert search.after(refunds, "prod/7f3a") is search.before(refunds, "third") is None
    assert search.after(refunds, "missing") is None


def test_the_index_follows_updates_and_absorbing():
    old, part = conversation(user("hello"), agent("draft")), conversation(user("hello"), id="part")
    middle = conversation(user("hello"), agent("passing"))
    new = conversation(user("hello"), agent("final"))
    with open_store(create=True) as store:
        add(store, old, part)
        with store.writer() as writer:
            writer.update(old, middle)
            writer.update(middle, new)
            assert writer.absorb(part, new)
            writer.add(conversation(user("later"), id="heir"), "heir")  # Takes the part's number.
        found = {word: ids(store, word) for word in ("hello", "draft", "passing", "final", "part")}
        assert found == {"hello": ["c1"], "draft": [], "passing": [], "final": ["c1"], "part": []}


def test_a_rehearsal_leaves_no_words():
    with open_store(create=True) as store:
        add(store, SAMPLES[0])
    with rehearsal_store() as store:
        add(store, SAMPLES[2])
        assert ids(store, "refund") == ["third", "prod/7f3a"]
    with open_store() as store:
        add(store, SAMPLES[1])
        assert ids(store, "refund") == ["prod/7f3a"]


def test_words_far_apart_in_a_huge_conversation_are_found_together():
    words = [f"{number:06}{'ж' * 25}" for number in range(20_000)]  # Over a megabyte.
    with open_store(create=True) as store:
        add(store, conversation(user(" ".join(words)), id="huge"), conversation(user(words[0])))
        assert ids(store, " ".join([*words[::1000], "019999"])) == ["huge"]
        assert ids(store, "0000") == ["c1", "huge"]
        assert store.search.find(Query("0000")).total == 2
        assert ids(store, f"{words[0]} absent") == []
        store.eraser.erase(["huge"])
        assert store.search.find(Query("0000")).total == 1


@pytest.mark.sqlite
def test_deleted_words_are_gone_from_the_file():
    def on_disk():
        files = b"".join(path.read_bytes() for path in Path(".mulligan").iterdir())
        # The index leaves out the letters that a word shares with the one before it.
        return [word for word in (b"xyzzyplugh", b"frobnitzer") if word in files]

    first = conversation(user("Hi"), agent("Your code is QXYZZYPLUGH"), id="secret")
    second = conversation(user("Hi"), agent("Your code is QFROBNITZER"), id="secret")
    with open_store(create=True) as store:
        add(store, first)
        for batch in range(20):  # Enough for the index to merge its parts and free their pages.
            words = " ".join(f"w{batch}x{number}" for number in range(300))
            add(store, conversation(user(f"code {words}"), id=f"other{batch}"))
        with store.writer() as writer:
            writer.update(first, second)
        assert len(on_disk()) == 2
        store.eraser.erase(["secret"])
        assert store.eraser.purge()
        assert on_disk() == []
        assert store.search.find(Query("code")).total == 20


def test_the_list_command_searches(cli):
    with open_store(create=True) as store:
        add(store, *SAMPLES)
    rows = cli("conversations", "list", "--search", "refund", "--json").json
    assert [row["id"] for row in rows] == ["third", "prod/7f3a"]
    assert "1 of 2." in cli("conversations", "list", "--search", "refund", "--limit", 1).out
    assert "No conversation has all" in cli("conversations", "list", "--search", "zebra").out
