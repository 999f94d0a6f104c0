import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mulligan.core.conversation import CallStep
from mulligan.core.language import is_error
from mulligan.ingest.dialects import events_of, is_message
from mulligan.ingest.messages.bodies import Body, request_of, response_of
from mulligan.ingest.messages.definitions import definitions_of
from mulligan.ingest.messages.events import (
    Requested,
    Returned,
    Said,
    instructions_of,
    parse_arguments,
    steps_and_strays,
    steps_of,
)
from mulligan.records.record import Unreadable
from tests.builders import agent, call, user

PNG = "iVBORw0KGgoAAAANSUhEUg=="
FOUND = call("find", "ok", q=1)
FAILED = call("find", "gone", error=True, q=1)
UNANSWERED = CallStep(tool="find", arguments={"q": 1}, result_missing=True)
CHAT_CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"q": 1}'}}
TOOL_USE = {"type": "tool_use", "id": "c", "name": "find", "input": {"q": 1}}
FUNCTION_CALL = {"type": "function_call", "call_id": "c", "name": "find", "arguments": '{"q": 1}'}
VERCEL = {"toolCallId": "c", "toolName": "find"}


def message(role, content=None, **fields):
    return {"role": role, "content": content, **fields}


def ai(content=None, **fields):
    return message("assistant", content, **fields)


def parts(role, *blocks):
    return {"role": role, "parts": list(blocks)}


def pydantic(kind, part_kind, **fields):
    return {"kind": kind, "parts": [{"part_kind": part_kind, **fields}]}


