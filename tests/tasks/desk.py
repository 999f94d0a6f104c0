"""A synthetic help desk, whose agent wiped the wrong laptop."""

from mulligan import Workspace
from mulligan.core.tools import ToolDefinition
from tests.builders import agent, call, conversation, user


def _tool(name, kind, argument):
    schema = {"properties": {argument: {"type": "string"}}, "required": [argument]}
    return ToolDefinition(name=name, kind=kind, parameters={"type": "object"} | schema)


TOOLS = [
    _tool("list_devices", "read", "employee_id"),
    _tool("get_device", "read", "device_id"),
    _tool("wipe_device", "write", "device_id"),
    _tool("lock_device", "write", "device_id"),
]
DEVICES = [{"device_id": "DEV-7060", "year": 2026}, {"device_id": "DEV-7061", "year": 2019}]
EARLIER = [
    user("I am EMP-2041. Please wipe my old laptop."),
    call("list_devices", DEVICES, employee_id="EMP-2041"),
]
WRONG = [call("wipe_device", {"job": "J-1"}, device_id="DEV-7060"), agent("I have wiped it.")]
LATER = [
    user("That was my new one! Just lock the old one."),
    call("lock_device", "Error: not enrolled", error=True, device_id="DEV-7061"),
]
FIX = [call("wipe_device", device_id="DEV-7061"), agent("I have wiped the 2019 laptop.")]


def chat(*steps, id="c1"):
    return conversation(*(steps or [*EARLIER, *WRONG, *LATER]), id=id, tools=TOOLS)


def add(workspace, *conversations):
    with workspace.made_store().writer() as writer:
        for each in conversations:
            writer.add(each, each.id)


def marked():
    """A workspace whose finding 1 is the wrong wipe."""
    workspace = Workspace()
    add(workspace, chat())
    workspace.findings.add("c1", step=3, mode="Guess", reason="The new one.", wrong="arguments")
    return workspace


def fixed(messages, tools):
    tools.call("list_devices", {"employee_id": "EMP-2041"})
    tools.call("wipe_device", {"device_id": "DEV-7061"})
    return FIX[1].text


def idle(messages, tools):
    return "Goodbye."
