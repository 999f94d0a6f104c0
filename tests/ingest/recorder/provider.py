"""A loopback server in three wire formats. It cancels an order when asked, then says so."""

import gzip
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = ["Order A1001 ", "is cancelled. ", "Désolé."]
ARGUMENTS = ['{"order_id":', ' "A1001"}']
TOOL = "cancel_order"


def chat(calling):
    head = {"id": "chatcmpl-1", "created": 1, "model": "small"}
    call = {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": ""}}
    if calling:
        whole = call | {"function": {"name": TOOL, "arguments": "".join(ARGUMENTS)}}
        message = {"content": None, "tool_calls": [whole]}
        pieces = [call] + [{"function": {"arguments": piece}} for piece in ARGUMENTS]
        deltas = [{"tool_calls": [{"index": 0} | piece]} for piece in pieces]
    else:
        message = {"content": "".join(REPLY)}
        deltas = [{"content": piece} for piece in REPLY]
    end = {"index": 0, "finish_reason": "tool_calls" if calling else "stop"}
    deltas[0]["role"] = message["role"] = "assistant"
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [end | {"delta": {}}]
    return (
        head | {"object": "chat.completion", "choices": [end | {"message": message}]},
        [head | {"object": "chat.completion.chunk", "choices": [choice]} for choice in choices],
    )


def responses(calling):
    at = {"output_index": 0, "item_id": "item_1"}
    if calling:
        empty = {"type": "function_call", "call_id": "call_1", "name": TOOL, "arguments": ""}
        item = empty | {"arguments": "".join(ARGUMENTS)}
        kind = "response.function_call_arguments.delta"
        deltas = [at | {"type": kind, "delta": piece} for piece in ARGUMENTS]
    else:
        part = {"type": "output_text", "text": "", "annotations": []}
        empty = {"type": "message", "role": "assistant", "content": []}
        item = empty | {"content": [part | {"text": "".join(REPLY)}]}
        at["content_index"] = 0
        deltas = [at | {"type": "response.content_part.added", "part": part}] + [
            at | {"type": "response.output_text.delta", "delta": piece, "logprobs": []}
            for piece in REPLY
        ]
    item |= {"id": "item_1", "status": "completed"}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "small"}
    body = head | {"status": "completed", "output": [item]}
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": empty | {"id": "item_1"}},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": body},
    ]
    return body, [event | {"sequence_number": n} for n, event in enumerate(events)]


def messages(calling):
    if calling:
        empty = {"type": "tool_use", "id": "call_1", "name": TOOL, "input": {}}
        block = empty | {"input": json.loads("".join(ARGUMENTS))}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ARGUMENTS]
    else:
        empty = {"type": "text", "text": ""}
        block = empty | {"text": "".join(REPLY)}
        deltas = [{"type": "text_delta", "text": piece} for piece in REPLY]
    usage = {"usage": {"input_tokens": 1, "output_tokens": 1}}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "small"} | usage
    end = {"stop_reason": "tool_use" if calling else "end_turn"}
    return head | end | {"content": [block]}, [
        {"type": "message_start", "message": head | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end} | usage,
        {"type": "message_stop"},
    ]


def framed(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


class Handler(BaseHTTPRequestHandler):
    """The model's name picks a fault: "refuses", "flaky", "breaks" or "stalls"."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model = request.get("model")
        if model == "refuses":
            return self.answer(400, {"error": {"message": "No such model."}})
        if model == "flaky" and self.headers["x-stainless-retry-count"] == "0":
            return self.answer(500, {"error": {"message": "Try again."}})
        form = {"completions": chat, "responses": responses}.get(self.path.split("/")[-1], messages)
        history = json.dumps(request.get("messages") or request.get("input"))
        body, events = form(bool(request.get("tools")) and "call_1" not in history)
        if not request.get("stream"):
            return self.answer(200, body)
        data = b"".join(map(framed, events)) + (b"data: [DONE]\n\n" if form is chat else b"")
        self.begin(200, "text/event-stream", len(data))
        if model in ("breaks", "stalls"):
            first = next(n for n, event in enumerate(events) if REPLY[0] in json.dumps(event))
            data = data[: len(b"".join(map(framed, events[: first + 1]))) + 30]
        self.wfile.write(data)
        if model == "stalls":
            self.rfile.read(1)  # Until the client hangs up.
        return None

    def answer(self, status, body):
        data = gzip.compress(json.dumps(body).encode())
        more = {"content-encoding": "gzip", "retry-after-ms": "1"}
        self.begin(status, "application/json", len(data), more)
        self.wfile.write(data)

    def begin(self, status, media_type, length, more=None):
        self.send_response(status)
        for pair in ({"content-type": media_type, "content-length": length} | (more or {})).items():
            self.send_header(*pair)
        self.end_headers()

    def log_message(self, *_):
        pass


def server():
    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)
