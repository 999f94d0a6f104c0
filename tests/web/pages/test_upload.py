import gzip
import json
import re
import shutil
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.web.server.access import LARGEST_UPLOAD
from mulligan.workspace.logs import uploads
from tests.web.visitor import visible_text

EMAIL = "ana.ruiz@example.com"


def chats(count=3):
    def chat(n):
        said = [("user", f"Where is parcel {n}? I am {EMAIL}"), ("assistant", "On its way.")]
        return {"id": f"c{n}", "messages": [{"role": r, "content": text} for r, text in said]}

    return "\n".join(json.dumps(chat(n)) for n in range(count)).encode()


def desk(first=0, count=6):
    """A format of the team's own."""
    rows = []
    for n in range(first, first + count):
        rows += [
            {"sid": f"s{n}", "ev": "inbound", "p": {"words": f"Can {EMAIL} move booking {n}?"}},
            {"sid": f"s{n}", "ev": "outbound", "p": {"words": f"I moved it to day {n} for you."}},
        ]
    return "\n".join(map(json.dumps, rows)).encode()


def upload(client, files, tools=None, **fields):
    sent = [("logs", pair) for pair in files.items()] + ([("tools", tools)] if tools else [])
    return client.submit("/upload", files=sent, **fields)


def mapping_form(answer):
    """Its address, its fields as they stand, and the value of the button that accepts."""
    action, body = re.search(
        r'action="(/upload/mapping.*?)"(.*?)</form>', answer.text, re.S
    ).groups()
    fields = dict(re.findall(r'type="hidden" name="(roles_of)" value="(.*?)"', body))
    for name, options in re.findall(r'<select name="(.*?)">(.*?)</select>', body, re.S):
        chosen = re.search(r'value="([^"]*)" selected', options)
        fields[unescape(name)] = unescape(chosen[1]) if chosen else ""
    accept = re.search(r'name="accept" value="(.*?)"', body)
    return action, fields, accept and accept[1]


def accept(client, answer):
    action, fields, seal = mapping_form(answer)
    return client.submit(action, **fields, accept=seal)


def stored(client):
    return list(client.site.workspace.store.conversations)


@pytest.fixture
def held(monkeypatch):
    """The files that the server took hold of."""
    files, of = [], uploads.HeldFile.of

    def noting(name, file):
        files.append(taken := of(name, file))
        return taken

    monkeypatch.setattr(uploads.HeldFile, "of", noting)
    return lambda: [each.name for each in files if not each.file.closed]


def test_logs_are_imported_reported_and_let_go(client, held):
    files = {"a.jsonl.gz": gzip.compress(chats()), "../b.jsonl": chats(4) + b"\n{broken"}
    said = visible_text(upload(client, files).text)
    assert "Conversations added 4" in said and "Records not read 1" in said
    assert "b.jsonl, line 5" in said
    assert stored(client)[0].source == "uploaded/a.jsonl.gz"
    assert held() == []
    assert "Already there 3" in visible_text(upload(client, {"a.jsonl": chats()}).text)


@pytest.mark.parametrize("how", ["settings", "server", "form", "not"])
def test_it_redacts_as_configured_in_the_preview_too(client, how):
    if how == "settings":
        Path("mulligan.toml").write_text("[redact]\nenabled = true")
    client.site = replace(client.site, redact=how == "server")
    asked = {"redact": "yes"} if how == "form" else {}
    preview = upload(client, {"a.jsonl": chats(), "desk.jsonl": desk()}, **asked)
    assert ("ana.ruiz" in preview.text) == (how == "not")
    accept(client, preview)
    assert [EMAIL in each.steps[0].text for each in stored(client)] == [how == "not"] * 9


def test_a_mapping_is_previewed_adjusted_accepted_and_offered_again(client, held):
    preview = upload(client, {"desk.jsonl": desk(), "more.jsonl": desk(6)})
    assert "this finds 6 conversations" in visible_text(preview.text)
    assert stored(client) == []
    action, fields, seal = mapping_form(preview)
    swapped = fields | {"role.inbound": "agent", "role.outbound": "user"}

    unseen = client.submit(action, **swapped, accept=seal)
    assert "nothing was imported yet" in unseen.text and stored(client) == []
    assert "Conversations added 12" in visible_text(accept(client, unseen).text)
    assert [step.kind for step in stored(client)[0].steps] == ["agent", "user"]
    assert held() == []
    assert accept(client, unseen).status_code == 200 and len(stored(client)) == 12

    assert mapping_form(upload(client, {"next.jsonl": desk(12)}))[1] == swapped