def serialised(name, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": fields}


ASKED = ai(tool_calls=[CHAT_CALL])
CASES = {
    "legacy call": (
        [ai(function_call=CHAT_CALL["function"]), message("function", "ok", name="find")],
        [FOUND],
    ),
    "refusal": ([ai(refusal="I can't.")], [agent("I can't.")]),
    "tau2's call by the person": (
        [message("user", "aside", tool_calls=[{"id": "c", "name": "find", "arguments": {"q": 1}}])],
        [UNANSWERED.model_copy(update={"by": "user"})],
    ),
    "Inspect's error": (
        [
            ai("", tool_calls=[{"id": "c", "function": "find", "arguments": {"q": 1}}]),
            message("tool", "", tool_call_id="c", error={"type": "timeout", "message": "gone"}),
        ],
        [FAILED],
    ),
    "a table's cells": (
        [
            ai(tool_calls=json.dumps([CHAT_CALL])),
            message("tool", "ok", tool_call_id="c", tool_calls=None, error="False"),
        ],
        [FOUND],
    ),
    "Responses pair on call_id": (
        [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]},
            FUNCTION_CALL | {"id": "d"},
            FUNCTION_CALL | {"id": "c", "call_id": "d"},
            {"type": "function_call_output", "call_id": "d", "output": "ok"},
        ],
        [UNANSWERED, FOUND],
    ),
    "a hosted tool": (
        [{"type": "mcp_call", "id": "m", "name": "find", "arguments": '{"q":1}', "error": "gone"}],
        [FAILED],
    ),
    "Anthropic's result beside speech": (
        [
            ai([{"type": "thinking", "thinking": "hm"}, TOOL_USE]),
            message(
                "user",
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": "c",
                        "content": [{"type": "text", "text": "gone"}],
                        "is_error": True,
                    },
                    {"type": "text", "text": "Well?"},
                ],
            ),
        ],
        [FAILED, user("Well?")],
    ),
    "Gemini's SDK dump": (
        [
            {"parts": [{"text": "Hi", "function_call": None}]},
            parts(
                "model",
                {"text": "hm", "thought": True},
                {"text": None, "function_call": {"name": "find", "args": {"q": 1}}},
            ),
            parts("user", {"function_response": {"name": "find", "response": {}}}),
        ],
        [user("Hi"), call("find", {}, q=1)],
    ),
    "Bedrock's error and inline thinking": (
        [
            ai(
                [
                    {"reasoningContent": {"reasoningText": {"text": "hm"}}},
                    {"text": "<thinking>hm</thinking>\n"},
                    {"toolUse": {"toolUseId": "c", "name": "find", "input": {"q": 1}}},
                ]
            ),
            message(
                "user",
                [
                    {
                        "toolResult": {
                            "toolUseId": "c",
                            "content": [{"text": "gone"}],
                            "status": "error",
                        }
                    }
                ],
            ),
        ],
        [FAILED],
    ),
    "LangChain says a call three times": (
        [
            serialised(
                "AIMessageChunk",
                content=[TOOL_USE],
                tool_calls=[{"id": "c", "name": "find", "args": {"q": 1}}],
                additional_kwargs={"tool_calls": [CHAT_CALL]},
            ),
            serialised("ToolMessage", content="gone", tool_call_id="c", status="error"),
        ],
        [FAILED],
    ),
    "LangChain's invalid call": (
        [{"type": "ai", "content": "", "invalid_tool_calls": [{"name": "find", "args": '{"q'}]}],
        [CallStep(tool="find", arguments='{"q', result_missing=True)],
    ),
    "a tool's name as the role": ([ASKED, message("find", "ok")], [FOUND]),
    "pydantic-ai's retries": (
        [
            pydantic("response", "tool-call", tool_name="find", args='{"q":1}', tool_call_id="c"),
            pydantic("request", "retry-prompt", tool_name="find", content="gone", tool_call_id="c"),
            pydantic("response", "thinking", content="hm"),
            pydantic("request", "retry-prompt", tool_name=None, content="Answer in JSON."),
        ],
        [FAILED],
    ),
    "Vercel v4": (
        [
            ai([{"type": "tool-call", "args": {"q": 1}} | VERCEL]),
            message("tool", [{"type": "tool-result", "result": "ok"} | VERCEL]),
        ],
        [FOUND],
    ),
    "Vercel v5's error": (
        [
            ai([{"type": "tool-call", "input": {"q": 1}} | VERCEL]),
            message(
                "tool",
                [
                    {"type": "tool-result", "output": {"type": "error-text", "value": "gone"}}
                    | VERCEL
                ],
            ),
        ],
        [FAILED],
    ),
    "Vercel's UI messages": (
        [
            ai(
                "Done",
                toolInvocations=[{"state": "result", "args": {"q": 1}, "result": "ok"} | VERCEL],
            ),
            parts(
                "assistant",
                {"type": "step-start"},
                {
                    "type": "tool-find",
                    "state": "output-error",
                    "input": {"q": 1},
                    "errorText": "gone",
                },
                {"type": "tool-find", "state": "input-available", "input": {"q": 1}},
            ),
        ],
        [FOUND, agent("Done"), FAILED, UNANSWERED],
    ),
    "OpenTelemetry's result with the user's role": (
        [
            parts(
                "assistant", {"type": "tool_call", "id": "c", "name": "find", "arguments": {"q": 1}}
            ),
            parts("user", {"type": "tool_call_response", "id": "c", "result": "ok"}),
        ],
        [FOUND],
    ),
    "parts as JSON in a string": ([ai(json.dumps([TOOL_USE]))], [UNANSWERED]),
    "JSON that a person pasted": ([message("user", '[{"sku": 1}]')], [user('[{"sku": 1}]')]),
    "Harmony": (
        [
            ai("hm", channel="analysis"),
            ai('{"q": 1}', recipient="functions.find"),
            message("functions.find", "ok", recipient="assistant"),
            ai("Done", recipient="ana.lopez"),
        ],
        [call("functions.find", "ok", q=1), agent("Done")],
    ),
    "any-agent": ([{"tool.name": "find", "tool.args": '{"q": 1}'}], [UNANSWERED]),
    "smolagents' tool-calling agent": (
        [
            message("user", "New task:\nLook"),
            message("user", "Now proceed and carry out this plan."),
            message("tool-call", "Calling tools:\n" + repr([CHAT_CALL])),
            message("tool-response", "Observation:\nok\nNew task:\nAgain"),
        ],
        [user("Look"), FOUND, user("Again")],
    ),
    "smolagents' code agent": (
        [
            message("user", "New task:\nLook"),
            ai("x = 1\nCalling tools:\n[{'function': {'name': 'python_interpreter'}}]"),
            message("user", "Observation:\nExecution logs:\n"),
        ],
        [user("Look"), agent("x = 1")],
    ),
    "a person's own observation": (
        [message("user", "Observation:\nit leaks")],
        [user("Observation:\nit leaks")],
    ),
    "other names and letter case": (
        [
            {"Role": " CUSTOMER ", "Content": "Hi"},
            {"from": "gpt", "value": "Yes?"},
            message("Human", 7),
        ],
        [user("Hi"), agent("Yes?"), user("7")],
    ),
}


