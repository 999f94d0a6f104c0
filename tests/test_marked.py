import asyncio
import inspect
import typing
from typing import Annotated

import pytest

from mulligan.core.errors import MulliganError
from mulligan.marked import MarkedCall, interceptor, tool


class Answering:
    def __init__(self):
        self.calls = []

    def call(self, call, run):
        self.calls.append(call)
        return "answered"

    async def acall(self, call, run):
        return self.call(call, run)


@pytest.fixture
def calls():
    answering = Answering()
    token = interceptor.set(answering)
    yield answering.calls
    interceptor.reset(token)


def refund(order_id: "str", amount: float = 0, *, note: str | None = None) -> dict:
    """Refund an order."""
    return {"order_id": order_id, "amount": amount}


async def find(order_id: str) -> str:
    """Find an order."""
    return order_id


@pytest.mark.parametrize("function", [refund, find])
def test_a_marked_function_looks_as_it_did(function):
    marked = tool(function)
    for look in (inspect.signature, inspect.getdoc, inspect.iscoroutinefunction):
        assert look(marked) == look(function)
    assert typing.get_type_hints(marked) == typing.get_type_hints(function)
    assert marked.__name__ == function.__name__


def test_with_no_interceptor_the_body_runs():
    assert tool(refund)("A1", 5) == {"order_id": "A1", "amount": 5}
    assert asyncio.run(tool(kind="read")(find)("A1")) == "A1"


def test_an_interceptor_answers_in_place_of_the_body(calls):
    assert tool(name="give_back", kind="write")(refund)("A1", note="late") == "answered"
    assert asyncio.run(tool(find)("A2")) == "answered"
    assert calls == [
        MarkedCall("give_back", "write", {"order_id": "A1", "note": "late"}),
        MarkedCall("find", None, {"order_id": "A2"}),
    ]


def test_methods_leave_out_their_receiver(calls):
    class Desk:
        @tool
        def own(self, order_id, **more): ...

        @tool
        @classmethod
        def shared(cls, order_id): ...

        @tool
        @staticmethod
        def plain(order_id): ...

        def unmarked(self, order_id): ...

    Desk().own("A1", more=1, rush=True)
    Desk().shared("A2"), Desk().plain("A3"), tool(Desk().unmarked)("A4")
    assert [call.arguments for call in calls] == [
        {"order_id": "A1", "more": 1, "rush": True},
        *({"order_id": order_id} for order_id in ("A2", "A3", "A4")),
    ]


def test_a_wrong_call_is_still_seen(calls):
    tool(refund)("A1", colour="red")
    assert calls[0].arguments == {"order_id": "A1", "colour": "red"}


def test_an_argument_is_not_left_out_for_its_name(calls):
    tool(lambda context, config, ctx: None)("a", {}, "c")
    assert calls[0].arguments == {"context": "a", "config": {}, "ctx": "c"}


@pytest.mark.parametrize(
    "misuse", [lambda: tool(kind="delete"), lambda: tool("refund"), lambda: tool(Answering())]
)
def test_misuse_is_refused_where_the_function_is_defined(misuse):
    with pytest.raises(MulliganError, match=r"@mulligan\.tool"):
        misuse()


@pytest.mark.slow
def test_under_pydantic_ai(calls):
    from pydantic_ai import Agent, RunContext
    from pydantic_ai.models.test import TestModel

    agent = Agent(TestModel())

    @agent.tool
    @tool
    def annotated(ctx: RunContext[None], order_id: "str") -> str: ...

    @agent.tool
    @tool
    async def awaited(ctx: RunContext[None], order_id: str) -> str: ...

    assert "answered" in asyncio.run(agent.run("Go.")).output
    assert [call.arguments for call in calls] == [{"order_id": "a"}] * 2


@pytest.mark.slow
def test_under_the_agents_sdk(calls):
    from agents import RunContextWrapper, function_tool
    from agents.tool_context import ToolContext

    @function_tool
    @tool
    def look_up(ctx: RunContextWrapper[None], order_id: "str") -> str:
        """Find an order."""

    text = '{"order_id": "A1"}'
    context = ToolContext(None, tool_name="look_up", tool_call_id="1", tool_arguments=text)
    assert asyncio.run(look_up.on_invoke_tool(context, text)) == "answered"
    assert look_up.description == "Find an order."
    assert list(look_up.params_json_schema["properties"]) == ["order_id"]
    tool(lambda unannotated, order_id: None)(context, "A1")
    assert [call.arguments for call in calls] == [{"order_id": "A1"}] * 2


@pytest.mark.slow
def test_under_langchain(calls):
    from langchain_core import tools
    from langchain_core.runnables import RunnableConfig

    @tools.tool
    @tool
    def look_up(
        order_id: "str", config: RunnableConfig, user: Annotated[str, tools.InjectedToolArg]
    ) -> str:
        """Find an order."""

    assert look_up.invoke({"order_id": "A1", "user": "u"}) == "answered"
    assert asyncio.run(tools.tool(tool(find)).ainvoke({"order_id": "A1"})) == "answered"
    assert list(look_up.tool_call_schema.model_fields) == ["order_id"]
    assert [call.arguments for call in calls] == [{"order_id": "A1"}] * 2
