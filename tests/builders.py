"""Short ways to write conversations in tests."""

from mulligan.core.conversation import AgentStep, CallStep, Conversation, UserStep, agent_calls
from mulligan.core.tools.catalogue import ToolCatalogue


def user(text):
    return UserStep(text=text)


def agent(text):
    return AgentStep(text=text)


def call(tool, result=None, *, error=False, **arguments):
    return CallStep(tool=tool, arguments=arguments, result=result, error=error)


def conversation(*steps, id="c1", **fields):
    return Conversation(id=id, steps=list(steps), **fields)


def tools_of(*conversations):
    """The tools of `conversations` by name, as an import would work them out."""
    catalogue = ToolCatalogue()
    for each in conversations:
        catalogue.definitions |= {tool.name: tool for tool in each.tools}
        for _, step in agent_calls(each.steps):
            catalogue.observe(step)
    return {name: catalogue.tool(name) for name in catalogue.names}