@pytest.mark.parametrize(("messages", "steps"), CASES.values(), ids=CASES)
def test_a_dialects_trap(messages, steps):
    assert steps_of(events_of(messages)) == steps


@pytest.mark.parametrize(
    ("block", "label"),
    [
        ({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}, "[image]"),
        ({"type": "input_audio", "input_audio": {"data": PNG, "format": "wav"}}, "[audio]"),
        ({"type": "input_file", "file_data": PNG}, "[file]"),
        ({"type": "image", "source": {"type": "base64", "data": PNG}}, "[image]"),
        ({"type": "file", "mediaType": "image/png", "data": PNG}, "[image]"),
        ({"inlineData": {"mimeType": "audio/ogg", "data": PNG}}, "[audio]"),
        ({"document": {"format": "pdf", "source": {"bytes": PNG}}}, "[file]"),
        ({"type": "blob", "modality": "image", "content": PNG}, "[image]"),
    ],
)
def test_media_becomes_a_label(block, label):
    content = [{"type": "text", "text": "See"}, block]
    assert steps_of(events_of([message("user", content)])) == [user(f"See\n{label}")]


IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("content", "result"),
    [
        ([{"type": "text", "text": '{"n": 1}'}], {"n": 1}),
        (json.dumps([{"type": "text", "text": "Shot"}, IMAGE]), "Shot\n[image]"),
        ({"content": [IMAGE], "isError": False}, {"content": ["[image]"], "isError": False}),
        (json.dumps({"photo": f"data:image/png;base64,{PNG}"}), {"photo": "[image]"}),
        ([{"type": "file", "name": "a.txt"}], [{"type": "file", "name": "a.txt"}]),
        ([{"type": "text", "text": "Hi", "to": 5}], [{"type": "text", "text": "Hi", "to": 5}]),
        ([{"type": "reasoning", "n": 1}], [{"type": "reasoning", "n": 1}]),
        ([{"type": "tool_call", "n": 1}], [{"type": "tool_call", "n": 1}]),
        ([], []),
    ],
)
def test_a_result_loses_its_media_and_keeps_its_data(content, result):
    [step] = steps_of(events_of([ASKED, message("tool", content, tool_call_id="c")]))
    assert (step.result, step.result_missing) == (result, False)


def test_the_prompt_is_what_comes_first():
    events = events_of(
        [message("Developer", "Be kind."), message("user", "Hi"), message("system", "x")]
    )
    assert instructions_of(events) == "Be kind."
    request = pydantic("request", "user-prompt", content="Hi") | {"instructions": "Be brief."}
    assert instructions_of(events_of([request, request])) == "Be brief."


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (message("narrator", "Once"), 'message 2: the role "narrator"'),
        (ai(tool_calls=[{"function": {}}]), "message 2: a tool call has no name"),
        (7, "message 2: it is not an object"),
    ],
)
def test_a_message_that_cannot_be_read_is_named(bad, reason):
    with pytest.raises(Unreadable, match=reason):
        events_of([message("user", "Hi"), bad])


