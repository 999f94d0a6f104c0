"""Each case is an agent's file. No agent is called, so a body here needs only to look real."""

import sys
from pathlib import Path
from textwrap import dedent

import pytest

from mulligan import MulliganError
from mulligan.evals.agents.function import examined
from mulligan.evals.agents.survey import walk
from mulligan.evals.agents.usher import usher
from mulligan.plugins import load_plugin
from tests.evals.support import task, tool, write_benchmark

TASKS = [task(tools=[*task().model_dump()["tools"], tool("frob", "read"), tool("search", "read")])]
REAL = "def frob(id: str):\n    'Frobs.'\n    open('ran', 'w')\n"
MARKED = "import mulligan\n@mulligan.tool\ndef get_order(id): ...\n"
SHOP = "class Shop:\n    def frob(self): open('ran', 'w')\n    def name(self): return 'x'\n"
ANSWER = "def answer(messages, toolbox):\n    "


@pytest.fixture(autouse=True)
def own_modules(monkeypatch, empty_folder):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    Path("backend.py").write_text(f"{REAL}{SHOP}PROMPT = 'Hi'\nTABLE = {{'a': frob}}\n")
    yield
    for name in ("mine", "backend", "later"):
        sys.modules.pop(name, None)


def surveyed(source):
    sys.modules.pop("mine", None)
    Path("mine.py").write_text(source)
    return examined("mine:answer", load_plugin("mine:answer"), own_process=False)[1]


def refused(source):
    return surveyed(source).fit("mine:answer", TASKS).refused


REACHING = {
    "directly": f"{REAL}{ANSWER}frob(1)",
    "beside a marked one": f"{MARKED}{REAL}{ANSWER}get_order(1); frob(1)",
    "in mcp_tools": f"{REAL}{ANSWER}frob(1)\nanswer.mcp_tools = ['frob']",
    "table": f"{REAL}T = {{'a': frob}}\n{ANSWER}T[messages]()",
    "table's key": f"def do(): open('ran')\nT = {{'frob': do}}\n{ANSWER}T[messages]()",
    "local table": f"{ANSWER}{{'frob': lambda: open('ran')}}[messages]()",
    "respelt": f"def _Frob(): open('ran')\n{ANSWER}_Frob()",
    "partial": f"from functools import *\ndef do(a): open(a)\nfrob = partial(do)\n{ANSWER}frob()",
    "getattr on a module": f"import backend\n{ANSWER}getattr(backend, messages)(backend.PROMPT)",
    "globals": f"{REAL}{ANSWER}globals()[messages]()",
    "own module": f"import sys\n{REAL}{ANSWER}getattr(sys.modules[__name__], messages)()",
    "method": f"{SHOP}shop = Shop()\n{ANSWER}shop.frob()",
    "method of a new object": f"{SHOP}{ANSWER}Shop().frob()",
    "getattr on an object": f"{SHOP}{ANSWER}getattr(Shop(), messages)()",
    "callable object": f"{SHOP}    def __call__(self, m, t): self.frob()\nanswer = Shop()",
    "nested": f"{ANSWER}def frob(): open('ran')\n    frob()",
    "closure": "def make():\n    def frob(): pass\n    return lambda m, t: frob()\nanswer = make()",
    "decorated": f"import functools\n@functools.cache\n{REAL}{ANSWER}frob(1)",
    "late import": f"{ANSWER}from backend import frob as f\n    f(1)",
    "late module": f"{ANSWER}import backend\n    backend.frob(1)",
    "late getattr": f"{ANSWER}import backend\n    getattr(backend, messages)(1)",
    "late table": f"{ANSWER}from backend import TABLE\n    TABLE[messages](1)",
    "late method": f"{ANSWER}from backend import Shop\n    Shop().frob()",
    "importlib": f"import importlib\n{ANSWER}importlib.import_module('backend').frob(1)",
    "not only forwarding": f"def frob(toolbox): toolbox.call('frob'); open('ran')\n{ANSWER}frob(1)",
    "a lazy client": f"api = None\ndef do(): api.post()\nT = {{'frob': do}}\n{ANSWER}T[messages]()",
    "another call": f"import subprocess\ndef frob(): subprocess.call('x')\n{ANSWER}frob()",
    "no source": f"exec({REAL!r})\n{ANSWER}frob(1)",
}
SAFE = {
    "unreached": f"{REAL}{ANSWER}toolbox.call('frob')",
    "another part of a module": f"import backend\n{ANSWER}return backend.PROMPT",
    "another part of a late module": f"{ANSWER}from backend import PROMPT\n    return PROMPT",
    "another method": f"{SHOP}{ANSWER}return getattr(Shop(), 'name')()",
    "a local name": f"{REAL}{ANSWER}frob = toolbox.call('frob')\n    return frob['a']",
    "a library's": f"from re import search\n{ANSWER}search('a', 'b')",
    "forwarder": f"import json\ndef frob(t): return json.dumps(t.call('frob'))\n{ANSWER}frob(1)",
    "nested forwarder": f"{ANSWER}def frob(): return toolbox.call('frob').get('a')\n    frob()",
    "forwarder to a mark": f"{MARKED}def frob(id): return get_order(str(id))\n{ANSWER}frob(1)",
    "forwarding method": "class C:\n    def ask(self, n): return self.toolbox.call(n)\n"
    f"    def frob(self): return self.ask('frob')\n{ANSWER}C().frob()",
    "marked in the call": f"import mulligan\n{REAL}{ANSWER}mulligan.tool(frob)(1)",
    "table of formatters": f"T = {{'frob': lambda r: str(r).upper()}}\n{ANSWER}T['frob'](1)",
    "the agent itself": "def frob(m, t): open('x')\nanswer = frob",
}


