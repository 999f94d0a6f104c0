import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.builders import agent, call, user
from tests.ingest.traces.writers import PROMPT, chat_messages, read_back

STEPS = [user("Where is 81?"), call("find_order", "sent", order=81), agent("It was sent.")]


def span(number, **data):
    ids = {"object": "trace.span", "id": f"span_{number}", "trace_id": "trace_1"}
    return ids | {"started_at": f"2026-01-05T10:00:0{number}Z", "span_data": data}


def test_a_response_span_holds_only_an_id():
    spans = [
        span(1, type="response", response_id="resp_1"),
        span(2, type="handoff", from_agent="triage", to_agent="orders"),
        span(3, type="function", name="find_order", input='{"order": 81}', output="sent"),
    ]
    (found,) = read_back({"type": "trace", "group_id": "chat-7", "spans": spans})
    assert (found.id, found.steps, found.gaps) == ("chat-7", [STEPS[1]], ["no_content"])


@pytest.fixture
def chat_server():
    replies = [message for message in chat_messages(STEPS) if message["role"] == "assistant"]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            choice = {"index": 0, "finish_reason": "stop", "message": replies.pop(0)}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"id": "1", "choices": [choice]}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
def test_the_real_sdks_export(chat_server):
    import agents
    from agents.tracing.processor_interface import TracingExporter
    from agents.tracing.processors import BatchTraceProcessor
    from openai import AsyncOpenAI

    exported = []

    class Collector(TracingExporter):
        def export(self, items):
            exported.extend(item.export() for item in items)

    @agents.function_tool
    def find_order(order: int) -> str:
        return "sent"

    processor = BatchTraceProcessor(Collector())
    agents.set_trace_processors([processor])
    agents.set_tracing_disabled(False)  # The switch is global, and other tests turn it off.
    client = AsyncOpenAI(base_url=chat_server, api_key="unused")
    model = agents.OpenAIChatCompletionsModel("small", client)
    shop = agents.Agent("shop", instructions=PROMPT, tools=[find_order], model=model)
    agents.Runner.run_sync(shop, STEPS[0].text, run_config=agents.RunConfig(group_id="chat-7"))
    processor.shutdown()

    (found,) = read_back(*exported)

    assert (found.id, found.steps, found.gaps) == ("chat-7", STEPS, [])
    assert (found.instructions, found.model) == (PROMPT, "small")