def test_data_with_a_role_is_no_message():
    assert not is_message({"name": "Ana", "role": "Songwriter"})
    assert not is_message({"type": "phone_call", "minutes": 3})


def asked(tool, id=None):
    return Requested(tool, {}, id)


@pytest.mark.parametrize(
    ("events", "results", "strays"),
    [
        (
            [asked("a", "fc_1"), asked("b", "fc_2"), Returned(1, "call_1"), Returned(2, "call_2")],
            [1, 2],
            0,
        ),
        ([asked("a", "fc_1"), asked("b", "fc_2"), Returned(2, "call_2", "b")], [None, 2], 0),
        ([asked("a"), Said("agent", "and"), asked("b"), Returned(1), Returned(2)], [1, 2], 0),
        ([asked("a", "0"), asked("b", "0"), Returned(1, "0"), Returned(2, "0")], [1, 2], 0),
        ([asked("a", "0"), Said("user", "Stop"), asked("b", "0"), Returned(2, "0")], [None, 2], 0),
        ([asked("a", "1"), Said("user", "Hm"), asked("b", "2"), Returned(1, "1")], [1, None], 0),
        ([asked("a"), Said("user", "Stop"), asked("b"), Returned(2)], [None, 2], 0),
        ([asked("a", "1"), Returned(9, "x"), Returned(1, "1")], [1], 1),
        ([asked("a", "1"), asked("b", "2"), Returned(1, "1"), Returned(1, "1")], [1, None], 1),
    ],
)
def test_results_pair_by_id_then_name_then_order(events, results, strays):
    steps, left = steps_and_strays(events)
    assert [step.result for step in steps if step.kind == "call"] == results
    assert len(left) == strays


def test_errors_are_told_by_their_text():
    errors = ["Error: no", "SQL Error: near x", "sqlite3.OperationalError: x", "HTTP Error 404: x"]
    assert all(map(is_error, errors))
    assert not any(map(is_error, ["No error: all fine", "Errors found: 0", "Error-free run"]))


def test_arguments_that_do_not_parse_are_kept_as_written():
    assert parse_arguments("{'q': None, 'p': '\\d'}") == {"q": None, "p": "\\d"}
    for raw in ('{"q": 1', "{'q': __import__('os')}", "{'a', 'b'}"):
        assert parse_arguments(raw) == raw


def test_tools_may_be_keyed_by_name():
    schema = {"type": "object", "properties": {"q": {"type": "integer"}}}
    [tool] = definitions_of({"find": {"inputSchema": {"jsonSchema": schema}}})
    assert (tool.name, tool.parameters) == ("find", schema)


HI = message("user", "Hi")
TOOL = {"name": "find", "parameters": {"type": "object"}}


@pytest.mark.parametrize(
    "value",
    [
        "Hi",
        '"Hi"',
        HI,
        [[HI]],
        [["human", "Hi"]],
        json.dumps(json.dumps({"messages": json.dumps([HI])})),
        {"custom_id": "1", "body": {"input": "Hi"}},
        {"messages": [[serialised("HumanMessage", content="Hi")]]},
        [HI, message("tool", {"type": "function", "function": TOOL})],
    ],
)
def test_a_request_in_any_wrapping(value):
    assert request_of(value).events == [Said("user", "Hi")]


@pytest.mark.parametrize(
    "value",
    [
        {"prompt": "Hi", "system": "Be kind.", "model": {"modelId": "m"}, "tools": [TOOL]},
        {"input": "Hi", "instructions": "Be kind.", "model": "m", "tools": [TOOL]},
        {
            "messages": [HI],
            "system": [{"text": "Be kind."}, {"cachePoint": {"type": "default"}}],
            "modelId": "m",
            "toolConfig": {"tools": [{"toolSpec": TOOL}]},
        },
        {
            "model": "m",
            "contents": "Hi",
            "config": {
                "system_instruction": {"parts": [{"text": "Be kind."}]},
                "tools": [{"function_declarations": [TOOL]}],
            },
        },
    ],
)
def test_a_request_gives_its_prompt_tools_and_model(value):
    body = request_of(value)
    assert (body.events, body.instructions, body.model) == ([Said("user", "Hi")], "Be kind.", "m")
    assert [tool.name for tool in body.tools] == ["find"]


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


