import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from mulligan.core.conversation import AgentStep, CallStep, UserStep
from mulligan.models.errors import BudgetSpent, ContextTooLong, ModelFailure, Refused
from mulligan.models.model import Meter
from mulligan.models.transport import line
from tests.models.server import KEY, MALFORMED, Call, Fault, Message, Raw, Reply, error
from tests.models.support import ORDER, hub, in_event_loop, say, script

PRICES = {"test-model": {"input": 1000, "output": 10_000}}  # $0.20 for a default reply.


@in_event_loop
async def test_a_conversation_keeps_its_calls_results_and_reasoning(server, api):
    calls = [Call("get_order", {"id": "1"}), Call("get_order", {"id": "2"})]
    server.play = script("OK", Reply(calls=calls, reasoning="c2lnbmVk"), "Both shipped.")
    meter = Meter()
    async with hub() as models:
        chat = (await models.open(f"{api}:test-model@low")).chat("Be brief.", [ORDER], meter=meter)
        chat.add_message("Où sont-elles ?")
        for call in (await chat.reply()).calls:
            chat.add_result(call, call.arguments)
        assert (await chat.reply()).text == "Both shipped."
    _probe, _, request = server.requests
    assert (request.api, request.instructions) == (api, "Be brief.")
    assert request.tools["get_order"]["required"] == ["id"]
    assert request.max_tokens
    assert request.messages == [
        Message("user", "Où sont-elles ?"),
        Message("assistant", calls=calls),
        Message("tool", '{"id":"1"}'),
        Message("tool", '{"id":"2"}'),
    ]
    assert "c2lnbmVk" in json.dumps(request.body)
    assert models.usage.calls == 3
    assert (meter.usage.calls, meter.usage.input_tokens, meter.usage.cost) == (2, 200, None)


@in_event_loop
async def test_history_holds_only_what_the_agent_saw(server, api):
    history = [
        UserStep(text="Hi"),
        AgentStep(text="One moment."),
        CallStep(tool="get_order", arguments={"id": "1"}, result="late"),
        CallStep(tool="restart_phone", by="user"),
    ]
    async with hub() as models:
        model = await models.open(f"{api}:test-model")
        await model.chat("", [ORDER], meter=Meter(), history=history).reply()
    assert server.requests[0].messages == [
        Message("user", "Hi"),
        Message("assistant", "One moment.", [Call("get_order", {"id": "1"})]),
        Message("tool", "late"),
    ]


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
@pytest.mark.parametrize("written", ['{"id": ', "[1]"])
@in_event_loop
async def test_unparsable_arguments_are_the_agents_mistake(server, api, written):
    server.play = script(Reply(calls=[Call("get_order", written)]), "Sorry.")
    async with hub() as models:
        chat = (await models.open(f"{api}:test-model")).chat("", [ORDER], meter=Meter())
        chat.add_message("Hi")
        (call,) = (await chat.reply()).calls
        assert call.arguments == written
        chat.add_result(call, {"error": "invalid"})
        assert (await chat.reply()).text == "Sorry."


@in_event_loop
async def test_every_kind_of_provider_fault_is_retried(server, api):
    faults = [Fault("429"), Fault("500"), Fault("cut"), Reply(), error(529, "Overloaded")]
    server.play = script(*faults, *(Raw(body=body) for body in MALFORMED), "Here.")
    async with hub(requests={"attempts": 12}) as models:
        assert (await say(await models.open(f"{api}:test-model"))).text == "Here."
    assert len(server.requests) == 12
    assert models.usage.calls == 2  # The empty reply was billed too.


@in_event_loop
async def test_no_call_is_lost_when_a_fifth_of_requests_fail(server, api):
    server.fault_share, server.play = 0.2, lambda request: request.messages[-1].text
    async with hub(requests={"attempts": 20}) as models:
        model = await models.open(f"{api}:test-model")
        replies = await asyncio.gather(*(say(model, str(n)) for n in range(50)))
    assert [reply.text for reply in replies] == [str(n) for n in range(50)]
    assert server.faults


