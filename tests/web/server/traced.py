"""A synthetic support agent, traced with the real OpenTelemetry SDK."""

import json
import time
from base64 import b64decode

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.stores import open_store

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
ORDER = {"order_id": "W48120"}
TURNS = [
    (
        "Please cancel order W48120. I am pat@example.com.",
        ("get_order", {**ORDER, "status": "pending"}),
        "Order W48120 has not shipped. Shall I cancel it?",
    ),
    ("Yes, please.", ("cancel_order", {**ORDER, "status": "cancelled"}), "It is cancelled."),
]
STEPS = [
    step
    for asked, (tool, result), reply in TURNS
    for step in (("user", asked), (tool, ORDER, result), ("agent", reply))
]


def run_agent(provider, session="desk-1"):
    """Two turns, each a trace of its own."""
    tracer = provider.get_tracer("desk")
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    tools = [{"type": "function", "name": name, "parameters": schema} for _, (name, _), _ in TURNS]
    history = []

    def chat(part):
        answer = {"role": "assistant", "parts": [part]}
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "small-1",
            "gen_ai.tool.definitions": json.dumps(tools),
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([answer]),
        }
        tracer.start_span("chat small-1", attributes=attributes).end()
        history.append(answer)

    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": session}
    for asked, (tool, result), reply in TURNS:
        with tracer.start_as_current_span("invoke_agent desk", attributes=root):
            history.append({"role": "user", "parts": [{"type": "text", "content": asked}]})
            chat({"type": "tool_call", "id": tool, "name": tool, "arguments": ORDER})
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.id": tool,
                "gen_ai.tool.call.arguments": json.dumps(ORDER),
                "gen_ai.tool.call.result": json.dumps(result),
            }
            tracer.start_span(f"execute_tool {tool}", attributes=attributes).end()
            part = {"type": "tool_call_response", "id": tool, "response": result}
            history.append({"role": "tool", "parts": [part]})
            chat({"type": "text", "content": reply})


def finished_spans(session="desk-1"):
    provider, kept = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    run_agent(provider, session)
    return list(kept.get_finished_spans())


def as_protobuf(spans):
    return encode_spans(spans).SerializeToString()


def as_document(spans):
    """OTLP's JSON, which unlike protobuf's has ids in hex."""
    document = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[name] = b64decode(span[name]).hex()
    return document


def stored_steps():
    with open_store() as store:
        return [
            [
                (step.tool, step.arguments, step.result)
                if step.kind == "call"
                else (step.kind, step.text)
                for step in conversation.steps
            ]
            for conversation in store.conversations
        ]


def eventually(expected):
    """Wait for the background to bring the store to `expected`."""
    deadline = time.monotonic() + 60
    while stored_steps() != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert stored_steps() == expected
