import csv
import json
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from mulligan.ingest.logs import read
from mulligan.ingest.traces.conventions import hex_id
from mulligan.ingest.traces.formats import BUILT_IN
from mulligan.ingest.traces.formats.otlp import spans_of
from mulligan.records.record import Rejected
from tests.builders import agent, call, user
from tests.ingest.traces import writers
from tests.ingest.traces.writers import Current, OpenInference, Written, otlp, read_back, spans_for

STEPS = [user("Where is 81?"), call("find_order", {"state": "sent"}, order=81), agent("Sent.")]
LONG = [step for turn in range(40) for step in (user(f"Ask {turn}"), agent(f"Answer {turn}"))]


def through_the_sdk(written, **limits):
    exporter = InMemorySpanExporter()
    provider = TracerProvider(
        resource=Resource({"service.version": "2.0"}),
        span_limits=SpanLimits(**limits),
        shutdown_on_exit=False,
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("shop")
    with tracer.start_as_current_span("POST /chat"):
        for each in written:
            with tracer.start_as_current_span(each.name, start_time=each.nanoseconds) as span:
                for key, value in each.attributes.items():
                    span.set_attribute(key, value)
                for name, fields in each.events:
                    span.add_event(name, fields)
    return exporter.get_finished_spans()


def as_otlp(spans):
    return read_back(MessageToDict(encode_spans(spans)))


def as_console_output(spans):
    Path("console.log").write_text("\n".join(span.to_json() for span in spans))
    return list(read("console.log"))


def only_span(attributes, **fields):
    (span,) = spans_of(otlp([Written(2, "span", attributes, **fields)])[0], "test")
    return span


@pytest.mark.parametrize("export", [as_otlp, as_console_output])
class TestTheRealSdk:
    @pytest.mark.parametrize("convention", [Current(), writers.Events()])
    def test_gives_the_conversation(self, export, convention):
        (found,) = export(through_the_sdk(spans_for(STEPS, convention)))
        assert (found.steps, found.id, found.version) == (STEPS, writers.SESSION, "2.0")

    def test_a_span_over_the_attribute_limit_is_truncated(self, export):
        (found,) = export(through_the_sdk(spans_for(LONG, OpenInference())[-1:]))
        assert found.gaps == ["truncated"]
        assert 0 < len(found.steps) < len(LONG)
        # Some releases of the SDK drop the newest attributes, and some the oldest.
        assert found.steps in (LONG[: len(found.steps)], LONG[-len(found.steps) :])

    def test_the_raw_bodies_make_up_for_dropped_attributes(self, export):
        last = spans_for(LONG, OpenInference())[-1]
        *sent, reply = writers.chat_messages(LONG)
        last.attributes = {
            "input.value": json.dumps({"messages": sent}),
            "output.value": json.dumps({"choices": [{"message": reply}]}),
        } | last.attributes
        (found,) = export(through_the_sdk([last]))
        assert (found.steps, found.instructions, found.gaps) == (LONG, writers.PROMPT, [])

    def test_messages_cut_by_the_length_limit_are_nobodys_words(self, export):
        spans = through_the_sdk(spans_for(LONG, Current())[-1:], max_span_attribute_length=200)
        (found,) = export(spans)
        assert (found.steps, found.gaps) == (LONG[-1:], ["truncated"])


@pytest.mark.parametrize("envelope", writers.ENVELOPES)
def test_an_error_status_is_the_calls_result(envelope):
    spans = spans_for(STEPS, Current())[:3]
    del spans[2].attributes["gen_ai.tool.call.result"]
    spans[2].error = "the warehouse is down"
    (found,) = read_back(*envelope(spans))
    assert found.steps[1] == call("find_order", "the warehouse is down", error=True, order=81)


@pytest.mark.parametrize("envelope", [otlp, writers.jaeger, writers.logfire_rows])
def test_the_services_version_is_the_agents(envelope):
    (found,) = read_back(*envelope(spans_for(STEPS, Current())))
    assert found.version == "1.4"


def test_log_records_that_come_twice_count_once():
    documents = writers.otlp_with_logs(spans_for(STEPS, writers.Events()))
    (found,) = read_back(*documents, *documents[::-1])
    assert (found.steps, found.gaps) == (STEPS, [])


def test_a_gap_in_the_indexes_is_truncation():
    last = spans_for(LONG, OpenInference())[-1]
    last.attributes = dict(list(last.attributes.items())[-11:])
    (found,) = read_back(*writers.sdk_dump([last]))
    assert (found.steps, found.gaps) == (LONG[-5:], ["truncated"])


def test_structured_output_logged_bare_is_the_agents_words():
    span = only_span({"gen_ai.operation.name": "call_llm", "gen_ai.output": '{"refund": true}'})
    assert [(said.role, said.text) for said in span.output] == [("agent", '{"refund": true}')]


def test_a_broken_span_is_rejected_alone():
    (document,) = otlp(spans_for(STEPS, Current()))
    spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    del spans[0]["spanId"]
    spans[2]["attributes"] = [7]
    items = list(spans_of(document, "live"))
    assert [item.where for item in items if isinstance(item, Rejected)] == ["span 1", "span 3"]
    assert items[0].reason == "it has no span id"
    assert [item.kind for item in items[1::2]] == ["model", "model"]


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "chat"},
        {"gcp.vertex.agent.llm_request": "{}", "gcp.vertex.agent.llm_response": "{}"},
        {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"},
        {"openinference.span.kind": "TOOL", "tool.name": "a", "output.value": "__REDACTED__"},
        writers.Adk().tool("refund", "{}", "{}"),
        {
            "gen_ai.input.messages": [
                {"role": "user", "parts": [{"type": "text"}]},
                {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "a"}]},
                {"role": "user", "parts": [{"type": "tool_call_response", "id": "c", "name": "a"}]},
            ]
        },
    ],
)
def test_content_that_was_not_captured_is_a_gap(attributes):
    span = only_span(attributes)
    assert (span.gaps, span.input, span.has_result) == (["no_content"], [], False)


