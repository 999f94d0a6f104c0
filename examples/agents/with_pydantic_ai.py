"""mulligan evals run benchmark.json --agent with_pydantic_ai:answer"""

from pydantic_ai import Agent
from shop import get_order, refund

agent = Agent(
    "openai-chat:gpt-5-mini",
    instructions="You help a shop's customers. Look an order up before you refund it.",
    tools=[get_order, refund],
)


async def answer(messages, toolbox):
    history = toolbox.state.get("history")
    result = await agent.run(messages[-1]["content"], message_history=history)
    toolbox.state["history"] = result.all_messages()
    return result.output
