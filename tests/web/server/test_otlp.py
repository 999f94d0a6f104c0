import gzip
import json
import random
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from mulligan.web.server import otlp as request_bodies
from tests.web.server.traced import (
    JSON,
    PROTOBUF,
    STEPS,
    as_document,
    as_protobuf,
    eventually,
    finished_spans,
    run_agent,
    stored_steps,
)


def send(served, spans):
    return served.http.post("/v1/traces", content=as_protobuf(spans), headers=PROTOBUF)


def test_the_real_exporter_gives_a_conversation_and_a_sound_task(serving, cli):
    with serving(token="open-sesame") as served:
        exporter = OTLPSpanExporter(
            f"{served.url}/v1/traces",
            headers={"Authorization": "Bearer open-sesame"},
            compression=Compression.Gzip,
        )
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(exporter))
        run_agent(provider)
        provider.shutdown()
        eventually([STEPS])
    cli("conversations", "export", "out.jsonl")
    id = json.loads(Path("out.jsonl").read_text())["id"]
    [task] = cli("tasks", "make", id, "--json").json
    assert (task["sound"], task["draft"]) == (True, None)


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("identity", bytes),
        ("gzip", lambda body: gzip.compress(body[:99]) + gzip.compress(body[99:])),
        ("deflate", zlib.compress),
        ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    ],
)
def test_json_in_each_encoding(serving, encoding, pack):
    body = pack(json.dumps(as_document(finished_spans())).encode())
    headers = {"Content-Type": "application/json; charset=utf-8", "Content-Encoding": encoding}
    with serving() as served:
        answer = served.http.post("/v1/traces", content=body, headers=headers)
    assert (answer.status_code, answer.json()) == (200, {})
    assert stored_steps() == [STEPS]


@pytest.mark.parametrize("seed", range(3))
def test_late_doubled_and_shuffled_spans_give_one_conversation(serving, seed):
    spans = finished_spans() * 2
    random.Random(seed).shuffle(spans)
    # Each server assembles before it stops, so the later spans meet a half-made conversation.
    for batch in (spans[:2], spans[2:6], spans[6:]):
        with serving() as served:
            assert {send(served, [span]).status_code for span in batch} == {200}
    assert stored_steps() == [STEPS]


def test_senders_at_once_lose_nothing(serving):
    spans = [span for number in range(6) for span in finished_spans(f"desk-{number}")]
    with serving() as served, ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda span: send(served, [span]).status_code, spans)) == {200}
    assert stored_steps() == [STEPS] * 6


def test_events_sent_as_logs_join_their_span(serving):
    provider = TracerProvider(shutdown_on_exit=False)
    span = provider.get_tracer("desk").start_span("chat", attributes={"gen_ai.system": "openai"})
    span.set_attribute("gen_ai.operation.name", "chat")
    span.end()
    context = span.get_span_context()

    def value(body):
        if isinstance(body, str):
            return {"string_value": body}
        return {
            "kvlist_value": {"values": [{"key": k, "value": value(v)} for k, v in body.items()]}
        }

    events = {
        "gen_ai.user.message": {"content": "Are you open?"},
        "gen_ai.choice": {"message": {"role": "assistant", "content": "Until six."}},
        "": "An ordinary line of a log.",
    }
    records = [
        {"event_name": name, "body": value(body), "time_unix_nano": span.start_time + 1000 * n}
        | {"trace_id": context.trace_id.to_bytes(16), "span_id": context.span_id.to_bytes(8)}
        for n, (name, body) in enumerate(events.items())
    ]
    with serving() as served:
        for record in reversed(records):
            logs = [{"scope_logs": [{"log_records": [record]}]}]
            body = ExportLogsServiceRequest(resource_logs=logs).SerializeToString()
            answer = served.http.post("/v1/logs", content=body, headers=PROTOBUF)
            assert (answer.status_code, answer.content) == (200, b"")
        send(served, [span])
    assert stored_steps() == [[("user", "Are you open?"), ("agent", "Until six.")]]


def test_content_capture_that_is_off_is_named_once(serving):
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("desk")
    with serving() as served:
        for _ in range(2):
            attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_order"}
            span = tracer.start_span("execute_tool get_order", attributes=attributes)
            span.end()
            send(served, [span])
    [warning] = served.warnings
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in warning