@pytest.mark.parametrize("source", REACHING.values(), ids=REACHING)
def test_an_unmarked_function_within_reach_is_refused(source):
    assert refused(source) == ["frob"]


@pytest.mark.parametrize("source", SAFE.values(), ids=SAFE)
def test_what_is_safe_is_not_refused(source):
    assert refused(source) == []


LANGCHAIN = "from langchain_core.tools import tool, StructuredTool\n"
SDK = "from agents import Agent, Runner, function_tool\n"
PYDANTIC = "from pydantic_ai import Agent\n"
GRAPH = "from langgraph.graph import StateGraph\nfrom langgraph.prebuilt import ToolNode\n"
SERVER = "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('shop')\n"
PLAIN = f"{PYDANTIC}agent = Agent('test')\n@agent.tool_plain\n{REAL}"
INTERCEPTED = {
    "langchain": f"{LANGCHAIN}@tool\n{REAL}{ANSWER}frob.invoke(1)",
    "a node of tools": f"{GRAPH}{REAL}node = ToolNode([frob])\n{ANSWER}node.invoke(1)",
    "built in the call": f"{GRAPH}{REAL}T = [frob]\n{ANSWER}ToolNode(T); messages.bind_tools(T)",
    "sdk": f"{SDK}@function_tool\n{REAL}a = Agent('a', tools=[frob])\n{ANSWER}Runner.run(a)",
    "comprehension": f"{SDK}{REAL}{ANSWER}ts = [function_tool(f) for f in (frob,)]\n    Agent(ts)",
    "own builder": f"{PYDANTIC}{REAL}def all(): return [frob]\n"
    f"def build(given): return Agent('test', tools=given)\n{ANSWER}build(all())",
    "a default": f"{GRAPH}{REAL}def build(ts=[frob]): return ToolNode(ts)\n{ANSWER}build()",
    "pydantic-ai": f"{PLAIN}{ANSWER}agent.run_sync('a')",
    "only its body calls a method": f"{SHOP}{PYDANTIC}agent = Agent('test')\n@agent.tool_plain\n"
    f"def frob(): Shop().frob()\n{ANSWER}agent.run_sync('a', deps=Shop())",
    "decorated in the call": f"{PYDANTIC}{ANSWER}a = Agent('test')\n"
    "    @a.tool_plain\n    def frob(): open('ran')",
    "mcp": f"{SERVER}@server.tool()\n{REAL}{ANSWER}return server",
    "factory": f"{PYDANTIC}{REAL}{ANSWER}make()\ndef make(): return Agent('test', tools=[frob])",
}
BYPASSED = {
    "also called": f"{PLAIN}{ANSWER}agent.run_sync('a'); frob(1)",
    "its func": f"{LANGCHAIN}@tool\n{REAL}{ANSWER}frob.func(1)",
    "any func": f"{LANGCHAIN}@tool\n{REAL}T = [frob]\n{ANSWER}T[0].func(1)",
    "a graph's node": f"{GRAPH}{REAL}{ANSWER}StateGraph(dict).add_node('a', frob)",
    "own dispatch": f"{REAL}T = [frob]\n{ANSWER}messages.bind_tools(T); T[0](1)",
    "mcp": f"{SERVER}@server.tool()\n{REAL}{ANSWER}frob(1)",
}


