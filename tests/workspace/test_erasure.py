"""A deleted customer is gone from every byte of the workspace, and stays away."""

import base64
import json
import re
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard
from sqlalchemy import inspect, text

from mulligan import Workspace
from mulligan.core.conversation.mapping import LogMapping
from mulligan.core.progress import Progress
from mulligan.core.task import Recorded
from mulligan.core.tools.sources import FieldSource, Sources
from mulligan.evals.benchmark.file import load_benchmark, save_benchmark
from mulligan.evals.run.folder import RunFolder
from mulligan.ingest.importer import Importer
from mulligan.ingest.traces.spans import Span
from mulligan.settings import Settings
from tests.promises.stored import RELEASES, unpack
from tests.stores import open_store

ZED = "zebulonq@synthetic.example"
PLANTED = b"zebulonq"


def exchange(tool, arguments, result):
    call = {"id": tool, "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": tool, "content": json.dumps(result)},
    ]


def chat(name, order, id=None, more=()):
    messages = [
        {"role": "system", "content": f"You serve {name}."},
        {"role": "user", "content": f"I am {name}. Refund the shipping on order {order}."},
        *exchange("get_order", {"order_id": order}, {"order_id": order, "name": name}),
        *exchange("refund", {"order_id": order}, {"error": f"Not allowed for {name}"}),
        {"role": "assistant", "content": f"I have refunded it, {name}."},
        *more,
    ]
    tools = [
        {"type": "function", "function": {"name": tool, "description": f"For {name}."}}
        for tool in ("get_order", "refund")
    ]
    return {"messages": messages, "tools": tools} | ({"id": id} if id else {})


def log(*chats, name="log.jsonl"):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in chats))
    return name


def opened(data):
    """The bytes, and all that is compressed inside them, also in a page that no row uses."""
    yield data
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :])
    for packed in re.findall(rb'"packed": ?"([^"]+)"', data):
        yield zlib.decompress(base64.b64decode(packed))


def traces_of(word=PLANTED):
    """Every file of the workspace, table and file of a database server that has the word."""
    places = {str(p): p.read_bytes() for p in Path(".mulligan").rglob("*") if p.is_file()}
    with open_store() as store, store.database.reading() as connection:
        for table in inspect(connection).get_table_names():
            if table != "conversation_words" or connection.dialect.name != "sqlite":
                values = (
                    v for row in connection.execute(text(f"SELECT * FROM {table}")) for v in row
                )
                places[table] = b" ".join(
                    v if type(v) is bytes else str(v).encode() for v in values
                )
        if connection.dialect.name != "sqlite":
            connection.execute(text("CHECKPOINT"))
            files = """SELECT c.relname, pg_read_binary_file(pg_relation_filepath(c.oid))
            FROM pg_class c WHERE c.relkind IN ('r', 'i')
            AND c.relnamespace = current_schema()::regnamespace"""
            places |= {f"file of {name}": data for name, data in connection.execute(text(files))}
    return sorted(
        place for place, data in places.items() if any(word in p.lower() for p in opened(data))
    )


def ids(cli):
    return [row["id"] for row in cli("conversations", "list", "--json").json]


def mark(cli, id, reason, mode="Rude"):
    added = cli("findings", "add", id, "--step", 4, "--mode", mode, "--reason", reason, "--json")
    return added.json["id"]


@pytest.fixture
def shop(cli):
    cli("import", log(chat("Bob", "10002", "bob"), chat("Ann", "10001", "ann")))
    cli("import", log(chat("Zebulonq", "10000", ZED), name="zed.jsonl"))
    mark(cli, "bob", "Rude to Bob")
    return mark(cli, ZED, "Rude to Zebulonq")


def change(slug, **fields):
    with open_store() as store:
        task = store.tasks.get(slug)
        store.tasks.replace([(task, task.model_copy(update=fields))])


