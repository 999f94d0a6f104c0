"""Writes a conversation as OpenTelemetry spans, in each convention and each envelope."""

import base64
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from mulligan.ingest.logs import read

TRACE = 0x0AF7651916CD43DD8448EB211C80319C
START = 1_760_000_000
PROMPT = "You work at a bicycle shop."
SESSION = "chat-7"


def read_back(*records, name="log.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return list(read(name))


@dataclass
class Written:
    number: int
    name: str
    attributes: dict
    events: list = field(default_factory=list)
    parent: int | None = 1
    error: str | None = None

    @property
    def nanoseconds(self):
        return (START + self.number) * 10**9

    @property
    def time(self):
        return datetime.fromtimestamp(START + self.number, UTC).isoformat()


def chat_messages(steps):
    messages = [{"role": "system", "content": PROMPT}]
    for number, step in enumerate(steps):
        if step.kind == "call":
            function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
            call = {"id": f"c{number}", "type": "function", "function": function}
            result = step.result if isinstance(step.result, str) else json.dumps(step.result)
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        else:
            role = "user" if step.kind == "user" else "assistant"
            messages.append({"role": role, "content": step.text})
    return messages


def spans_for(steps, convention):
    """A root, a span for each model call with its whole history, and one for each tool call."""
    spans = [Written(1, "POST /chat", {"session.id": SESSION}, parent=None)]
    messages = chat_messages(steps)
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            spans.append(Written(len(spans) + 1, "chat", *convention.model(messages[:at], message)))
        elif message["role"] == "tool":
            function = _calls(messages[at - 1])[0][1]
            attributes = convention.tool(**function, result=message["content"])
            spans.append(Written(len(spans) + 1, "tool", attributes))
    return spans


def _calls(message):
    return [(call["id"], call["function"]) for call in message.get("tool_calls", [])]


class Current:
    def model(self, sent, reply):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.system_instructions": json.dumps([{"type": "text", "content": PROMPT}]),
            "gen_ai.input.messages": json.dumps([self.message(each) for each in sent[1:]]),
            "gen_ai.output.messages": json.dumps([self.message(reply)]),
        }, []

    def message(self, message):
        if call_id := message.get("tool_call_id"):
            parts = [{"type": "tool_call_response", "id": call_id, "response": message["content"]}]
        else:
            parts = [
                {"type": "tool_call", "id": id, **function} for id, function in _calls(message)
            ]
        text = [{"type": "text", "content": message.get("content")}]
        return {"role": message["role"], "parts": parts or text}

    def tool(self, name, arguments, result):
        return {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": arguments,
            "gen_ai.tool.call.result": result,
        }


class Events(Current):
    def model(self, sent, reply):
        events = [(f"gen_ai.{each['role']}.message", self.fields(each)) for each in sent]
        events.append(("gen_ai.choice", {"index": 0, "message": json.dumps(reply)}))
        return {"gen_ai.operation.name": "chat"}, events

    def fields(self, message):
        if "tool_calls" in message:
            return {"tool_calls": json.dumps(message["tool_calls"])}
        call_id = {"id": message["tool_call_id"]} if "tool_call_id" in message else {}
        return {"content": message["content"], **call_id}


class OpenLLMetry:
    sides = ("gen_ai.prompt.{}.", "gen_ai.completion.{}.")
    call_keys = ("tool_calls.0.id", "tool_calls.0.name", "tool_calls.0.arguments")
    kind = {"llm.request.type": "chat"}

    def model(self, sent, reply):
        attributes = dict(self.kind)
        for side, messages in zip(self.sides, (sent, [reply]), strict=True):
            for index, message in enumerate(messages):
                fields = {key: value for key, value in message.items() if key != "tool_calls"}
                for id, function in _calls(message):
                    fields |= zip(self.call_keys, (id, *function.values()), strict=True)
                attributes |= {side.format(index) + key: value for key, value in fields.items()}
        return attributes, []

    def tool(self, name, arguments, result):
        return {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": name,
            "traceloop.entity.input": json.dumps({"args": [], "kwargs": json.loads(arguments)}),
            "traceloop.entity.output": result,
        }


class OpenInference(OpenLLMetry):
    sides = ("llm.input_messages.{}.message.", "llm.output_messages.{}.message.")
    call_keys = tuple(
        f"tool_calls.0.tool_call.{key}" for key in ("id", "function.name", "function.arguments")
    )
    kind = {"openinference.span.kind": "LLM"}

    def tool(self, name, arguments, result):
        return {
            "openinference.span.kind": "TOOL",
            "tool.name": name,
            "input.value": arguments,
            "output.value": result,
        }


class Adk:
    def model(self, sent, reply):
        contents = [self.content(sent[at - 1], sent[at]) for at in range(1, len(sent))]
        request = {"config": {"system_instruction": PROMPT}, "contents": contents}
        return {
            "gcp.vertex.agent.llm_request": json.dumps(request),
            "gcp.vertex.agent.llm_response": json.dumps({"content": self.content({}, reply)}),
        }, []

    def content(self, before, message):
        part = {"text": message.get("content")}
        for _, function in _calls(message):
            arguments = json.loads(function["arguments"])
            part = {"function_call": {"name": function["name"], "args": arguments}}
        for _, function in _calls(before):
            part = {"function_response": {"name": function["name"], "response": message["content"]}}
        return {"role": "model" if message["role"] == "assistant" else "user", "parts": [part]}

    def tool(self, name, arguments, result):
        return {
            "gen_ai.tool.name": name,
            "gcp.vertex.agent.llm_request": "{}",
            "gcp.vertex.agent.tool_call_args": arguments,
            "gcp.vertex.agent.tool_response": result,
        }