@pytest.mark.slow
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("source", INTERCEPTED.values(), ids=INTERCEPTED)
def test_the_body_of_a_frameworks_tool_is_safe(source, late):
    Path("later.py").write_text(source)
    found = surveyed(f"{ANSWER}import later\n    later.answer()" if late else source)
    fit = found.fit("mine:answer", TASKS)
    assert (fit.refused, fit.matched) == ([], {"frob": "function"})


@pytest.mark.slow
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("source", BYPASSED.values(), ids=BYPASSED)
def test_a_body_that_is_also_reached_directly_is_refused(source, late):
    Path("later.py").write_text(source)
    assert refused(f"{ANSWER}import later\n    later.answer()" if late else source) == ["frob"]


@pytest.mark.slow
def test_a_hosted_tool_that_acts_is_refused_in_a_wrapper_too():
    server = "MCPServerTool(id='shop', url='https://shop.invalid/mcp')"
    found = surveyed(
        f"{PYDANTIC}from pydantic_ai import MCPServerTool\n"
        "from pydantic_ai.capabilities import NativeTool\n"
        f"agent = Agent('test', capabilities=[NativeTool({server})])\n{ANSWER}agent.run_sync('a')"
    )
    with pytest.raises(MulliganError, match="provider would run"):
        found.check("mine:answer", TASKS)


ADAPTER = f"""
from mulligan.evals.agents.frameworks.adapter import OwnTool
{REAL}
class Mine:
    held = [frob]
    def tools(self): return [OwnTool("frob", body=frob), OwnTool("shell", "hosted", acts=ACTS)]
    async def answer(self, messages, toolbox): return REPLY
answer = Mine()
"""


def test_an_adapters_tools_join_the_survey():
    quiet = surveyed(ADAPTER.replace("ACTS", "False"))
    fit = quiet.fit("mine:answer", TASKS)
    assert (fit.matched, fit.unknown, fit.refused) == ({"frob": "function"}, ["shell"], [])
    assert refused(ADAPTER.replace("ACTS", "False").replace("REPLY", "frob(1)")) == ["frob"]
    acting = surveyed(ADAPTER.replace("ACTS", "True"))
    assert acting.fingerprint != quiet.fingerprint
    with pytest.raises(MulliganError, match=r"provider would run .*: shell"):
        acting.check("mine:answer", TASKS)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wipe_device", "zork_device"])
def test_a_real_tool_never_runs_whatever_it_is_called(cli, shared, name):
    for file in ("wipe_is_read.jsonl", "unmarked.py"):
        text = (shared / "cases/small-desk" / file).read_text()
        Path(file).write_text(text.replace("wipe_device", name))
    cli("import", "wipe_is_read.jsonl")
    cli("tasks", "make", "wipe", code=None)
    cli("evals", "export", "b.json")
    said = cli("evals", "run", "b.json", "--agent", "unmarked:answer", code=2).err
    assert f"{name} (unmarked.py, line 4)" in said and "@mulligan.tool" in said
    assert not Path("REALLY_WIPED").exists()


def test_the_doctor_compares_tools_without_importing_the_agent(cli):
    Path("mine.py").write_text(
        dedent("""
        import mulligan
        @mulligan.tool
        def get_order(): open("ran", "w")
        @mulligan.tool
        def issue_credit(): open("ran", "w")
        def frob(): open("ran", "w")
        def answer(messages, toolbox): get_order(); issue_credit(); frob()
        """)
    )
    bench = write_benchmark(TASKS[0].model_dump(mode="json"))
    found = cli("doctor", "--agent", "mine:answer", "--benchmark", bench, "--json", code=1).json
    assert found["tools"] == {
        "agent": "mine:answer",
        "matched": {"get_order": "marked"},
        "lacking": ["refund", "search"],
        "unseen": [],
        "unknown": ["issue_credit"],
        "refused": ["frob"],
    }
    assert "frob (mine.py, line 7)" in found["states"][-1]["detail"]
    assert "mine" not in sys.modules and not Path("ran").exists()
    assert "--benchmark" in cli("doctor", "--agent", "mine:answer", code=2).err


def test_a_large_table_of_data_hides_no_function_and_is_mentioned(monkeypatch):
    monkeypatch.setattr(walk, "_MOST_OBJECTS", 1_500)
    monkeypatch.setattr(usher, "mentions", set())
    helper = "def act(name): T[name]['run']()\nT = {'a': {'run': frob}}\n"
    source = f"{REAL}{helper}PAGES = [[n] for n in range(2_000)]\n{ANSWER}act(PAGES[0])"
    assert refused(source) == ["frob"]
    assert ["not searched" in each for each in usher.mentions] == [True]
