import gzip
import json
import pickle
import random
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest

from mulligan.core.conversation.transcript import chat_messages
from mulligan.core.jsontext import dumps
from mulligan.core.tools import ToolDefinition
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.ingest import importer as importing
from mulligan.ingest.detection import all_read, read_items, recognise
from mulligan.ingest.importer import Importer
from mulligan.ingest.report import ImportReport, Lacks
from mulligan.settings import Settings
from mulligan.store import scratch_store
from mulligan.store.conversations.rows import json_of
from mulligan.workers.pool import Pool
from tests.builders import agent, call, conversation, user


def row(number, turns, **fields):
    steps = []
    for turn in range(turns):
        words = "Hello." if turn == 0 and number % 2 else f"It is ada{number}@example.com, {turn}."
        steps += [user(words), call("get_order", {"n": number}, id=turn), agent(f"On {number}.")]
    return json.dumps({"messages": chat_messages(steps)} | fields)


@pytest.fixture
def tangled_log():
    """Views of 12 conversations in no order, some twice, among lines that are something else."""
    lines = [
        row(number, turns, **({"conversation_id": f"c{number}"} if number < 6 else {}))
        for number in range(12)
        for turns in (1, 2, 2, 3)
    ]
    random.Random(0).shuffle(lines)
    lines[9:9] = ['{"messages": [', '{"messages": 7}', '{"colour": "red"}']
    lines[20:20] = [json.dumps({"session_id": "rows", "role": "user", "content": "A row."})]
    lines += [row(20 + n, 1, conversation_id="c0", started=f"0{n}/04/2026") for n in (1, 2)]
    Path("log.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    return "log.jsonl.gz"


def imported(*paths, crew=None, redact=False):
    with scratch_store() as store:
        store.bookmarks.setdefault("redaction key", "00" * 32)
        importer = Importer(store, Settings(), redact=redact)
        importer.add(recognise(paths, (), importer.report.formats), crew)
        importer.assemble()
        return (
            importer.report.result().model_dump(mode="json"),
            list(store.conversations),
            store.tools.catalogue({}).usage,
        )


@pytest.mark.parametrize("size", [3])
def test_where_a_batch_ends_changes_nothing(tangled_log, monkeypatch, size):
    report, conversations, _ = whole = imported(tangled_log)
    assert report["added"] == len(conversations) == 15
    assert sorted(len(each.steps) for each in conversations) == [1, 3, 3, *[9] * 12]
    assert (report["extended"], report["duplicates"]) == (0, 12)
    assert [each["where"] for each in report["rejected"]] == ["line 10", "line 11", "line 12"]
    assert sum("times such as" in warning for warning in report["warnings"]) == 1
    monkeypatch.setattr(importing, "_ITEMS_A_TRANSACTION", size)
    assert imported(tangled_log) == whole


@pytest.mark.slow
@pytest.mark.parametrize("redact", [False, True])
def test_a_pool_imports_what_one_process_does(tangled_log, shared, monkeypatch, redact):
    paths = tangled_log, shared / "formats/otel-genai/openllmetry-sub-agents.json"
    alone = imported(*paths, redact=redact)
    assert ("@example.com" in str(alone[1])) != redact
    monkeypatch.setattr(importing, "_CHARACTERS_A_WORKER", 50_000)
    assert imported(*paths, crew=Pool(2, seconds_alone=0), redact=redact) == alone


def test_a_record_goes_to_a_worker_as_its_json_and_is_read_alike():
    steps = json.dumps([{"kind": "user", "text": "In a cell."}])
    lines = [row(1, 2), f"[{row(2, 1)}, {row(3, 1)}]", json.dumps({"id": "c", "steps": steps})]
    Path("lines.jsonl").write_text("\n".join(lines))
    Path("list.json").write_text(f"[\n{row(4, 1)},\n{row(5, 1)}\n]")
    found = list(recognise(["lines.jsonl", "list.json"], (), Counter()))
    sent = pickle.loads(pickle.dumps(found))
    assert [each.record.value is None for each in sent] == [True, False, False, True, True, True]
    assert [len(each.steps) for each in all_read(sent)] == [6, 3, 3, 1, 3, 3]
    assert list(all_read(sent)) == list(all_read(found))


@pytest.mark.parametrize("left_out", [set(), {"instructions", "tools"}])
def test_json_that_is_put_together_from_parts_is_that_of_the_whole(left_out):
    decoys = {"steps": [], "instructions": [], "tools": []}
    for default in (1, 1.0, True):  # Equal in Python, and not in JSON.
        whole = conversation(
            call("look", decoys, **decoys),
            id='"steps":[]',
            instructions='"tools":[]',
            tools=[ToolDefinition(name="look", parameters=decoys | {"default": default})],
        )
        parts = json_of(whole, dumps(whole.steps).encode(), left_out)
        assert parts.decode() == whole.model_dump_json(exclude=left_out)


def test_a_report_counts_exactly_without_holding_the_ids():
    report, tools = ImportReport(), ToolCatalogue()
    tracemalloc.start()
    for number in range(3000):
        report.change(f"c{number}", Lacks(("results",) * (number % 2)), tools, new=True)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 60_000
    report.change("c1", Lacks(()), tools)
    report.meet("c2", again=True)
    report.forget("c3")
    for id in ("old", "old", "grown"):
        report.meet(id, again=True)
    report.change("grown", Lacks(("person", "results")), tools)
    report = report.result()
    assert (report.added, report.extended, report.duplicates) == (2999, 1, 2)
    assert report.replayable == 1501
    assert [(each.what, each.conversations) for each in report.missing] == [
        ("person", 1),
        ("results", 1499),
    ]


def test_a_benchmarks_run_keeps_the_id_that_earlier_releases_gave_it(shared):
    _, [conversation], _ = imported(shared / "formats/openai-chat/tau-airline.json")
    assert conversation.gold_calls
    assert conversation.id == "c6d1261ea9e0"


def test_a_repeat_brings_the_gold_calls_that_an_earlier_release_did_not_read(shared):
    [run] = read_items([shared / "formats/openai-chat/tau-airline.json"])
    with scratch_store() as store:
        Importer(store, Settings()).add([run.model_copy(update={"gold_calls": None})])
        for extended in (1, 0):
            importer = Importer(store, Settings())
            importer.add([run])
            assert (importer.report.added, importer.report.result().extended) == (0, extended)
        assert [each.gold_calls for each in store.conversations] == [run.gold_calls]
