"""One small agent, written for each client, and ways to look at what was recorded."""

import json
from pathlib import Path

import mulligan
from mulligan.ingest.recorder.writer import writer
from tests.ingest.recorder.provider import TOOL

KEY = "sk-synthetic-key-0123456789"
RULES = "You run the order desk."
ASK = {"role": "user", "content": "Please cancel order A1001."}
SCHEMA = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}},
    "required": ["order_id"],
    "additionalProperties": False,
}
FUNCTION = {"name": TOOL, "description": "Cancels an order.", "parameters": SCHEMA, "strict": True}
FOLDER = Path(".mulligan/recordings")


@mulligan.tool(kind="write")
def cancel_order(order_id: str) -> dict:
    """Cancels an order."""
    return {"order_id": order_id, "status": "cancelled"}


def client(api, url, asynchronous=False):
    import anthropic
    import openai

    if api == "messages":
        made = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
    else:
        made = openai.AsyncOpenAI if asynchronous else openai.OpenAI
    return made(base_url=url, api_key=KEY)


def resource(api, client):
    return client.chat.completions if api == "chat" else getattr(client, api)


def request(api, *more, tools=True, model="small"):
    """The arguments of a call. Nothing in them comes from the recorder."""
    if api == "chat":
        body = {"messages": [{"role": "system", "content": RULES}, ASK, *more]}
        tool = {"type": "function", "function": FUNCTION}
    elif api == "responses":
        body = {"instructions": RULES, "input": [ASK, *more]}
        tool = {"type": "function"} | FUNCTION
    else:
        body = {"system": RULES, "messages": [ASK, *more], "max_tokens": 100}
        tool = {"name": TOOL, "description": FUNCTION["description"], "input_schema": SCHEMA}
    return body | {"model": model} | ({"tools": [tool]} if tools else {})


def call_and_result(api, result):
    arguments, text = json.dumps({"order_id": "A1001"}), json.dumps(result)
    if api == "chat":
        function = {"name": TOOL, "arguments": arguments}
        call = {"id": "call_1", "type": "function", "function": function}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": text},
        ]
    if api == "responses":
        return [
            {"type": "function_call", "call_id": "call_1", "name": TOOL, "arguments": arguments},
            {"type": "function_call_output", "call_id": "call_1", "output": text},
        ]
    use = {"type": "tool_use", "id": "call_1", "name": TOOL, "input": json.loads(arguments)}
    answer = {"type": "tool_result", "tool_use_id": "call_1", "content": text}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]


def written(folder=FOLDER):
    assert writer().flush()
    return "".join(path.read_text("utf-8") for path in sorted(folder.glob("*.jsonl")))


def lines(folder=FOLDER):
    return [json.loads(line) for line in written(folder).split("\n") if line]


def conversations():
    assert writer().flush()
    return {conversation.id: conversation for conversation in mulligan.read(FOLDER)}


def outline(conversation):
    return [step.summary() if step.kind == "call" else step.text for step in conversation.steps]
