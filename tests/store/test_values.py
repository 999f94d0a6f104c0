"""Values that one of the two databases would refuse or change, if it were left to itself."""

import json
import random
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from mulligan.core.errors import MulliganError, Unavailable
from mulligan.core.findings import FailureMode, Mark
from mulligan.store.search.queries import Query
from tests.builders import call, conversation, user
from tests.stores import open_store
from tests.web.server.traced import as_document, finished_spans

LONG = random.Random(0).randbytes(6000).hex()  # Random, or the server would compress it to fit.


@pytest.fixture
def store():
    with open_store(create=True) as store:
        yield store


def add(store, *conversations):
    with store.writer() as writer:
        for each in conversations:
            writer.add(each, each.id)


def test_control_characters_are_kept_apart_and_in_order(store):
    texts = ["a\0", "a\0\1", "a\0\2", "a\1", "a\1\0", "a\1\1", "a\1\2", "aZ", "aa", "aé"]
    add(store, *(conversation(user(text), call(text), id=text, model=text) for text in texts))
    for text in reversed(texts):
        mode = FailureMode(name=text, category=text, definition=text, examples=[text])
        store.findings.add(text, Mark(step=1, reason=text), mode, text)
        store.bookmarks.set(text, {text: "\ud83d"})
    assert store.search.models() == store.tools.catalogue({}).names == texts
    assert [(f.conversation, f.reason, f.by) for f in store.findings.listed()] == [
        (text, text, text) for text in texts
    ]
    assert [store.conversations.get(text).id for text in texts] == texts
    assert [store.bookmarks.get(text) for text in texts] == [{text: "\ud83d"} for text in texts]
    assert store.modes.get("a\0").examples == ["a\0"]


def test_unfit_lookups_are_the_askers_fault_and_not_the_stores(store):
    add(store, conversation(user("Hi")))
    assert store.modes.taxonomy(2**40) is None
    assert store.conversations.listed(limit=2**40, offset=2**40) == []
    for lookup, problem in [
        (lambda: store.conversations.get("\udcff"), "not valid Unicode"),
        (lambda: store.search.find(Query(model="\ud83d")), "not valid Unicode"),
        (lambda: store.conversations.listed(limit=10**30), "too large"),
    ]:
        with pytest.raises(MulliganError, match=problem) as refused:
            lookup()
        assert not isinstance(refused.value, Unavailable)
    assert store.conversations.count() == 1


def test_times_and_days_are_in_utc(store):
    started = datetime.fromisoformat("2026-03-02T01:30:00.000123+05:00")
    add(store, conversation(user("Hi"), started=started), conversation(user("Hi"), id="timeless"))
    assert store.conversations.listed()[0].started == started.astimezone(UTC)
    assert list(store.modes.days().all.items()) == [(None, 1), (date(2026, 3, 1), 1)]
    assert [each.id for each in store.conversations.around([started], 0, 9)] == ["timeless", "c1"]


def test_long_names_are_stored(store):
    add(store, conversation(user("Hi"), call(LONG), model=LONG, version=LONG))
    assert store.search.find(Query(model=LONG, version=LONG)).total == 1
    assert store.tools.catalogue({}).names == [LONG]


def test_an_id_too_long_to_index_costs_only_its_own_record(cli, pytestconfig):
    longest = "".join(map(chr, random.Random(0).sample(range(0x20000, 0x2A000), 500)))
    records = [{"id": id, "steps": [{"kind": "user", "text": "Hi"}]} for id in (longest, LONG)]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("spans.json").write_text(json.dumps(as_document(finished_spans(LONG))))
    report = cli("import", "log.jsonl", "spans.json", "--json", code=1).json
    too_long = ["than 500 characters" in each["reason"] for each in report["rejected"]]
    assert too_long == [True] * (3 if pytestconfig.getoption("database") == "postgres" else 1)
    cli("findings", "add", longest, "--step", 1, "--mode", longest, "--reason", "r")
