"""What an agent under test is handed."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypedDict

from mulligan.core.jsontext import dumps, loads, unwrap, well_formed

Answer = tuple[Any, bool]
"""A call's result, and whether it is an error."""
Listing = list[dict[str, Any]]


class Briefing(TypedDict):
    """All that an agent may know of its task."""

    instructions: str
    now: str | None
    tools: Listing


class TrialOver(BaseException):
    """Stops an agent whose trial has ended. Not an `Exception`, so a retry loop lets it by."""


class Toolbox:
    """The tools of one trial. It gives no way to the criteria or the recording."""

    def __init__(
        self, briefing: Briefing, call: Callable[[str, Any], Any], mcp_url: Callable[[], str]
    ) -> None:
        self.instructions = briefing["instructions"]
        """The system prompt that production had."""
        self.now = briefing["now"]
        """The time at which the task takes place, in ISO form, if it is known."""
        self.state: dict[str, Any] = {}
        """Yours to use. It lasts for one trial."""
        self._tools = briefing["tools"]
        self._call: Callable[[str, Any], Any] = lambda name, arguments: call(name, arguments)
        self._mcp_url: Callable[[], str] = lambda: mcp_url()

    @property
    def mcp_url(self) -> str:
        """The address of a stand-in for your MCP server, which lasts for this trial.

        Name the tools that it is to serve on the agent's function: `answer.mcp_tools = [...]`.
        """
        return self._mcp_url()

    def call(self, name: str, arguments: dict[str, Any] | str | None = None) -> Any:
        """Call a tool with a dictionary, or with a model's JSON text, and get its result."""
        if isinstance(arguments, str):
            arguments = unwrap(well_formed(arguments).strip() or "{}")
        plain = loads(dumps({} if arguments is None else arguments))
        return self._call(str(name), plain if isinstance(plain, dict | str) else dumps(plain))

    def openai_tools(self) -> list[dict[str, Any]]:
        """The tools, as OpenAI's Chat Completions takes them."""
        return [{"type": "function", "function": tool} for tool in deepcopy(self._tools)]

    def anthropic_tools(self) -> list[dict[str, Any]]:
        """The tools, as Anthropic's Messages takes them."""
        tools = deepcopy(self._tools)
        return [{"input_schema": tool.pop("parameters"), **tool} for tool in tools]
