import pytest

from mulligan.models.errors import ModelFailure
from mulligan.models.model import Meter
from tests.models.server import Reply, error
from tests.models.support import Ruling, hub, in_event_loop, script

YES = '{"met": true}'


def must_be_met(ruling):
    if not ruling.met:
        raise ValueError("think again")


@pytest.mark.parametrize("text", [YES, f"```json\n{YES}\n```", f"On {{it}}:\n```\n{YES}\n```"])
@in_event_loop
async def test_the_object_is_found(server, api, text):
    server.play = script(text)
    async with hub() as models:
        model = await models.open(f"{api}:test-model")
        assert await model.structured(Ruling, "Judge.", "It", meter=Meter()) == Ruling(met=True)
    (request,) = server.requests
    assert request.instructions.startswith("Judge.")
    assert '"met"' in request.instructions
    assert api == "anthropic" or "met" in request.schema["properties"]


@in_event_loop
async def test_the_model_is_told_what_was_wrong(server, api):
    server.play, meter = script("{}", '{"met": false}', YES), Meter()
    async with hub() as models:
        model = await models.open(f"{api}:test-model")
        assert (await model.structured(Ruling, "", "It", meter=meter, check=must_be_met)).met
    assert "met: this field is required" in server.requests[1].messages[-1].text
    assert "think again" in server.requests[2].messages[-1].text
    assert meter.usage.calls == 3


@pytest.mark.parametrize(
    "reply", [Reply("Yes."), Reply('{"met": tr', cut=True), Reply(YES + '{"met": false}')]
)
@in_event_loop
async def test_no_answer_is_invented_or_cached(server, tmp_path, reply):
    server.play = script(reply)
    async with hub() as models:
        model = await models.open("openai:test-model", cache=True)
        with pytest.raises(ModelFailure) as caught:
            await model.structured(Ruling, "", "It", meter=Meter())
    assert caught.value.raw == reply.text
    assert not list(tmp_path.rglob("*.json"))


@in_event_loop
async def test_a_server_that_refuses_schemas_is_asked_in_words(server, api):
    server.play = lambda request: error(400, "Unknown field") if request.schema else YES
    async with hub() as models:
        model = await models.open(f"{api}:test-model")
        for prompt in ("One", "Two"):
            assert (await model.structured(Ruling, "", prompt, meter=Meter())).met
    assert sum(bool(request.schema) for request in server.requests) <= 1


@in_event_loop
async def test_the_cache_outlives_the_job_and_tells_requests_apart(server, tmp_path):
    server.play = script(YES)

    async def paid(name="test-model", told="Judge.", prompt="It", salt="", cache=True, **requests):
        async with hub(requests=requests) as models:
            model, meter = await models.open(f"openai:{name}", cache=cache), Meter()
            assert (await model.structured(Ruling, told, prompt, meter=meter, salt=salt)).met
        assert meter.usage.calls + meter.usage.cached == 1
        return bool(meter.usage.calls)

    assert await paid()
    assert not await paid()
    (file,) = tmp_path.rglob("*.json")
    file.write_bytes(b'{"me')
    assert await paid()
    assert not await paid()
    for change in (
        {"name": "test-judge"},
        {"name": "test-model@low"},
        {"told": "Grade."},
        {"prompt": "That"},
        {"salt": "2"},
        {"cache": False},
        {"max_output_tokens": 99},
    ):
        assert await paid(**change), change
