import csv
import gzip
import io
import json
import struct
import sys
import tracemalloc
import zipfile
import zlib
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from mulligan.core.errors import MulliganError
from mulligan.records import files_in, limits
from mulligan.records.json_values import json_records
from mulligan.records.layers import records_in
from mulligan.records.record import Notice, Record, Rejected

ROWS = [{"id": f"c{n}", "messages": json.dumps([{"text": f'é, "{n}";\n]}}'}])} for n in range(3)]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def read(data, name="log"):
    return list(records_in(io.BytesIO(data.encode() if isinstance(data, str) else data), name))


def outline(data):
    """Each record's value, and where each rejection stands."""
    return [item.where if isinstance(item, Rejected) else item.value for item in read(data)]


def table(delimiter=",", rows=ROWS):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return data.getvalue()


def zipped_with_zstandard(content):
    data = bytearray(zipped({"a.json": zstandard.compress(content)}, zipfile.ZIP_STORED))
    for method_at in (8, data.rindex(b"PK\x01\x02") + 10):
        struct.pack_into("<H", data, method_at, 93)
        struct.pack_into("<I", data, method_at + 6, zlib.crc32(content))
        struct.pack_into("<I", data, method_at + 14, len(content))
    return bytes(data)


def parquet(columns):
    pyarrow = pytest.importorskip("pyarrow")
    data = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(pyarrow.table(columns), data)
    return data.getvalue()


