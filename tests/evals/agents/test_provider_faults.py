"""What real clients raise when a provider breaks is never the agent's fault."""

import asyncio

import pytest

from mulligan.evals.agents.faults import AgentFault, HarnessFault, blame
from tests.evals.agents.json_server import serving

pytestmark = pytest.mark.slow
HELLO = [{"role": "user", "content": "Hello"}]


def with_openai(url):
    from openai import OpenAI

    client = OpenAI(base_url=url, api_key="k", max_retries=0)
    response = client.chat.completions.create(model="m", messages=HELLO)
    return response.choices[0].message.content


def with_anthropic(url):
    from anthropic import Anthropic

    client = Anthropic(base_url=url, api_key="k", max_retries=0)
    response = client.messages.create(model="m", messages=HELLO, max_tokens=9)
    return response.content[0].text


def with_genai(url):
    from google.genai import Client

    client = Client(api_key="k", http_options={"base_url": url, "retry_options": {"attempts": 1}})
    response = client.models.generate_content(model="m", contents="Hello")
    return response.candidates[0].content


def async_openai(url):
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=url, api_key="k", max_retries=0)


def with_pydantic_ai(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=async_openai(url)))
    asyncio.run(Agent(model).run("Hello"))


def with_agents_sdk(url, form="OpenAIChatCompletionsModel"):
    import agents

    agents.set_tracing_disabled(True)
    agent = agents.Agent(name="a", model=getattr(agents, form)("m", async_openai(url)))
    asyncio.run(agents.Runner.run(agent, "Hello"))


def with_agents_sdk_responses(url):
    with_agents_sdk(url, "OpenAIResponsesModel")


def with_langchain(url):
    from langchain_openai import ChatOpenAI

    ChatOpenAI(model="m", base_url=url, api_key="k", max_retries=0).invoke("Hello")


CLIENTS = [value for name, value in list(globals().items()) if name.startswith("with_")]
ERROR = {"error": {"message": "no"}}
REPLIES = {
    "429": ((429, ERROR), HarnessFault),
    "500": ((500, ERROR), HarnessFault),
    "cut": (None, HarnessFault),
    "half": ((200, '{"id": "x", "cho'), HarnessFault),
    "page": ((200, "<html>Bad gateway</html>"), HarnessFault),
    "empty": ((200, ""), HarnessFault),
    "list": ((200, []), HarnessFault),
    "null": ((200, "null"), HarnessFault),
    "hollow": ((200, {}), HarnessFault),
    "bad request": ((400, ERROR), AgentFault),
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("case", REPLIES)
def test_a_real_clients_exception_is_blamed_rightly(client, case):
    if client is with_anthropic and case in ("list", "null"):
        pytest.xfail("the client returns it, and the error looks like any bug of the agent's")
    reply, fault = REPLIES[case]
    with serving(lambda _: reply) as url, pytest.raises(Exception) as raised:
        client(url)
    assert type(blame(raised.value)) is fault, raised.getrepr(style="short")
