"""mulligan evals run benchmark.json --agent with_langgraph:answer"""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langsmith import tracing_context
from shop import get_order, refund

INSTRUCTIONS = "You help a shop's customers. Look an order up before you refund it."
model = ChatOpenAI(model="gpt-5-mini").bind_tools([get_order, refund])


def think(state: MessagesState):
    return {"messages": [model.invoke([("system", INSTRUCTIONS), *state["messages"]])]}


graph = (
    StateGraph(MessagesState)
    .add_node("think", think)
    .add_node("tools", ToolNode([get_order, refund]))
    .add_edge(START, "think")
    .add_conditional_edges("think", tools_condition)
    .add_edge("tools", "think")
    .compile()
)


def answer(messages, toolbox):
    with tracing_context(enabled=False):  # Or LangSmith, if it is set up, would get every trial.
        return graph.invoke({"messages": messages})["messages"][-1].text