BYTES = LINES.encode()
FORMS = {
    "lines": LINES,
    "no last newline": LINES.strip(),
    "marks of joined files": "\ufeff" + LINES.replace("\n", "\n\ufeff"),
    "utf-16": LINES.encode("utf-16"),
    "utf-16 unmarked": LINES.encode("utf-16-be"),
    "crlf and blank lines": "\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "bare cr": LINES.replace("\n", "\r"),
    "one line": LINES.replace("\n", ""),
    "pretty": "".join(json.dumps(row, indent=2) for row in ROWS),
    "array": json.dumps(ROWS),
    "pretty array": json.dumps(ROWS, indent=2),
    "gzip members": gzip.compress(BYTES[:50], mtime=0) + gzip.compress(BYTES[50:], mtime=0) + b"\0",
    "zstd frames": zstandard.compress(BYTES[:50]) + zstandard.compress(BYTES[50:]),
    "gzip in zip": zipped({"a.gz": gzip.compress(BYTES, mtime=0), "__MACOSX/a": "x", "b/": ""}),
    "zip in gzip": gzip.compress(zipped({"a": LINES}), mtime=0),
    "zstandard member": zipped_with_zstandard(BYTES),
    "csv": table(),
    "semicolons": table(";"),
    "tabs in utf-16": table("\t").encode("utf-16"),
    "spaces after commas": table().replace(",messages", ", messages").replace(',"[', ', "['),
    "sep line": "\ufeffsep=|\r\n" + table("|"),
    "titles": "Support, January\nExported 2026-01-15,\n\n" + table(),
    "padded title and empty rows": "Report;\n;\n" + table(";").replace("\r\n", "\r\n;\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(form):
    assert outline(FORMS[form]) == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a":1}\n{"a":[\n{"a":3}\n{"a":', [{"a": 1}, "line 2", {"a": 3}, "line 4"]),
        ('{"a":"x\n{"a":2}\n', ["line 1", {"a": 2}]),
        ('1,"b":2}\n{"a":2}\n', ["line 1", {"a": 2}]),
        ('{"a":1}\n2026-01-15 up\n[INFO] x\n{"a":4}', [{"a": 1}, "line 2", "line 3", {"a": 4}]),
        ('```json\n{\n "a": 1\n}\n```\n', ["line 1", {"a": 1}, "line 5"]),
        ('{"a":1}{"a":x}{"a":3}', [{"a": 1}, "line 1", {"a": 3}]),
        ('{\n "a": x,\n "b": [\n  {}\n ]\n}\n{\n "a": 2\n}', ["line 1", {"a": 2}]),
        ('[{"a":1},{"a":x,"b":["}"]},{"a":3}]', [{"a": 1}, "line 1, item 2", {"a": 3}]),
        ('[\n {\n  "a": "x\n },\n {\n  "a": 2\n }\n]', ["line 2, item 1", {"a": 2}]),
        ('[{"a":1},{"a":', [{"a": 1}, "line 1, item 2"]),
        ('[{"a":1},', [{"a": 1}, "line 1"]),
        ('[{"a":1},\n[{"a":2}]\n[{"a":3}]', ["line 1", {"a": 2}, {"a": 3}]),
        ('[{"a":1}]\n[{"a":2},{"a":"x\n[{"a":3}]', [{"a": 1}, "line 2", {"a": 3}]),
        ('[{"a":1}]\n[\n[{"a":3}]', [{"a": 1}, "line 2", {"a": 3}]),
        ('[\n[{"a":1}],\n[{"a":2}]\n]', [[{"a": 1}], [{"a": 2}]]),
        (b'{"a":"\xe9"}\n{"a":2}', ["line 1", {"a": 2}]),
        ('{"a":' * 5000 + '\n{"a":2}', ["line 1", {"a": 2}]),
        (
            'a,b\n1,"[{""x"":1}]"\n1,2,3\n4,\n5,"x',
            [{"a": "1", "b": '[{"x":1}]'}, "line 3", {"a": "4", "b": None}, "line 5"],
        ),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_record_costs_only_itself(text, expected):
    assert outline(text) == expected


def test_many_cut_off_lines_in_a_row_are_each_called_cut_off():
    _, *rejected = read('{"a":1}\n' + '{"a":[1,\n' * 700)
    assert len(rejected) == 700
    assert all("cut off" in each.reason for each in rejected)


def test_each_array_is_a_group_of_its_own_across_members():
    items = read(zipped({"a": '[{"a":1},{"a":2}]\n[{"a":3}]\n{"a":4}', "b": '[{"a":5}]'}))
    assert [item.group for item in items] == [1, 1, 2, 0, 3]


@pytest.mark.parametrize(
    ("data", "seen"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n", "empty"),
        (b"%PDF-1.7\n1 0 obj\n", "PDF"),
        (b"<!DOCTYPE html>\n<p>a, b</p>\n", "HTML"),
        (zipped({"xl/workbook.xml": "<a/>", "[Content_Types].xml": "<a/>"}), "Excel"),
        (b"Dear team,\nHello, all is well.\nThanks, Ann\n", 'plain text that starts "Dear team,"'),
        (b"[2026-01-15 10:00] up\n[2026-01-15 10:01] down\n", "plain text"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"{'role': 'user'}\n{'role': 'user'}\n", "single quotes"),
        (bytes(range(256)), "binary data"),
        (zipped({"a": LINES})[:-30], "cut off or damaged"),
        (zipped({"a": LINES}, zipfile.ZIP_BZIP2), "bzip2"),
        (b"[" * 100_000, "limit of 200 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_gets_one_rejection_that_says_what_was_seen(data, seen):
    (rejected,) = read(data)
    assert seen in rejected.reason


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_off_stream_keeps_what_came_before(compress):
    rows = [{"n": number} for number in range(40_000)]
    data = compress("\n".join(map(json.dumps, rows)).encode())
    items = read(data[: len(data) * 3 // 4])
    values = [item.value for item in items if isinstance(item, Record)]
    assert len(values) > 10_000
    assert values == rows[: len(values)]
    assert "data is cut off" in items[-1].reason


def test_inspects_header_comes_first_and_records_name_their_member():
    archive = zipped({"samples/1.json": "{}", "README": "Some notes.", "header.json": "{}"})
    header, sample, notice = read(archive, "run.eval")
    assert (header.file, sample.file) == ("run.eval/header.json", "run.eval/samples/1.json")
    assert "README" in notice.text


def test_windows_1252_is_read_with_a_notice():
    record, notice = read("name;price\nRenée;5 €\n".encode("cp1252"))
    assert record.value == {"name": "Renée", "price": "5 €"}
    assert "Windows-1252" in notice.text


UNICODE = ["utf-8", "utf-8-sig"] + [f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be")]


@pytest.mark.parametrize("word", ["é", "Größe", "5 €", "“so”", "ñ…", "plain"])
@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_a_short_table_reads_in_every_documented_encoding(encoding, word):
    record, *notices = read(f"a,b\n1,{word}\n".encode(encoding), "t.csv")
    assert record.value == {"a": "1", "b": word}
    assert len(notices) == (encoding == "cp1252" and not word.isascii())


@pytest.mark.parametrize("encoding", UNICODE)
def test_short_json_reads_in_every_form_of_unicode(encoding):
    [record] = read('{"a":"é返金"}'.encode(encoding))
    assert record.value == {"a": "é返金"}


def test_a_log_that_begins_with_zeros_is_not_taken_for_utf_32():
    assert [each.value for each in read(bytes(100) + LINES.encode())] == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_large_table_whose_first_accent_comes_late(encoding):
    data = ("id,text\n" + f"1,{'word ' * 2000}\n" * 600 + "2,Renée\n").encode(encoding)
    assert read(data, "t.csv")[600].value == {"id": "2", "text": "Renée"}


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_huge_table_is_never_held_whole(encoding):
    file = io.BytesIO(b"id,text\n" + f"1,{'Renée ' * 2000}\n".encode(encoding) * 8000)
    tracemalloc.start()
    texts = {each.value["text"] for each in records_in(file, "t.csv") if isinstance(each, Record)}
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert texts == {"Renée " * 2000}
    assert peak < 40 * 2**20


def test_a_row_in_another_encoding_far_into_a_table_is_rejected_alone():
    data = ("id,text\n" + f"1,{'Renée ' * 2000}\n" * 400).encode() + "2,Zoë\n".encode("cp1252")
    *records, rejected = read(data, "t.csv")
    assert [each.value["text"] for each in records] == ["Renée " * 2000] * 400
    assert (rejected.where, "not UTF-8" in rejected.reason) == ("line 402", True)


@pytest.mark.parametrize("others", [{}, {"id": "c1"}])
def test_a_huge_json_cell(others):
    rows = [{"messages": json.dumps([{"text": "a, b; " * 100_000}]), **others}] * 2
    assert outline(table(rows=rows)) == rows


def test_parquet_values_become_plain_json():
    pyarrow = pytest.importorskip("pyarrow")
    nanoseconds = pyarrow.struct({"at": pyarrow.timestamp("ns")})
    data = parquet(
        {
            "time": [datetime(2026, 1, 15, tzinfo=UTC)],
            "events": pyarrow.array([[{"at": 1_000_000_001}]], pyarrow.list_(nanoseconds)),
            "tags": pyarrow.array([[("a", 1)]], pyarrow.map_(pyarrow.string(), pyarrow.int8())),
            "price": [Decimal("1.50")],
            "score": [float("nan")],
            "id": [b"\xff\x01"],
        }
    )
    row = {
        "time": "2026-01-15T00:00:00+00:00",
        "events": [{"at": "1970-01-01T00:00:01"}],
        "tags": {"a": 1},
        "price": 1.5,
        "score": None,
        "id": "ff01",
    }
    assert outline(data) == outline(gzip.compress(data)) == [row]
    assert "cut off" in read(data[:-20])[0].reason


def test_parquet_without_its_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert 'pip install "pyarrow' in read(b"PAR1")[0].reason


@pytest.mark.parametrize(
    "form",
    ['{"a":"1"}\n{"a":"%s"}\n{"a":"3"}', '[{"a":"1"},{"a":"%s"},{"a":"3"}]', "a,b\n1,\n%s,\n3,\n"],
)
def test_an_oversized_record_costs_only_itself(monkeypatch, form):
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 1000)
    first, rejected, last = read(form % ("x" * 5000))
    assert (first.value["a"], last.value["a"]) == ("1", "3")
    assert "over the limit" in rejected.reason


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, lambda d: zipped({"a": d})])
def test_what_unpacks_beyond_the_limit_is_refused(monkeypatch, pack):
    monkeypatch.setattr(limits, "UNPACKED_FLOOR", 2**20)
    (rejected,) = read(pack(b" " * 2**23))
    assert "unpacks to over the limit" in rejected.reason


def test_packing_beyond_the_limit_is_refused():
    data = BYTES
    for _ in range(limits.LAYERS):
        data = gzip.compress(data)
    assert outline(data) == ROWS
    assert "5 layers" in read(gzip.compress(data))[0].reason


def test_an_array_on_one_line_is_not_held_in_memory():
    item = json.dumps({"text": "x" * 100_000}) + ","
    tracemalloc.start()
    items = sum(1 for _ in json_records(iter(["[", *[item] * 500, "{}]"]), "log"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert items == 501
    assert peak < 20e6


def test_folders_are_walked_in_order_past_what_is_no_log(tmp_path):
    files = {"b/c.txt": LINES, "a.json": "", ".git/x": LINES, "README": "Notes.", "z": table()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    if sys.platform != "win32":
        (tmp_path / "b" / "loop").symlink_to(tmp_path)
    *logs, folder = files_in([tmp_path])
    assert [log.name for log in logs] == [str(tmp_path / n) for n in ("a.json", "b/c.txt", "z")]
    assert list(folder.records()) == [
        Notice(f"{tmp_path}: passed over 1 file that is no log: README")
    ]


def test_an_empty_folder_is_rejected_and_a_missing_path_raises_at_once(tmp_path):
    (folder,) = files_in([tmp_path])
    assert [item.reason for item in folder.records()] == ["it holds no log files"]
    with pytest.raises(MulliganError, match="absent"):
        files_in([tmp_path, tmp_path / "absent"])


def test_standard_input_may_be_an_archive_that_cannot_seek(monkeypatch):
    pipe = SimpleNamespace(read=io.BytesIO(zipped({"a": LINES})).read, seekable=lambda: False)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
    (log,) = files_in(["-"])
    assert [record.value for record in log.records()] == ROWS


@seeded
@given(
    st.sampled_from(list(FORMS)), st.integers(0, 400), st.integers(0, 400), st.binary(max_size=4)
)
def test_damaged_bytes_give_records_or_reasons(form, start, lost, noise):
    data = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    items = read(data[:start] + noise + data[start + (lost if lost % 2 else len(noise)) :])
    assert items
    assert all(item.reason.encode() for item in items if isinstance(item, Rejected))


@seeded
@given(st.text('{}[]",:\\\n 1a', max_size=40), st.integers(1, 7))
def test_where_chunks_end_makes_no_difference(text, size):
    chunks = [text[start : start + size] for start in range(0, len(text), size)]
    assert list(json_records(iter(chunks), "log")) == list(json_records(iter([text]), "log"))
