import asyncio
import socket

import httpx2
import pytest
from mcp import Client

import mulligan
from mulligan import MulliganError
from mulligan.evals.agents.url import start_url as started
from mulligan.settings import StandIn
from tests.evals.agents.json_server import serving
from tests.evals.playing import play, saying
from tests.evals.support import task, write_benchmark

ORDER = {"order_id": "A100", "total": 12.5}


def start_url(url, tasks, _):
    return started(url, StandIn())


def test_plain_http_tools_last_as_long_as_the_trial():
    turns, seen = [], []

    def agent(turn):
        turns.append(turn)
        tools = turn["tools_url"]
        assert http.get(tools).json() == turn["tools"]
        seen.append(http.post(f"{tools}/get_order", json={"order_id": "A100"}).json())
        seen.append(http.post(f"{tools}/get_order", content="{oops").json()["error"])
        http.post(f"{tools}/refund", json={"order_id": "A100"})
        return 200, {"text": "Done."}

    with httpx2.Client(trust_env=False) as http, serving(agent) as url:
        trials = play(start_url, url, [task(person={"turns": ["Hi", "yes"]}), task()])
        assert http.get(turns[0]["tools_url"]).status_code == 404
    assert [(trial.status, trial.steps[-1].text) for trial in trials] == [("pass", "Done.")] * 2
    assert seen[:2] == [{"result": ORDER, "error": False}, True]
    for key in ("trial", "tools_url"):
        assert turns[0][key] == turns[1][key] != turns[2][key]
    assert turns[0]["messages"] == [{"role": "user", "content": "Hi"}]
    assert turns[0]["instructions"] == "Be brief."
    assert "12.5" not in str(turns[0]) and "refunds" not in str(turns[0])


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_mcp_client_reaches_the_tools(mode):
    seen = []

    async def use(url):
        async with Client(url, mode=mode) as client:
            seen.append((await client.list_tools()).tools)
            for order_id in ("A100", "Z9"):
                seen.append(await client.call_tool("get_order", {"order_id": order_id}))
            await client.call_tool("refund", {"order_id": "A100"})
        return 200, {"text": "Done."}

    with serving(lambda turn: asyncio.run(use(turn["mcp_url"]))) as url:
        [trial] = play(start_url, url)
    tools, found, missing = seen
    assert trial.status == "pass"
    assert [tool.annotations.read_only_hint for tool in tools] == [True, False]
    assert [tool.input_schema for tool in tools] == [tool.parameters for tool in task().tools]
    assert (found.structured_content, found.is_error, missing.is_error) == (ORDER, False, True)


def test_other_instructions_reach_the_agent():
    def agent(turn):
        httpx2.post(f"{turn['tools_url']}/{turn['tools'][0]['name']}", trust_env=False)
        return 200, {"text": turn["instructions"]}

    with serving(agent) as url:
        [trial] = mulligan.run(write_benchmark(), url, instructions="Be kind.").trials
    assert trial.steps[-1].text == trial.instructions == "Be kind."


def test_only_an_error_that_the_agent_owns_is_a_fail():
    replies = {str(status): (status, "no") for status in (200, 404, 429, 500, 502, 503, 504)}
    replies |= {"cut": None, "own": (500, {"agent_error": "KeyError"})}
    with serving(lambda turn: replies[turn["messages"][0]["content"]]) as url:
        trials = play(start_url, url, saying(*replies), at_once=True)
    assert [(t.status, t.attempts) for t in trials] == [("error", 3)] * 8 + [("fail", 1)]


def test_an_unreachable_agent_stops_the_run():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(MulliganError, match="cannot be reached"):
            play(start_url, f"http://127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(MulliganError, match="not an agent's address"):
        play(start_url, "http://")


def test_a_server_that_always_writes_the_errors_field_is_not_failed_for_it():
    replies = {
        "null": (200, {"text": "Hello.", "agent_error": None}),
        "empty": (200, {"text": "Hello.", "agent_error": ""}),
        "outage": (503, {"text": None, "agent_error": None}),
        "wordless": (500, {"agent_error": ""}),
    }
    with serving(lambda turn: replies[turn["messages"][0]["content"]]) as url:
        trials = play(start_url, url, saying(*replies), at_once=True)
    assert [trial.broke == "agent" for trial in trials] == [False, False, False, True]
    assert [trial.steps[1].text for trial in trials[:2]] == ["Hello.", "Hello."]
    assert trials[2].status == "error"