def test_a_planted_name_leaves_every_byte(cli, shop):
    examples = ["Rude to Bob", "Rude to Zebulonq", "Told Zebulonq to go away", "Sighs"]
    cli("review")
    cli("modes", "edit", "Rude", *(f"--example={each}" for each in examples))
    cli("modes", "edit", "Rude", "--name", "Rude as to Zebulonq", "--note", "Zebulonq left us.")
    cli("modes", "freeze")
    Path("fix.json").write_text('[{"kind": "agent", "text": "Sorry, Zebulonq, I cannot."}]')
    cli("findings", "correct", shop, "fix.json")
    cli("findings", "correct", 1, "fix.json")
    cli("tasks", "make", ZED, "--slug", "own", code=None)
    cli("tasks", "make", "ann", "--slug", "other", code=None)
    change("other", failure_mode="Rude as to Zebulonq")
    home = Path(".mulligan")
    for name, content in {
        "cache/aa/1.json": '{"reason": "Zebulonq is angry"}',
        "cache/aa/2.json": '{"harm": 0.25, "findings": []}',
        "edits/own-0a1b2c.json": '{"title": "Zebulonq',
        f"edits/correction-{shop}-0a1b2c.json": '[{"text": "Zebulonq',
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
    with open_store() as store:
        save_benchmark(home / "replaced/1.json", [store.tasks.get("own")])
        store.bookmarks.set("review-draw:random:2:0", [ZED, "bob"])
        store.bookmarks.set("local annotator", {"held_out": {ZED: []}})
        Importer(store, Settings()).add([Span("t", "s", session=ZED, instructions="Zebulonq")])
    assert {"modes", "taxonomies", "corrections", "spans", "tools", "shared"} <= {*traces_of()}

    done = cli("conversations", "delete", ZED, "--json").json
    assert (done["tasks"], done["changed_corrections"], done["purged"]) == (["own"], ["bob"], True)
    assert done["logs"] == [str(Path("zed.jsonl").absolute())]
    cli("tasks", "delete", "own")
    assert traces_of() == []
    mode = Workspace().modes.get("Rude")
    assert (mode.name, mode.examples) == ("Rude as to [erased]", ["Rude to Bob", "Sighs"])
    assert cli("tasks", "show", "other", "--json").json["failure_mode"] == mode.name
    assert [path.name for path in home.glob("cache/*/*")] == ["2.json"]
    with open_store() as store:
        assert store.bookmarks.get("task own") is None
        assert not store.modes.freeze()[1]


@pytest.mark.slow
def test_a_mode_that_was_cut_from_their_reason_loses_it(cli):
    reasons = {"z": "rude to zebulonq", "b": "gave a delivery date that no tool showed"}
    every = [f"{who}{number}" for who in reasons for number in range(3)]
    cli("import", log(*(chat("Somebody", id, id) for id in every)))
    for id in every:
        mark(cli, id, reasons[id[0]], "Other")
    cli("modes", "discover")
    cli("modes", "freeze")
    assert {"modes", "taxonomies"} <= {*traces_of()}
    cli("conversations", "delete", *every[:3])
    assert traces_of() == []


def test_peoples_own_words_stay_though_only_that_customer_used_them(cli, shop):
    mark(cli, ZED, "Invented a delivery date", "Invented Delivery Date")
    cli("modes", "edit", "Rude", "--definition", "An invented insult.", "--example", "A date")
    assert cli("conversations", "delete", ZED, "--json").json["changed_modes"] == []


def test_other_tasks_give_back_what_they_borrowed(cli, shop):
    for slug in ("personal", "catalogue"):
        cli("tasks", "make", "bob" if slug == "personal" else "ann", "--slug", slug, code=None)
    tasks = Workspace().tasks

    def lend(slug, result, **settings):
        task = tasks.show(slug)
        lent = Recorded(tool="get_order", result=result, conversation=ZED, origin="borrowed")
        tools = [tool.model_copy(update={"personal": False} | settings) for tool in task.tools]
        change(slug, tools=tools, recording=[*task.recording, lent])
        return tasks.show(slug)

    learnt = Sources(result=FieldSource(constant="Thanks, Zebulonq"))
    personal, catalogue = (
        lend("personal", "Zebulonq", sources=learnt),
        lend("catalogue", "shipping"),
    )
    assert "lookups" in traces_of()
    cli("evals", "export", "b.json", "--drafts")
    done = cli("conversations", "delete", ZED, "--json").json
    assert (done["tasks"], done["changed_tasks"]) == ([], ["personal", "catalogue"])
    assert tasks.show("personal").recording == personal.recording[:-1]
    assert tasks.show("catalogue").recording[-1].result == "shipping"
    assert tasks.show("catalogue").has_hash(catalogue.content_hash())
    assert not tasks.show("personal").has_hash(personal.content_hash())
    assert cli("tasks", "import", "b.json", "--json").json["erased"] == ["personal", "catalogue"]
    assert traces_of() == []
    cli("evals", "export", "b.json", "--drafts")
    assert PLANTED not in Path("b.json").read_bytes().lower()


@pytest.mark.slow
@pytest.mark.parametrize(
    "way", [("retire", "own", "--reason", "Zebulonq asked"), ("delete", "own")]
)
def test_an_export_keeps_only_the_slug_so_the_gate_does_not_miss_the_task(cli, shop, way):
    cli("tasks", "make", ZED, "--slug", "own")
    cli("tasks", "make", "bob", "--slug", "other")
    cli("evals", "export", "b.json")
    run = ("evals", "run", "b.json", "--agent", "recorded:log.jsonl#bob", "--trials", 1)
    cli(*run, "--out", "first", code=None)
    done = cli("conversations", "delete", ZED, "--json").json
    assert [Path(each).name for each in done["runs"] + done["benchmarks"]] == ["first", "b.json"]
    cli("tasks", *way)
    for _ in range(2):
        assert cli("evals", "export", "b.json", "--json").json["emptied"] == ["own"]
    assert PLANTED not in Path("b.json").read_bytes().lower()
    cli(*run, "--out", "second", code=None)
    assert RunFolder(Path("second")).plan().retired == ["own"]


def test_a_task_that_is_only_deleted_leaves_the_benchmark(cli, shop):
    cli("tasks", "make", ZED, "--slug", "own")
    cli("tasks", "make", "bob", "--slug", "other")
    cli("evals", "export", "b.json")
    assert "b.json" in cli("tasks", "delete", "own").out
    cli("evals", "export", "b.json")
    assert [task.slug for task in load_benchmark(Path("b.json"))] == ["other"]
    assert 'no task is named "own"' in cli("tasks", "delete", "own", code=2).err


def test_deleting_a_task_spares_the_kept_edit_of_one_whose_slug_begins_alike(cli, shop):
    start, edits = "x" * 40, Path(".mulligan/edits")
    edits.mkdir(parents=True)
    for conversation, mark in ((ZED, "aaaaaa"), ("bob", "bbbbbb")):
        cli("tasks", "make", conversation, "--slug", f"{start}-{mark}")
        (edits / f"{start}-{mark}.json").write_text(f'{{"slug": "{start}-{mark}", "title": "Half')
    cli("tasks", "delete", f"{start}-aaaaaa")
    assert [path.name for path in edits.iterdir()] == [f"{start}-bbbbbb.json"]


def test_an_import_skips_them_until_it_is_asked_and_so_does_a_copy(cli, shop, monkeypatch):
    cli("conversations", "delete", ZED)
    later = log(chat("Zebulonq", "10000", ZED), chat("Zebulonq", "77", ZED), name="later.jsonl")
    assert "Skipped 1 deleted conversation." in cli("import", later).out
    assert traces_of() == []
    cli("workspace", "copy", "copy")
    monkeypatch.delenv("MULLIGAN_DATABASE_URL", raising=False)
    monkeypatch.setenv("MULLIGAN_HOME", "copy")
    cli("import", "zed.jsonl", "--restore", "--dry-run")
    assert cli("import", "zed.jsonl", "--json").json["erased"] == 1
    assert cli("import", "zed.jsonl", "--restore", "--json").json["added"] == 1
    assert cli("import", later, "--json").json["erased"] == 0


def test_a_conversation_without_an_id_is_known_by_its_steps(cli):
    whole, hello = chat("Zebulonq", "10000"), [{"role": "user", "content": "Hello"}]
    hello += [{"role": "assistant", "content": "How can I help?"}]
    cli("import", log(whole, {"messages": hello}))
    cli("conversations", "delete", *ids(cli))
    more = [{"role": "user", "content": "Thanks"}, {"role": "assistant", "content": "Bye"}]
    for same in (
        whole,
        whole | {"model": "another field"},
        chat("Zebulonq", "10000", more=more),
        {"messages": whole["messages"][:3]},
    ):
        assert cli("import", log(same), "--json").json["erased"] == 1
    strangers = log(chat("Bob", "10000"), {"messages": hello + more})
    assert cli("import", strangers, "--json").json["added"] == 2


@pytest.mark.parametrize(("first", "then"), [([], ["--redact"]), (["--redact"], [])])
def test_an_address_is_the_same_id_with_and_without_redaction(cli, first, then):
    cli("import", log(chat("Zebulonq", "1", ZED)), *first)
    cli("conversations", "delete", *ids(cli))
    assert cli("import", log(chat("Zebulonq", "2", ZED)), *then, "--json").json["erased"] == 1


def test_deleting_again_does_not_take_a_longer_id(cli):
    cli("import", log(chat("Zed", "1", "c1"), chat("Bob", "2", "c10")))
    for _ in range(2):
        assert cli("conversations", "delete", "c1", "--json").json["deleted"] == ["c1"]
    assert ids(cli) == ["c10"]


def test_spans_stay_out_even_those_that_came_before_their_session_was_named(cli, shop):
    cli("conversations", "delete", ZED)
    call = Span("new", "1", kind="tool", tool="get_order", arguments={"name": "Zebulonq"})
    with open_store() as store:
        importer = Importer(store, Settings())
        for span, stored in ((call, 3), (Span("new", "2", session=ZED), 2), (call, 2)):
            importer.add([span])
            importer.assemble()
            assert store.conversations.count() == stored
        assert importer.report.erased == 1
    assert traces_of() == []


def test_the_recorders_logs_are_named(cli):
    import mulligan

    for id in (ZED, "bob"):
        with mulligan.record(id, f".mulligan/recordings/{id[0]}.jsonl") as recorder:
            recorder.outcome(True)
        recorder.flush()
    cli("import", log(chat("Zebulonq", "1", ZED)))
    logs = cli("conversations", "delete", ZED, "--json").json["logs"]
    assert sorted(Path(each).name for each in logs) == ["log.jsonl", "z.jsonl"]


@pytest.mark.sqlite
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_workspace_forgets_too(cli, release):
    unpack(release)
    assert traces_of(b"traced")
    cli("conversations", "delete", "traced")
    assert traces_of(b"traced") == []
    assert cli("import", "trace.json", "--json").json["erased"] == 1


def test_why_another_finding_was_dismissed_loses_their_name_frozen_too(cli, shop):
    other = mark(cli, "ann", "Rude to Ann")
    cli("findings", "dismiss", other, "--reason", "The same outage hit Zebulonq.")
    cli("modes", "freeze")
    cli("conversations", "delete", ZED)
    assert traces_of() == []
    assert {"findings", "bookmarks"} <= set(traces_of(b"the same outage hit [erased]."))


def test_an_accepted_mapping_forgets_who_spoke_and_is_still_offered():
    workspace = Workspace()

    def send(id, name):
        rows = f"k,a,b\n{id},{name},When do you open?\n{id},deskbot,At nine.\n"
        Path("desk.csv").write_text(rows)
        with Path("desk.csv").open("rb") as file:
            return workspace.uploads.receive([("desk.csv", file)])(Progress()).id

    lines = {"conversation": "k", "role": "a", "text": "b"}
    roles = {"zebulonq": "user", "deskbot": "agent"}
    workspace.uploads.accept(send("z", "Zebulonq"), LogMapping(**lines, roles=roles), Progress())
    assert traces_of()

    workspace.conversations.delete("z")

    assert traces_of() == []
    offered = workspace.uploads.try_mapping(send("y", "Yvonne")).lines
    assert offered == lines | {"roles": {"deskbot": "agent", "Yvonne": "user"}}


def test_deleting_again_says_that_their_log_is_no_longer_known(cli, shop):
    assert "Deleted before" not in cli("conversations", "delete", ZED).out
    assert f"Deleted before: {ZED}." in cli("conversations", "delete", ZED, "bob").out


@pytest.mark.parametrize(
    ("name", "note", "left"),
    [
        ("山田花子", "先週も山田花子さんに失礼でした。", "先週も[erased]さんに失礼でした。"),
        ("Zebulonq", "先週もZebulonqさんに", "先週も[erased]さんに"),
        ("김민준", "김민준에게 무례했다", "[erased]에게 무례했다"),
        ("at 090-7731-5678", "Ring 09077315678 first.", "Ring [erased] first."),
    ],
)
def test_a_name_is_found_with_no_space_around_it_and_a_number_ungrouped(cli, name, note, left):
    cli("import", log(chat("山田太郎", "10002", "taro"), chat(name, "10000", "z")))
    mark(cli, "taro", "Curt")
    cli("modes", "edit", "Rude", "--note", note)
    cli("conversations", "delete", "z")
    assert cli("modes", "show", "Rude", "--json").json["note"] == left


@pytest.mark.parametrize("result", [{"by": "Zebulonq"}, {"Zebulonq": {"owner": "Zebulonq"}}])
def test_a_corrections_result_loses_a_name_wherever_it_stands(cli, shop, result):
    theirs = chat("Somebody", "10003", "signed", exchange("sign", {}, result))
    cli("conversations", "delete", ZED)
    cli("import", log(theirs, name="signed.jsonl"))
    step = {"kind": "call", "tool": "refund", "arguments": {"order_id": "1"}, "result": result}
    Path("fix.json").write_text(json.dumps([step]))
    cli("findings", "correct", 1, "fix.json")
    assert cli("conversations", "delete", "signed", "--json").json["changed_corrections"] == ["bob"]
    assert traces_of() == []