@pytest.mark.parametrize(
    ("answer", "failure", "words", "requests"),
    [
        (Fault("500"), ModelFailure, "HTTP 500", 3),
        (Reply(), ModelFailure, "empty", 3),
        (Reply("It is", cut=True), ModelFailure, "max_output_tokens", 1),
        (error(400, f"Bad header {KEY}"), ModelFailure, r"Bad header \[key\]", 1),
        (error(400, "This exceeds the available context size"), ContextTooLong, "context", 1),
        (error(400, "max_tokens exceeds the limit of 9 tokens"), Refused, "max_tokens", 1),
        (error(429, "Later", {"Retry-After": "86400"}), ModelFailure, "86400 s", 1),
    ],
)
@in_event_loop
async def test_failures_say_what_happened(server, api, answer, failure, words, requests):
    server.play = script(answer)
    async with hub(requests={"attempts": 3}) as models:
        with pytest.raises(failure, match=words) as caught:
            await say(await models.open(f"{api}:test-model"))
    assert len(server.requests) == requests
    assert caught.value.__context__ is None


@in_event_loop
async def test_a_model_may_have_nothing_to_add_after_a_result(server, api):
    server.play = script(Reply())
    history = [UserStep(text="Hi"), CallStep(tool="get_order", result="sent")]
    async with hub() as models:
        model = await models.open(f"{api}:test-model")
        reply = await model.chat("", [ORDER], meter=Meter(), history=history).reply()
    assert (reply.text, reply.calls, len(server.requests)) == ("", [], 3)


@in_event_loop
async def test_retry_after_is_honoured(server, api, monkeypatch):
    waits, sleep = [], asyncio.sleep
    own = SimpleNamespace(timeout=asyncio.timeout, sleep=lambda s: waits.append(s) or sleep(0))
    monkeypatch.setattr(line, "asyncio", own)
    server.retry_after, server.play = 7, script(Fault("429"), Fault("500"), "Here.")
    async with hub(requests={"backoff": 1}) as models:
        await say(await models.open(f"{api}:test-model"))
    first, second = filter(None, waits)
    assert 7.5 <= first <= 8
    assert 1 <= second <= 2


@in_event_loop
async def test_a_server_that_never_answers_is_given_up_on(server):
    over = threading.Event()
    async with hub(requests={"seconds": 0.2, "attempts": 1}) as models:
        model = await models.open("openai:test-model")
        server.play = lambda request: over.wait() and "Late."
        with pytest.raises(ModelFailure, match=r"requests\.seconds"):
            await say(model)
    over.set()


@in_event_loop
async def test_the_budget_stops_new_calls(server, api):
    async with hub(budget=0.3, prices=PRICES) as models:
        model = await models.open(f"{api}:test-model", cache=True)
        await say(model), await say(model)
        with pytest.raises(BudgetSpent):
            await say(model)
    assert len(server.requests) == 2
    assert models.usage.cost == pytest.approx(0.4)
    assert model.estimate(1000, 100) == pytest.approx(2)


@in_event_loop
async def test_unreported_tokens_are_not_free(server):
    server.play = script(Reply("Hi", input_tokens=0, output_tokens=0))
    async with hub(budget=1, prices=PRICES) as models:
        model = await models.open("openai:test-model")
        await say(model)
        with pytest.raises(BudgetSpent, match="did not report"):
            await say(model)
    assert models.usage.cost is None


@in_event_loop
async def test_a_published_price_is_used(server):
    server.models = ["gpt-4.1", "test-model"]
    async with hub() as models:
        await say(await models.open("openai:gpt-4.1"))
        assert models.usage.cost == pytest.approx((100 * 2 + 10 * 8) / 1e6)
        assert (await models.open("openai:test-model")).estimate(1, 1) is None