def block_delta(index, **fields):
    return {"type": "content_block_delta", "index": index, "delta": fields}


REPLY = ai("On it", tool_calls=[CHAT_CALL])
GEMINI_PARTS = [{"text": "On it"}, {"functionCall": {"name": "find", "args": {"q": 1}}}]
CHAT_STREAM = [
    delta(role="assistant", content="On "),
    delta(content="it", tool_calls=[{"index": 0, "id": "c", "function": {"name": "find"}}]),
    delta(tool_calls=[{"index": 0, "function": {"arguments": '{"q"'}}]),
    delta(tool_calls=[{"index": 0, "function": {"arguments": ": 1}"}}]),
    {"choices": [], "usage": {}},
]
RESPONSES = {
    "batch": {"response": {"body": {"choices": [{"message": REPLY}, {"message": ai("Other")}]}}},
    "Responses": {"text": {"format": {}}, "output": [ai("On it"), FUNCTION_CALL]},
    "Bedrock": {"output": {"message": REPLY}},
    "Gemini": {"candidates": [{"content": {"parts": GEMINI_PARTS}}]},
    "ADK": {"content": {"role": "model", "parts": GEMINI_PARTS}},
    "LangChain": {"generations": [[{"text": "On it", "message": REPLY}]]},
    "Vercel": {"text": "On it", "toolCalls": json.dumps([VERCEL | {"args": '{"q": 1}'}])},
    "parts": [{"type": "text", "text": "On it"}, TOOL_USE],
    "Chat stream": CHAT_STREAM,
    "server-sent events": "".join(f"data: {json.dumps(c)}\n\n" for c in CHAT_STREAM)
    + "data: [DONE]",
    "Responses stream, cut off": [
        {"type": "response.created", "response": {"id": "r", "output": []}},
        {"type": "response.output_text.delta", "output_index": 0, "delta": "On it"},
        {"type": "response.output_item.done", "output_index": 1, "item": FUNCTION_CALL},
    ],
    "Anthropic stream": [
        {"type": "message_start", "message": ai([])},
        {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "text", "text": "On"},
        },
        block_delta(0, text=" it"),
        {"type": "content_block_start", "index": 1, "content_block": TOOL_USE | {"input": {}}},
        block_delta(1, partial_json='{"q"'),
        block_delta(1, partial_json=": 1}"),
    ],
}


@pytest.mark.parametrize("value", RESPONSES.values(), ids=RESPONSES)
def test_a_response_in_any_wrapping(value):
    assert steps_of(response_of(value).events) == [agent("On it"), UNANSWERED]


def test_a_response_gives_its_id_time_and_model():
    body = response_of({"id": "r", "created_at": 1767225600, "model": "m", "output": [ai("Hi")]})
    assert (body.id, body.time, body.model) == ("r", datetime(2026, 1, 1, tzinfo=UTC), "m")
    assert request_of({"input": "Hi", "previous_response_id": "r"}).previous == "r"


@pytest.mark.parametrize("value", [None, 3, "", {}, [], {"sku": 1}, '{"messages": [{"ro'])
def test_what_is_no_body_gives_an_empty_one(value):
    assert request_of(value) == response_of(value) == Body()


KEYS = "role content type parts messages choices delta message tool_calls function name output text"
WORDS = "user assistant tool tool_use message_start candidates tools kwargs id steps"
names = st.sampled_from(f"{KEYS} {WORDS}".split())
values = st.recursive(
    names | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=4),
)


@given(values)
def test_any_value_gives_a_body_whose_events_make_steps(value):
    for body in (request_of(value), response_of(value)):
        assert len(steps_of(body.events)) <= len(body.events)
