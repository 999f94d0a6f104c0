"""Whatever goes wrong in recording, the host goes on as if there were no recorder."""

import asyncio
import dataclasses
import enum
import threading
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from pathlib import Path

import pydantic
import pytest

import mulligan
from mulligan.ingest.recorder import writer
from mulligan.ingest.recorder.reader import RecorderLog
from mulligan.ingest.recorder.trimming import response_body
from mulligan.records.record import Record, Unreadable
from tests.ingest.recorder import desk
from tests.ingest.recorder.desk import cancel_order, lines


@mulligan.tool
def echo(value):
    return value


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "mulligan.recorder"]


def gaps():
    spans = (next(RecorderLog().read(Record(line, "", ""))) for line in lines())
    return {span.session: span.gaps for span in spans if span.gaps}


def test_a_folder_that_cannot_be_made_is_told_of_once_and_marked_when_it_can(caplog, url):
    Path(".mulligan").write_text("a file in the way")
    with mulligan.record("cut") as recording:
        desk.client("chat", url).chat.completions.create(**desk.request("chat"))
        assert [echo(n) for n in range(3)] == [0, 1, 2]
        assert not recording.flush()
        Path(".mulligan").unlink()
        desk.client("chat", url).chat.completions.create(**desk.request("chat"))
    assert desk.conversations()["cut"].gaps == ["truncated"]
    assert recording.dropped == lines()[-1]["count"] == 4
    [warning] = warnings(caplog)
    assert "could not be written" in warning and ".mulligan" in warning


def test_a_full_disk_spoils_no_later_line(caplog):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with mulligan.record("full") as recording:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
        try:
            echo("a b" * 2**19)
            recording.flush()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        echo("later")
    _, later, loss = desk.written().splitlines()
    assert '"result":"later"' in later and '"count":1' in loss
    assert len(warnings(caplog)) == 1


def test_a_disk_that_hangs_holds_up_nothing_and_fills_no_memory(caplog, monkeypatch):
    released, append = threading.Event(), writer.LogWriter._append
    monkeypatch.setattr(writer, "MAX_WAITING_BYTES", 10_000)
    monkeypatch.setattr(writer.LogWriter, "_append", lambda *args: (released.wait(), append(*args)))
    with mulligan.record("slow") as recording:
        assert [echo(n) for n in range(100)] == list(range(100))
    assert not recording.flush(timeout=0)
    released.set()
    kept = [line["result"] for line in lines() if line["type"] == "tool"]
    assert (kept, recording.dropped) == (list(range(9)), 91)
    assert gaps() == {"slow": ["truncated"]}
    assert len(warnings(caplog)) == 1


def test_a_value_with_no_json_form_reaches_the_host_and_is_not_made_up(caplog):
    loop = []
    loop.append(loop)
    numbers = (n for n in range(3))
    with mulligan.record("odd") as recording:
        for value in (object(), loop, numbers, {"rows": numbers}):
            assert echo(value) is value
    assert list(numbers) == [0, 1, 2]
    calls = [line for line in lines() if line["type"] == "tool"]
    assert [(line["arguments"], "result" in line) for line in calls] == [({}, False)] * 4
    assert (recording.dropped, gaps()) == (8, {"odd": ["truncated"]})
    assert len(warnings(caplog)) == 1


def test_an_iterator_inside_a_model_is_left_for_the_host():
    class Page(pydantic.BaseModel):
        rows: Iterable[int]

    with mulligan.record("lazy"):
        page = echo(Page(rows=(n for n in range(3))))
    assert list(page.rows) == [0, 1, 2]


def test_values_are_written_as_they_were_at_the_call():
    class Size(enum.Enum):
        LARGE = "L"

    class Item(pydantic.BaseModel):
        price: Decimal
        token: pydantic.SecretStr

    @dataclasses.dataclass
    class Order:
        items: tuple
        sizes: dict

    @mulligan.tool
    def empty(basket):
        basket.clear()
        return [Order((Item(price="1.50", token="secret"),), {date(2030, 1, 2): {Size.LARGE}})]

    with mulligan.record("values") as recording:
        empty([2**80, float("nan"), "half \ud83d"]).clear()
    [line] = lines()
    assert line["arguments"] == {"basket": [2**80, None, "half \ud83d"]}
    assert line["result"] == [
        {"items": [{"price": "1.50", "token": "**********"}], "sizes": {"2030-01-02": ["L"]}}
    ]
    assert recording.dropped == 0