def test_a_bad_span_is_a_partial_success_in_either_encoding(serving):
    spans = finished_spans()
    message, document = encode_spans(spans), as_document(spans)
    message.resource_spans[0].scope_spans[0].spans.add(name="no ids")
    document["resourceSpans"][0]["scopeSpans"][0]["spans"].append({"name": "no ids"})
    with serving() as served:
        binary = served.http.post(
            "/v1/traces", content=message.SerializeToString(), headers=PROTOBUF
        )
        text = served.http.post("/v1/traces", json=document)
    partial = ExportTraceServiceResponse.FromString(binary.content).partial_success
    assert (binary.status_code, text.status_code, partial.rejected_spans) == (200, 200, 1)
    assert text.json()["partialSuccess"] == {
        "rejectedSpans": "1",
        "errorMessage": partial.error_message,
    }
    assert stored_steps() == [STEPS]
    assert len(served.warnings) == 1


def test_bad_requests_get_the_status_and_encoding_of_the_spec(serving):
    gzipped = {"Content-Encoding": "gzip"}
    cases = [
        (PROTOBUF, b"\xff\xff\xff", 400, "not a protobuf"),
        (PROTOBUF | gzipped, gzip.compress(as_protobuf(finished_spans()))[:-9], 400, "cut off"),
        (JSON | gzipped, b"{}", 400, "not gzip"),
        (JSON, b'{"resourceSpans": [', 400, "not valid JSON"),
        (JSON, b"[" * 100_000, 400, "nested deeper"),
        (JSON, b"[]", 400, "resourceSpans"),
        (JSON, b'{"resourceSpans": 3}', 400, "resourceSpans"),
        (JSON, b'{"resourceLogs": []}', 400, "resourceSpans"),
        (JSON | {"Content-Encoding": "br"}, b"{}", 415, "gzip or deflate"),
        ({"Content-Type": "text/plain"}, b"{}", 415, "application/json"),
    ]
    with serving() as served:
        for headers, body, status, said in cases:
            answer = served.http.post("/v1/traces", content=body, headers=headers)
            binary = PROTOBUF.items() <= headers.items()
            text = Status.FromString(answer.content).message if binary else answer.json()["message"]
            assert answer.status_code == status and said in text, text
        assert served.http.post("/v1/traces", content=b"", headers=PROTOBUF).status_code == 200
        assert served.http.post("/v1/traces", json={}).status_code == 200
        assert served.http.get("/v1/traces").status_code == 405
        assert "/v1/traces" in served.http.post("/v1/metrics", json={}).json()["message"]
    assert stored_steps() == []


def test_damaged_bodies_never_give_a_server_error(serving):
    chance, spans = random.Random(0), finished_spans()[:2]
    bodies = [(PROTOBUF, as_protobuf(spans)), (JSON, json.dumps(as_document(spans)).encode())]
    statuses = set()
    with serving() as served:
        for headers, body in bodies * 30:
            damaged = bytearray(body)
            for _ in range(3):
                damaged[chance.randrange(len(body))] = chance.randrange(128)
            answer = served.http.post("/v1/traces", content=bytes(damaged), headers=headers)
            statuses.add(answer.status_code)
    assert statuses == {200, 400}
    assert not [text for text in served.warnings if "not yet conversations" in text]


def test_too_much_is_refused_however_it_comes(serving, monkeypatch):
    with serving() as served:
        with closing(HTTPConnection(served.url.removeprefix("http://"), timeout=60)) as connection:
            declared = {"Content-Length": str(request_bodies.MAX_BYTES + 1)}
            connection.request("POST", "/v1/traces", headers=JSON | declared)  # No body follows.
            assert connection.getresponse().status == 413
        monkeypatch.setattr(request_bodies, "MAX_BYTES", 10_000)
        for size, status in ((10_000, 200), (10_001, 413)):
            body = b"{}".ljust(size)
            for content, more in (
                (iter([body]), {}),
                (gzip.compress(body), {"Content-Encoding": "gzip"}),
            ):
                answer = served.http.post("/v1/traces", content=content, headers=JSON | more)
                assert answer.status_code == status


@pytest.mark.sqlite
def test_a_store_that_cannot_be_written_asks_for_a_retry(serving):
    spans = finished_spans()
    with serving() as served, closing(sqlite3.connect(".mulligan/mulligan.db", 60)) as database:
        found = database.execute("SELECT name FROM pragma_table_list WHERE type = 'table'")
        tables = [name for (name,) in found if not name.startswith("sqlite_")]
        for name in tables:
            database.execute(
                f"CREATE TRIGGER full_{name} BEFORE INSERT ON {name} "
                "BEGIN SELECT RAISE(ABORT, 'disk is full'); END"
            )
        answer = send(served, spans)
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
        assert "disk is full" in Status.FromString(answer.content).message
        for name in tables:
            database.execute(f"DROP TRIGGER full_{name}")
        assert send(served, spans).status_code == 200
    assert stored_steps() == [STEPS]