class Vercel:
    def model(self, sent, reply):
        return {
            "ai.operationId": "ai.streamText.doStream",
            "ai.prompt.messages": json.dumps([self.message(each) for each in sent]),
            "ai.response.text": reply.get("content", ""),
            "ai.response.toolCalls": json.dumps(self.calls(reply)),
        }, []

    def calls(self, message):
        return [
            {"toolCallId": id, "toolName": function["name"], "input": function["arguments"]}
            for id, function in _calls(message)
        ]

    def message(self, message):
        parts = [{"type": "tool-call", **call} for call in self.calls(message)]
        if call_id := message.get("tool_call_id"):
            output = {"type": "text", "value": message["content"]}
            parts = [{"type": "tool-result", "toolCallId": call_id, "output": output}]
        return {"role": message["role"], "content": parts or message["content"]}

    def tool(self, name, arguments, result):
        return {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.name": name,
            "ai.toolCall.args": arguments,
            "ai.toolCall.result": result,
        }


CONVENTIONS = [Current(), Events(), OpenLLMetry(), OpenInference(), Adk(), Vercel()]


def _hex(number, size=8):
    return number and f"{number:0{2 * size}x}"


def _base64(number, size=8):
    return number and base64.b64encode(number.to_bytes(size)).decode()


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def otlp_span(span, spell=_hex):
    return {
        "traceId": spell(TRACE, 16),
        "spanId": spell(span.number),
        "parentSpanId": spell(span.parent) or "",
        "name": span.name,
        "startTimeUnixNano": str(span.nanoseconds),
        "attributes": pairs(span.attributes),
        "events": [{"name": name, "attributes": pairs(fields)} for name, fields in span.events],
        "status": {"code": 2, "message": span.error} if span.error else {},
    }


def otlp(spans):
    scope = {"spans": [otlp_span(span) for span in spans]}
    resource = {"attributes": pairs({"service.version": "1.4"})}
    return [{"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}]


def tempo(spans):
    scopes = [{"spans": [otlp_span(span, _base64)]} for span in spans]
    return [{"batches": [{"instrumentationLibrarySpans": scopes}]}]


def otlp_with_logs(spans):
    """Each span and its log records in requests of their own, on a clock that stands still."""
    documents = []
    for span in spans:
        entry = otlp_span(span) | {"events": []}
        ids = {key: entry[key] for key in ("traceId", "spanId")}
        records = [
            {**ids, "timeUnixNano": span.nanoseconds, "eventName": name, "body": typed(fields)}
            for name, fields in span.events
        ]
        documents.append({"resource_logs": [{"scope_logs": [{"log_records": records}]}]})
        documents.append({"resource_spans": [{"scope_spans": [{"spans": [entry]}]}]})
    return documents


def _events(span):
    return [{"name": name, "attributes": fields} for name, fields in span.events]


def sdk_dump(spans):
    rows = [
        {
            "name": span.name,
            "context": {"trace_id": TRACE, "span_id": span.number},
            "parent": span.parent and {"trace_id": TRACE, "span_id": span.parent},
            "start_time": span.nanoseconds,
            "attributes": span.attributes,
            "events": _events(span),
            "status": {"status_code": "error" if span.error else "ok", "description": span.error},
        }
        for span in spans
    ]
    return [{"spans": rows}]


def jaeger(spans):
    def tags(attributes):
        return [{"key": key, "type": "string", "value": value} for key, value in attributes.items()]

    rows = [
        {
            "traceID": f"{TRACE:x}",
            "spanID": f"{span.number:x}",
            "operationName": span.name,
            "references": [{"refType": "CHILD_OF", "spanID": "1"}] if span.parent else [],
            "startTime": span.nanoseconds // 1000,
            "tags": tags(
                span.attributes | {"error": bool(span.error), "otel.status_description": span.error}
            ),
            "logs": [{"fields": tags({"event": name} | fields)} for name, fields in span.events],
            "processID": "p1",
        }
        for span in spans
    ]
    processes = {"p1": {"tags": tags({"service.version": "1.4"})}}
    return [{"data": [{"traceID": f"{TRACE:x}", "spans": rows, "processes": processes}]}]


def logfire_rows(spans):
    return [
        {
            "trace_id": _hex(TRACE, 16),
            "span_id": _hex(span.number),
            "parent_span_id": _hex(span.parent),
            "span_name": span.name,
            "start_timestamp": span.time,
            "attributes": span.attributes
            | {"events": [{"event.name": name, **fields} for name, fields in span.events]},
            "is_exception": bool(span.error),
            "exception_message": span.error,
            "service_version": "1.4",
        }
        for span in spans
    ]


def logfire_columns(spans):
    rows = logfire_rows(spans)
    return [{"columns": [{"name": key, "values": [row[key] for row in rows]} for key in rows[0]]}]


def phoenix_api(spans):
    rows = [
        {
            "name": span.name,
            "context": {"trace_id": _hex(TRACE, 16), "span_id": _hex(span.number)},
            "parent_id": _hex(span.parent),
            "span_kind": span.attributes.get("openinference.span.kind", "UNKNOWN"),
            "start_time": span.time,
            "status_code": "ERROR" if span.error else "OK",
            "status_message": span.error,
            "attributes": {
                key: value for key, value in span.attributes.items() if "openinference" not in key
            },
            "events": _events(span),
        }
        for span in spans
    ]
    return [{"data": rows, "next_cursor": None}]


ENVELOPES = [otlp, tempo, otlp_with_logs, sdk_dump, jaeger, logfire_rows, logfire_columns]
ENVELOPES += [phoenix_api]