def test_a_tools_exception_reaches_the_host_and_a_cancelled_call_has_no_result():
    @mulligan.tool
    async def failing(error_name):
        raise errors[error_name]

    errors = {"key": KeyError("A1"), "cancelled": asyncio.CancelledError()}
    with pytest.raises(KeyError) as raised, mulligan.record("errors"):
        asyncio.run(failing("key"))
    assert raised.value is errors["key"]
    with pytest.raises(asyncio.CancelledError), mulligan.record("errors"):
        asyncio.run(failing("cancelled"))
    assert [(line.get("error"), line.get("result")) for line in lines()] == [
        (True, "KeyError: 'A1'"),
        (None, None),
    ]


def test_a_client_without_the_seam_is_told_of(caplog, monkeypatch):
    from openai import _base_client

    monkeypatch.delattr(_base_client.SyncAPIClient, "_process_response")
    for name in "ab":
        with mulligan.record(name):
            cancel_order("A1")
    assert gaps() == {"a": ["truncated"], "b": ["truncated"]}
    [warning] = warnings(caplog)
    assert "this version of openai" in warning


def test_a_client_whose_seam_has_changed_still_answers(caplog, monkeypatch):
    from openai import _base_client

    monkeypatch.setattr(_base_client.SyncAPIClient, "_process_response", lambda self, reply: reply)
    with mulligan.record("changed") as recording:
        assert _base_client.SyncAPIClient._process_response(None, reply="kept") == "kept"
    assert (recording.dropped, len(warnings(caplog))) == (1, 1)


def test_a_body_in_an_unknown_framing_is_not_taken_for_an_empty_one():
    with pytest.raises(ValueError, match="neither JSON"):
        response_body(b"\x00\x00\x01\x0b:event-type")
    assert response_body(b': ping\r\n\r\ndata: {"a":\r\ndata: 1}\r\n\r\ndata: {"b') == [{"a": 1}]


@pytest.mark.parametrize("reward", [5, -1, "good", None, float("nan")])
def test_an_unusable_outcome_is_counted_and_does_not_mark_the_conversation(reward, caplog):
    with mulligan.record("graded") as recording:
        recording.outcome(reward)
    recording.outcome(False)
    assert [line.get("reward") for line in lines()] == [0]
    assert (recording.dropped, len(warnings(caplog))) == (1, 1)


@pytest.mark.parametrize("arguments", [(None,), ("",), ("id", 7)])
def test_without_an_id_or_a_path_nothing_is_written(arguments, caplog):
    with mulligan.record(*arguments) as recording:
        assert echo(1) == 1
    assert not recording.flush()
    assert (list(Path().iterdir()), len(warnings(caplog))) == ([], 1)


def test_the_folder_is_fixed_when_recording_begins(monkeypatch, tmp_path):
    monkeypatch.setenv("MULLIGAN_HOME", "home")
    (tmp_path / "other").mkdir()
    with mulligan.record(17):
        monkeypatch.chdir("other")
        echo(1)
    assert [line["conversation"] for line in lines(tmp_path / "home/recordings")] == ["17"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ({"mulligan_recording": 2}, "upgrade"),
        ({"mulligan_recording": 1, "id": "1"}, "conversation"),
        ({"mulligan_recording": 1, "id": "1", "conversation": "a", "type": "x"}, "type"),
    ],
)
def test_the_reader_says_why_it_rejects_a_line(line, reason):
    with pytest.raises(Unreadable, match=reason):
        list(RecorderLog().read(Record(line, "log.jsonl", "line 1")))


def test_a_recorded_message_that_cannot_be_read_leaves_a_gap():
    messages = [{"role": "user", "content": "Hello"}, {"role": "narrator", "content": "Later"}]
    line = {"mulligan_recording": 1, "id": "1", "conversation": "a", "type": "model"}
    line |= {"request": {"messages": messages}, "response": []}
    [span] = RecorderLog().read(Record(line, "log.jsonl", "line 1"))
    assert ([event.text for event in span.input], span.gaps) == (["Hello"], ["truncated"])
