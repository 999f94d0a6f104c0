"""Steps written out in each dialect, envelope and container, for reading back."""

import csv
import gzip
import io
import json
import zipfile

import pyarrow
import pyarrow.parquet
import zstandard

from mulligan.core.conversation.transcript import chat_messages


def _dialect(user, agent, call):
    """`call(id, tool, arguments, result)` gives the two messages of a call."""

    def write(steps):
        messages = []
        for number, step in enumerate(steps):
            if step.kind == "call":
                messages += call(f"c{number}", step.tool, step.arguments, step.result)
            else:
                messages.append((user if step.kind == "user" else agent)(step.text))
        return messages

    return write


def _in(key, user, agent, tool, text, call, result):
    """A dialect whose messages hold a list of parts under `key`."""
    return _dialect(
        lambda words: {"role": user, key: [text(words)]},
        lambda words: {"role": agent, key: [text(words)]},
        lambda id, name, arguments, value: [
            {"role": agent, key: [call(id, name, arguments)]},
            {"role": tool, key: [result(id, name, value)]},
        ],
    )


def _part(kind, **fields):
    return {"kind": kind, "parts": [fields]}


_ROLES = ("user", "assistant")
DIALECTS = {
    "openai-chat": chat_messages,
    "openai-responses": _dialect(
        lambda text: {"role": "user", "content": [{"type": "input_text", "text": text}]},
        lambda text: {"role": "assistant", "content": [{"type": "output_text", "text": text}]},
        lambda id, name, given, value: [
            {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)},
            {"type": "function_call_output", "call_id": id, "output": json.dumps(value)},
        ],
    ),
    "anthropic": _in(
        *("content", *_ROLES, "user"),
        lambda text: {"type": "text", "text": text},
        lambda id, name, given: {"type": "tool_use", "id": id, "name": name, "input": given},
        lambda id, _, value: {
            "type": "tool_result",
            "tool_use_id": id,
            "content": json.dumps(value),
        },
    ),
    "gemini": _in(
        *("parts", "user", "model", "user"),
        lambda text: {"text": text},
        lambda _, name, given: {"functionCall": {"name": name, "args": given}},
        lambda _, name, value: {"functionResponse": {"name": name, "response": value}},
    ),
    "bedrock": _in(
        *("content", *_ROLES, "user"),
        lambda text: {"text": text},
        lambda id, name, given: {"toolUse": {"toolUseId": id, "name": name, "input": given}},
        lambda id, _, value: {"toolResult": {"toolUseId": id, "content": [{"json": value}]}},
    ),
    "vercel": _in(
        *("content", *_ROLES, "tool"),
        lambda text: {"type": "text", "text": text},
        lambda id, name, given: {
            "type": "tool-call",
            "toolCallId": id,
            "toolName": name,
            "input": given,
        },
        lambda id, name, value: {
            "type": "tool-result",
            "toolCallId": id,
            "toolName": name,
            "output": {"type": "json", "value": value},
        },
    ),
    "otel": _in(
        *("parts", *_ROLES, "tool"),
        lambda text: {"type": "text", "content": text},
        lambda id, name, given: {"type": "tool_call", "id": id, "name": name, "arguments": given},
        lambda id, _, value: {"type": "tool_call_response", "id": id, "response": value},
    ),
    "langchain": _dialect(
        lambda text: {"type": "human", "content": text},
        lambda text: {"type": "ai", "data": {"content": text}},
        lambda id, name, given, value: [
            {"type": "ai", "content": "", "tool_calls": [{"id": id, "name": name, "args": given}]},
            {"type": "tool", "tool_call_id": id, "content": json.dumps(value)},
        ],
    ),
    "pydantic-ai": _dialect(
        lambda text: _part("request", part_kind="user-prompt", content=text),
        lambda text: _part("response", part_kind="text", content=text),
        lambda id, name, given, value: [
            _part("response", part_kind="tool-call", tool_name=name, args=given, tool_call_id=id),
            _part(
                "request", part_kind="tool-return", tool_name=name, content=value, tool_call_id=id
            ),
        ],
    ),
}


def _request_log(steps, write):
    """A row for each of the agent's messages, with all that came before it."""
    ends = [number for number, step in enumerate(steps, start=1) if step.kind == "agent"]
    return [
        {"request": {"messages": write(steps[:end])[:-1]}, "response": write(steps[:end])[-1]}
        for end in ends
    ]


def _atif(steps, _):
    def entry(step):
        if step.kind != "call":
            return {"source": step.kind, "message": step.text}
        call = {"tool_call_id": "c", "function_name": step.tool, "arguments": step.arguments}
        seen = {"results": [{"source_call_id": "c", "content": json.dumps(step.result)}]}
        return {"source": "agent", "message": "", "tool_calls": [call], "observation": seen}

    return [{"schema_version": "ATIF-v1.7", "session_id": "s", "steps": [*map(entry, steps)]}]


def _inspect(steps, write):
    sample = {"id": 1, "epoch": 1, "messages": write(steps)}
    return [
        {"version": 2, "eval": {"eval_id": "e", "task": "t", "model": "m"}, "samples": [sample]}
    ]


ENVELOPES = {
    "message list": lambda steps, write: [{"id": "c", "messages": write(steps)}],
    "message rows": lambda steps, write: write(steps),
    "request log": _request_log,
    "atif": _atif,
    "inspect": _inspect,
}


def _lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def _cells(rows):
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return [
        {
            key: v if (v := row.get(key)) is None or isinstance(v, str) else json.dumps(v)
            for key in columns
        }
        for row in rows
    ]


def _csv(rows):
    text, cells = io.StringIO(), _cells(rows)
    writer = csv.DictWriter(text, list(cells[0]), delimiter=";")
    writer.writeheader()
    writer.writerows(cells)
    return text.getvalue().encode("utf-8-sig")


def _parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(_cells(rows)), data := io.BytesIO())
    return data.getvalue()


def _zip(rows):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logs/log.jsonl", _lines(rows))
    return data.getvalue()


CONTAINERS = {
    "lines": _lines,
    "array": lambda rows: json.dumps(rows).encode(),
    "pretty, UTF-16": lambda rows: "\r\n".join(json.dumps(r, indent=2) for r in rows).encode(
        "utf-16"
    ),
    "gzip": lambda rows: gzip.compress(_lines(rows), mtime=0),
    "zstd": lambda rows: zstandard.compress(_lines(rows)),
    "zip": _zip,
    "csv": _csv,
    "parquet": _parquet,
}
