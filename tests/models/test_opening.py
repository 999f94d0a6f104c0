import subprocess
import sys

import pytest

from mulligan.core.errors import MulliganError
from mulligan.models.hub import is_model
from mulligan.models.names import resolve
from mulligan.settings import Settings, load_settings
from tests.models.server import ModelServer, error
from tests.models.support import hub, in_event_loop, say


async def refusal(reference, **options):
    async with hub(**options) as models:
        with pytest.raises(MulliganError) as caught:
            await models.open(reference)
    return str(caught.value)


@pytest.mark.parametrize(
    ("reference", "parts"),
    [
        ("openai:ft:base:acme/x@high", ("openai-chat", "ft:base:acme/x", "high")),
        ("openai-responses:@cf/meta/llama", ("openai-responses", "@cf/meta/llama", None)),
        ("anthropic:claude@20250101", ("anthropic", "claude@20250101", None)),
        ("google:flash@none", ("gemini", "flash", "none")),
    ],
)
def test_references(server, reference, parts):
    target = resolve(reference, Settings())
    assert (target.api, target.model, target.effort) == parts


def test_openai_itself_gets_responses_and_needs_a_key(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    assert resolve("openai:x", Settings()).api == "openai-responses"
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(MulliganError, match="Set OPENAI_API_KEY"):
        resolve("openai:x", Settings())


def test_what_names_a_model():
    settings = Settings(endpoints={"lab": {"base_url": "http://localhost/v1"}})
    names = ["lab:x", "gemini:x", "shop.agent:run", "recorded:f#1", "http://localhost", "openai"]
    assert [name for name in names if is_model(name, settings)] == ["lab:x", "gemini:x"]


@in_event_loop
async def test_a_listed_model_opens_for_nothing(server, api):
    async with hub() as models:
        assert (await models.open(f"{api}:test-model")).name == f"{api}:test-model"
    assert server.requests == []


@pytest.mark.parametrize("listing", [True, False])
@in_event_loop
async def test_a_server_that_answers_to_any_name_opens_despite_faults(server, api, listing):
    server.listing, server.fault_share = listing, 0.5
    for name in ("one", "two", "three"):
        async with hub() as models:
            await models.open(f"{api}:{name}")
    assert server.faults
    assert {request.max_tokens for request in server.requests} == {16}


@in_event_loop
async def test_a_wrong_name_gets_the_nearest(server, api):
    server.any_name = False
    assert 'Did you mean "test-model"?' in await refusal(f"{api}:test-modle")


@in_event_loop
async def test_a_rejected_key_is_named_but_not_shown(server, api):
    given, server.key = server.key, "another"
    said = await refusal(f"{api}:test-model")
    assert "_API_KEY" in said
    assert given not in said


@in_event_loop
async def test_an_unreachable_server(monkeypatch, api):
    with ModelServer() as gone:
        for name, value in gone.environment.items():
            monkeypatch.setenv(name, value)
    assert f"cannot connect to {gone.url}" in await refusal(f"{api}:test-model")


@in_event_loop
async def test_efforts(server):
    assert 'Did you mean "high"?' in await refusal("openai:test-model@hihg")
    async with hub() as models:
        await say(await models.open("openai:test-model@low"))
    assert server.requests[-1].body["reasoning_effort"] == "low"
    server.play = lambda request: error(400, "Unsupported value")
    assert "@low" in await refusal("openai:test-model@low")


@in_event_loop
async def test_a_budget_needs_a_price(server):
    assert '[prices."test-model"]' in await refusal("openai:test-model", budget=1)


@in_event_loop
async def test_an_endpoint_gets_its_own_key_and_never_the_vendors(server, api, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "lab-secret")
    with ModelServer(key=None) as lab:
        place = {"base_url": lab.url + "/v1" * api.startswith("openai"), "api": api}
        async with hub(endpoints={"a": place, "b": place | {"api_key_env": "LAB_KEY"}}) as models:
            await say(await models.open("a:test-model"))
            await say(await models.open("b:test-model"))
    assert [(r.api, r.key) for r in lab.requests] == [(api, "none"), (api, "lab-secret")]


def test_the_environment_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "mulligan.toml"
    file.write_text('[models]\njudge = "openai:a"\nperson = "openai:b"')
    monkeypatch.setenv("MULLIGAN_JUDGE", "gemini:c")
    roles = load_settings(file).models
    assert (roles.judge, roles.person, roles.drafter) == ("gemini:c", "openai:b", None)
    file.write_text('[endpoints.recorded]\nbase_url = "http://localhost"')
    with pytest.raises(MulliganError, match="reserved"):
        load_settings(file)


def test_importing_loads_no_provider():
    code = "import sys, mulligan.models.hub; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic_ai", "genai_prices", "openai", "anthropic", "httpx2"} & set(loaded)