@pytest.mark.parametrize(
    "attributes",
    [
        {"openinference.span.kind": "TOOL", "input.value": "triage", "output.value": "billing"},
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "(merged tools)"},
        {"gen_ai.operation.name": "embeddings", "gen_ai.prompt.0.content": "a query"},
    ],
)
def test_hand_offs_and_embeddings_are_neither_calls_nor_messages(attributes):
    span = only_span(attributes)
    assert (span.kind, span.input, span.gaps) == ("other", [], [])


def test_a_python_calls_wrapper_is_not_its_arguments():
    wrapped = json.dumps({"args": [81], "sanitize_inputs_outputs": False, "kwargs": {"all": True}})
    schema = json.dumps({"order": {"type": "integer"}, "all": {"type": "boolean"}})
    span = only_span(OpenInference().tool("refund", wrapped, "ok") | {"tool.parameters": schema})
    assert span.arguments == {"order": 81, "all": True}


def test_a_tool_message_is_unwrapped():
    message = {"type": "tool", "content": "no", "tool_call_id": "c", "status": "error"}
    span = only_span(OpenInference().tool("refund", "{}", json.dumps(message)))
    assert (span.result, span.error) == ("no", True)


def test_a_previous_response_is_not_a_session():
    span = only_span({"gen_ai.operation.name": "chat", "gen_ai.conversation.id": "resp_1"})
    assert (span.session, span.continues) == (None, True)


@pytest.mark.parametrize("spelled", ["00000000000000FB", "0xfb", "AAAAAAAAAPs=", 251])
def test_an_id_has_one_spelling(spelled):
    assert hex_id(spelled, 8) == "00000000000000fb"


@pytest.mark.parametrize("spell", [repr, json.dumps])
def test_a_phoenix_dataframe_saved_as_csv(spell):
    asked = {"message.role": "user", "message.content": "Where is 81?"}
    function = {"tool_call.function.name": "find_order", "tool_call.function.arguments": "{}"}
    calling = {"message.role": "assistant", "message.tool_calls": [function]}
    schema = {"type": "function", "function": {"name": "find_order", "description": "Finds it."}}
    rows = [
        {
            "span_kind": "LLM",
            "attributes.llm.input_messages": spell([asked]),
            "attributes.llm.output_messages": spell([calling]),
            "attributes.llm.tools": spell([{"tool.json_schema": json.dumps(schema)}]),
            "attributes.gen_ai": spell({"conversation": {"id": "chat-9"}}),
        },
        {
            "span_kind": "TOOL",
            "attributes.tool.name": "find_order",
            "attributes.input.value": "{}",
            "attributes.output.value": "sent",
        },
    ]
    for number, row in enumerate(rows):
        row |= {"context.trace_id": "ab" * 16, "context.span_id": f"a{number}" * 8}
        row["start_time"] = f"2026-01-05 10:00:0{number}.000000+00:00"
    with Path("spans.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0] | rows[1]))
        table.writeheader()
        table.writerows(rows)

    (found,) = read("spans.csv")

    assert found.steps == [user("Where is 81?"), call("find_order", "sent")]
    assert (found.id, found.tools[0].description) == ("chat-9", "Finds it.")


@pytest.mark.parametrize(
    "value",
    [
        None,
        "text",
        [{"role": "user", "content": "Hello", "name": "a", "id": 1}],
        {"id": "1", "timestamp": 1, "session_id": "s", "trace_id": "t", "messages": []},
        {"data": [{"messages": []}], "batches": [1], "spans": [], "columns": ["a"]},
        {"id": "1", "type": ["x"], "object": {}, "operation": [], "context": 3, "span_kind": 1},
    ],
)
def test_other_logs_are_left_to_other_readers(value):
    assert [reader.name for reader in BUILT_IN if reader().accepts(value)] == []
