import asyncio
import gzip
import json
from pathlib import Path

import pytest

from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.progress import Progress
from mulligan.workspace import Workspace
from mulligan.workspace.conversations import Query


def chat(id, words):
    call = {"id": "1", "function": {"name": "refund", "arguments": '{"order": "A1"}'}}
    messages = [
        {"role": "user", "content": words},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
    ]
    return json.dumps({"id": id, "messages": messages}) + "\n"


@pytest.fixture
def log():
    path = Path("logs.jsonl")
    path.write_text(
        chat("c1", "A broken kettle") + chat("c2", "A late lamp") + chat("c3", "A lamp")
    )
    return path


@pytest.fixture
def workspace(log):
    with Workspace("here") as workspace:
        workspace.import_logs(log)
        yield workspace


def test_an_import_takes_a_path_or_several_and_a_rehearsal_leaves_nothing(log):
    with Workspace("new") as workspace:
        assert workspace.import_logs(str(log), dry_run=True).added == 3
        assert not Path("new").exists()
        progress = Progress()
        imported = workspace.import_logs([log], progress=progress)
        assert (imported.added, imported.exit_code, progress.status().done) == (3, 0, 3)
        assert [note.code for note in imported.warnings] == ["lacks_definitions"]
        assert workspace.import_logs(log).duplicates == 3


def test_an_import_works_inside_a_running_loop(log):
    async def notebook():
        with Workspace("new") as workspace:
            return workspace.import_logs(log).added

    assert asyncio.run(notebook()) == 3


@pytest.mark.parametrize("option", [{"since": "7d"}, {"workers": 0}])
def test_a_bad_option_is_named_and_makes_no_store(log, option):
    with Workspace("new") as workspace, pytest.raises(BadOption) as refused:
        workspace.import_logs(log, **option)
    assert [refused.value.where] == list(option)
    assert not Path("new").exists()


def test_conversations_are_listed_searched_and_paged(workspace):
    conversations = workspace.conversations
    assert [row.id for row in conversations.list(limit=2, offset=1)] == ["c2", "c3"]
    assert [row.id for row in conversations.list(search="lamp")] == ["c3", "c2"]
    assert (conversations.count(), conversations.count(search="lamp")) == (3, 2)
    around = conversations.neighbours("c2", Query("lamp"))
    assert (around.previous, around.following, around.next_marked) == ("c3", None, None)
    with pytest.raises(BadOption):
        conversations.list(offset=-1)


def test_a_conversation_is_shown_with_every_field_until_it_is_deleted(workspace):
    shown = workspace.conversations.show("c1").model_dump()
    assert (shown["findings"], shown["tags"], shown["model"]) == ([], [], None)
    assert workspace.conversations.delete("c1").deleted == ["c1"]
    for id, code in {"c1": "no_such_conversation", "c": "ambiguous_conversation"}.items():
        with pytest.raises(MulliganError) as refused:
            workspace.conversations.show(id)
        assert refused.value.code == code


@pytest.mark.parametrize(
    "other",
    [
        chat("c1", "Hello").encode(),
        chat("c1", "Hello").encode("utf-16"),
        gzip.compress(chat("c1", "Hello").encode(), mtime=0),
        b'{"id":"c1","steps":[{"kind":"message","parts":[]}]}\n',
        b'{\n  "format": 1,\n  "tasks": []\n}\n',
        b"# Notes\n",
    ],
    ids=range(6),
)
def test_an_export_replaces_no_file_of_another_kind(workspace, other):
    Path("mine").write_bytes(other)
    with pytest.raises(MulliganError) as refused:
        workspace.conversations.export("mine")
    assert (refused.value.code, Path("mine").read_bytes()) == ("file_of_another_kind", other)


def test_an_export_replaces_an_earlier_one(workspace):
    workspace.conversations.export("all.jsonl")
    workspace.conversations.delete("c2")
    assert workspace.conversations.export("all.jsonl").conversations == 2
    assert len(Path("all.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("given", "stored"),
    [('{"ok": 1}', {"ok": 1}), ([1], [1]), ("Queued.", "Queued."), ('"[queued]"', "[queued]")],
)
def test_an_accepted_result_is_json_or_plain_text(workspace, given, stored):
    assert workspace.tools.set("refund", accepted=given).accepted == stored


@pytest.mark.parametrize(
    "option",
    [{"accepted": text} for text in ('{"ok": 1', "{'ok': 1}", " [1,", '"cut')] + [{"kind": "rite"}],
    ids=str,
)
def test_a_bad_tool_setting_is_refused_and_not_stored(workspace, option):
    before = workspace.tools.list()
    with pytest.raises(BadOption) as refused:
        workspace.tools.set("refund", **option)
    assert [refused.value.where] == list(option)
    assert workspace.tools.list() == before


def test_a_copy_opens_as_a_workspace(workspace):
    with Workspace(workspace.copy(Path("there")).folder) as copy:
        assert copy.conversations.list() == workspace.conversations.list()