def test_records_that_a_mapping_read_are_not_called_unread(client, held):
    said = visible_text(
        accept(client, upload(client, {"a.jsonl": chats(), "b.jsonl": desk()})).text
    )
    assert "Conversations added 6" in said and "needs a mapping" not in said


def test_a_role_past_the_preview_leaves_the_file_waiting_and_can_be_named(client, held):
    late = json.dumps({"sid": "s199", "ev": "ping", "p": {"words": "alive"}}).encode()
    first = accept(client, upload(client, {"desk.jsonl": desk(count=200) + b"\n" + late}))
    assert len(stored(client)) == 199 and held() == ["uploaded/desk.jsonl"]
    action, fields, _ = mapping_form(first)
    assert fields["role.ping"] == ""
    accept(client, client.submit(action, **fields | {"role.ping": "skip"}))
    assert len(stored(client)) == 200 and held() == []


def test_choices_that_do_not_go_together_are_kept_and_explained(client, held):
    action, fields, seal = mapping_form(upload(client, {"desk.jsonl": desk()}))
    answer = client.submit(action, **fields | {"text": ""}, accept=seal)
    assert "do not go together" in answer.text
    assert mapping_form(answer)[1:] == (fields | {"text": ""}, None)
    discarded = client.submit(action.replace("mapping", "discard"))
    assert "Removed from the server" in discarded.text and held() == []


def test_only_a_few_uploads_wait(client, held):
    for number in range(5):
        upload(client, {f"{number}.jsonl": desk(count=3)})
    assert held() == [f"uploaded/{number}.jsonl" for number in range(1, 5)]


@pytest.mark.parametrize("content", [b"", b"Dear team,\nhello.", b"\x89PNG\r\n\x1a\n\0\0", b"[1]"])
def test_what_is_no_log_says_so(client, held, content):
    assert "Nothing was imported" in upload(client, {"<b>.txt": content}).text
    assert held() == []


def test_tool_definitions_come_along_and_a_wrong_file_imports_nothing(client):
    refused = upload(client, {"a.jsonl": chats()}, ("tools.json", b"{no"))
    assert (refused.status_code, stored(client)) == (400, [])
    tools = json.dumps([{"name": "track", "parameters": {"type": "object"}}]).encode("utf-16")
    upload(client, {"a.jsonl": chats()}, ("tools.json", tools))
    assert [tool.name for tool in stored(client)[0].tools] == ["track"]


def test_the_limits_are_stated_and_refused_unread(client):
    assert "100 files and 1 GiB" in client.text_of("/upload")
    answer = client.post("/upload", headers={"Content-Length": str(LARGEST_UPLOAD + 1)})
    assert answer.status_code == 413 and "1 GiB at most" in answer.text
    assert "one zip file" in upload(client, {f"{n}.jsonl": b"" for n in range(101)}).text
    assert "No file was chosen" in client.submit("/upload").text


@pytest.mark.slow
def test_a_sample_of_each_format_is_read_as_from_its_path(client, shared, tmp_path):
    folders = sorted(each for each in (shared / "formats").iterdir() if each.is_dir())
    paths = [max(each.iterdir()) for each in folders if each.name != "licences"]
    paths.append(Path(shutil.make_archive("zipped", "zip", shared / "formats/openai-chat")))
    answer = upload(client, {path.name: path.read_bytes() for path in paths})
    [report] = client.site.workspace.uploads.get(answer.url.params["id"]).reports
    with Workspace(tmp_path / "other") as other:
        expected = other.import_logs(paths, workers=1)
        steps = [each.steps for each in other.store.conversations]
    assert report.added == expected.added > 10 and report.formats == expected.formats
    assert [each.steps for each in stored(client)] == steps


def test_a_file_does_not_wait_for_another_whose_name_begins_with_its_own(client, held):
    late = json.dumps({"sid": "s199", "ev": "ping", "p": {"words": "alive"}}).encode()
    files = {"desk.json": desk(first=300), "desk.jsonl": desk(count=200) + b"\n" + late}
    accept(client, upload(client, files))
    assert held() == ["uploaded/desk.jsonl"]
