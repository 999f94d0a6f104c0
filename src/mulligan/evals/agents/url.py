"""An agent in any language, at a URL. docs/guides/agents.md gives the protocol."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import httpx2

from mulligan.core.conversation.transcript import chat_messages
from mulligan.core.errors import BadOption, MulliganError, describe
from mulligan.core.jsontext import digest, dumps, unwrap
from mulligan.core.wording import shorten
from mulligan.evals.agents.faults import AgentFault, HarnessFault
from mulligan.evals.agents.protocol import Agent, TakeTurn
from mulligan.evals.agents.tool_server import release, tool_server
from mulligan.evals.replay.episode import Episode
from mulligan.evals.replay.toolbox import Answer, Listing
from mulligan.privacy.secrets import masked_name
from mulligan.settings import StandIn

_CONNECT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 60
_NOT_REACHED = (401, 502, 503, 504)
_PROBE_TOOL = {
    "name": "check_connection",
    "description": "Confirms that the tools can be reached. It changes nothing.",
    "parameters": {"type": "object", "properties": {}},
    "read_only": True,
}
_PROBE_INSTRUCTIONS = "This is a test of your connection to your tools."
_PROBE_MESSAGE = {"role": "user", "content": "Call check_connection once, and no other tool."}


class _Busy(HarnessFault):
    seconds = 0.0


async def start_url(written: str, where: StandIn) -> Agent:
    try:
        url = httpx2.URL(written)
        if not url.host or not 0 < (url.port or 80) < 2**16:
            raise httpx2.InvalidURL("it needs a host and a valid port")
    except (httpx2.InvalidURL, ValueError) as error:
        raise BadOption(f"this is not an agent's address: {error}", where="agent") from None
    name = masked_name(str(url.copy_with(userinfo=b"")) if url.userinfo else written)
    client = httpx2.AsyncClient(
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        # An idle connection that the agent has closed would cost a trial an attempt.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
        trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
    )
    try:
        response = await client.get(url, timeout=_CONNECT_SECONDS)
        problem = f"HTTP {response.status_code}" if response.status_code in _NOT_REACHED else ""
    except httpx2.HTTPError as error:
        problem = describe(error)
    if problem:
        await client.aclose()
        raise MulliganError(
            f"the agent cannot be reached: {problem}",
            where=name,
            advice="Start its server first, and check the address.",
        )
    try:
        return UrlAgent(name, url, client, _fields(response).get("version"), where)
    except MulliganError:
        await client.aclose()
        raise


class UrlAgent(Agent):
    def __init__(
        self, name: str, url: httpx2.URL, client: httpx2.AsyncClient, version: Any, where: StandIn
    ) -> None:
        self.name = name
        self.fingerprint = digest(name, version)
        self.proven = False
        self._url, self._client, self._where = url, client, where
        self._server = tool_server(where)

    async def probe(self, seconds: float) -> None:
        """A turn that asks for a tool which only the stand-in has, so nothing real can follow."""

        def answer(name: str, _: Any) -> Answer:
            known = name == _PROBE_TOOL["name"]
            return ({"status": "ok"} if known else {"error": "unknown_tool"}), not known

        with (
            self._trial(_PROBE_INSTRUCTIONS, None, [_PROBE_TOOL], answer) as trial,
            suppress(HarnessFault, TimeoutError),  # Its trials will show what is wrong.
        ):
            async with asyncio.timeout(min(seconds, _LONGEST_WAIT_SECONDS)):
                await self._post(trial | {"probe": True, "messages": [_PROBE_MESSAGE]})

    @asynccontextmanager
    async def join(self, episode: Episode) -> AsyncIterator[TakeTurn]:
        async def take_turn() -> None:
            turn = trial | {"messages": chat_messages(episode.steps)}
            episode.say(_reply_text(await self._post(turn)))

        briefing = episode.instructions, episode.task.now, episode.listing
        try:
            with self._trial(*briefing, episode.call) as trial:
                yield take_turn
        except _Busy as busy:  # Waited out here, where the trial's clock has stopped.
            await asyncio.sleep(busy.seconds)
            raise

    async def close(self) -> None:
        await self._client.aclose()
        await asyncio.to_thread(release, self._where)

    @contextmanager
    def _trial(
        self,
        instructions: str,
        now: str | None,
        tools: Listing,
        answer: Callable[[str, Any], Answer],
    ) -> Iterator[dict[str, Any]]:
        """What every turn of one attempt is sent."""

        def seen(name: str, arguments: Any) -> Answer:
            self.proven = True
            return answer(name, arguments)

        with self._server.serving(tools, seen) as address:
            yield {
                "trial": secrets.token_hex(8),
                "instructions": instructions,
                "now": now,
                "tools": tools,
                "mcp_url": f"{address}/mcp",
                "tools_url": f"{address}/tools",
            }

    async def _post(self, turn: dict[str, Any]) -> httpx2.Response:
        try:
            return await self._client.post(
                self._url, content=dumps(turn), headers={"content-type": "application/json"}
            )
        except httpx2.HTTPError as error:
            raise HarnessFault(f"the connection to the agent failed: {describe(error)}") from error


def _fields(response: httpx2.Response) -> dict[str, Any]:
    body = unwrap(response.text)
    return body if isinstance(body, dict) else {}


def _reply_text(response: httpx2.Response) -> str:
    fields = _fields(response)
    # A typed server writes every field, and leaves this one null or empty when all is well.
    if (why := fields.get("agent_error")) or (why == "" and "text" not in fields):
        raise AgentFault(f"the agent broke: {shorten(str(why), 400)}")
    if not response.is_success:
        # A bare 500 is as often the provider's fault, passed on, as it is the agent's.
        fault = _Busy(
            f"the agent's server said {response.status_code} {shorten(response.text, 200)}"
        )
        if (wait := response.headers.get("retry-after", "")).isdecimal():
            fault.seconds = min(float(wait), _LONGEST_WAIT_SECONDS)
        raise fault
    text = fields.get("text", False)
    if not isinstance(text, str | None):
        raise HarnessFault(f'the reply must be {{"text": "…"}}, not {shorten(response.text, 200)}')
    return text or ""
