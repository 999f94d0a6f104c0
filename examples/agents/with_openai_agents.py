"""mulligan evals run benchmark.json --agent with_openai_agents:answer"""

from agents import Agent, Runner, function_tool, set_tracing_disabled
from shop import get_order, refund

set_tracing_disabled(True)  # Or the SDK would upload every trial.

agent = Agent(
    name="Support",
    model="gpt-5-mini",
    instructions="You help a shop's customers. Look an order up before you refund it.",
    tools=[function_tool(get_order), function_tool(refund)],
)


async def answer(messages, toolbox):
    result = await Runner.run(agent, [*toolbox.state.get("history", []), messages[-1]])
    toolbox.state["history"] = result.to_input_list()
    return result.final_output
