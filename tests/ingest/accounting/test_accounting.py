import json
from pathlib import Path

import pytest

import mulligan
from mulligan.ingest.logs import store_of
from mulligan.settings import Misread
from tests.ingest.traces.writers import Written, otlp

ORDER = {"name": "get_order", "arguments": {"id": 7}, "result": {"tracking": "ZX81"}}
CHAT = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]


def person(text, **more):
    return {"role": "user", "content": text, **more}


def bot(text, **more):
    return {"role": "assistant", "content": text, **more}


def called(result, tool="get_order"):
    function = {"name": tool, "arguments": '{"id": 7}'}
    return [
        bot(None, tool_calls=[{"id": "1", "function": function}]),
        {"role": "tool", "tool_call_id": "1", "content": json.dumps(result)},
    ]


def chat(*messages, **more):
    return {"id": "c", "messages": list(messages), **more}


def written(*rows, name="log.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def misread(*rows):
    with store_of([written(*rows)], Misread(), strict=False) as store:
        return {c.id: [each.kind for each in c.misread] for c in store.conversations}


ASKED, TOLD = person("Where is order 7?"), bot("It travels as ZX81.")
LOST = chat(ASKED, TOLD | {"actions": [ORDER]})
WRONG = {
    "call": LOST,
    "message": chat(*CHAT, after_handoff=[{"speaker": "customer", "text": "Still there?"}]),
    "structure": chat(person("[{'type': 'picture', 'role': 'user', 'text': 'Hi'}]"), TOLD),
    "call_as_text": chat(ASKED, bot("Action: get_order"), person("Observation: ZX81"), TOLD),
    "prompt": chat(person("System: You sell bikes.\nUser: Where is order 7?"), TOLD),
    "order": chat(ASKED, TOLD, *called({"tracking": "ZX81"})),
}
RIGHT = {
    "pasted JSON": chat(person(json.dumps({"order": 7, "items": [{"name": "bell"}]})), TOLD),
    "a pasted call": chat(person(json.dumps(ORDER)), bot("That call looks fine.")),
    "pasted messages": chat(*CHAT, person(json.dumps(CHAT)), bot("That is a chat.")),
    "a pasted chat": chat(person("You told me:\nUser: refund?\nAssistant: yes\nSo?"), TOLD),
    "a bug report": chat(person("System: Windows 11\nUser: bob\nIt crashes."), bot("Sorry.")),
    "structured output": chat(ASKED, bot('{"action": "refund", "parameters": {"id": 7}}')),
    "a call that leaked": chat(ASKED, bot("<function=get_order>{}</function>"), person("What?")),
    "code in an answer": chat(ASKED, bot("Run `get_order(7) -> {…}`."), bot("Then wait.")),
    "a result of messages": chat(ASKED, *called([*CHAT, ORDER]), TOLD),
    "a result of calls": chat(ASKED, *called({"tool_calls": [ORDER]}), TOLD),
    "a hand-off": chat(ASKED, bot("I will transfer you."), *called("Transfer done", "transfer")),
    "expected calls": chat(ASKED, TOLD, expected_calls=[ORDER], rejected=[bot("No.")]),
    "examples in the prompt": chat({"role": "system", "content": json.dumps(ORDER)}, *CHAT),
    "an intent": chat(person("Stop", nlu={"intent": "cancel_order", "slots": {}, "raw": {}}), TOLD),
    "an HTTP log": chat(*CHAT, http={"method": "POST", "request": {"a": 1}, "response": {"b": 2}}),
    "calls logged twice": chat(ASKED, *called({}), TOLD, tools_used=["get_order"], audit=[ORDER]),
    "buttons": chat(ASKED, TOLD | {"actions": [{"type": "postback", "name": "buy", "payload": 1}]}),
    "markup": chat(ASKED, bot("Use the <toolbar> above."), bot("Found it?")),
    "a review": chat(*CHAT, review={"author": "customer", "text": "Great bot"}),
    "a list in words": chat(ASKED, bot("Action: none needed"), bot("Bye")),
    "a command line": chat(*CHAT, run={"command": "python", "args": ["bot.py"]}),
    "a model": chat(*CHAT, llm={"name": "gpt-4o", "kwargs": {"temperature": 0}}),
    "a phone call": chat(*CHAT, call={"name": "Ann", "duration": 31}),
    "a stage": chat(*CHAT, api={"op": "chat", "input": {"q": "Hello"}, "output": {"a": "Hi"}}),
    "a placeholder for media": chat(person([{"type": "sticker"}]), bot("[image]")),
}


@pytest.mark.parametrize("kind", WRONG)
def test_each_kind_of_misreading_is_told(kind):
    assert misread(WRONG[kind]) == {"c": [kind]}


def test_what_only_resembles_a_misreading_is_none():
    found = misread(*(row | {"id": name} for name, row in RIGHT.items()))
    assert found == {name: [] for name in RIGHT}


def test_no_shared_format_is_misread(shared):
    files = json.loads((shared / "formats/MANIFEST.json").read_text())["files"]
    with store_of([shared / "formats" / file["file"] for file in files], Misread()) as store:
        assert [c.misread for c in store.conversations if c.misread] == []


@pytest.mark.slow
def test_no_real_run_is_misread(shared):
    names = ("tau1-runs/gpt*", "agentrx/tau_dataset*", "who-and-when/*/", "tau2-runs/*.json")
    paths = [path for name in names for path in (shared / "data").glob(name)]
    with store_of(paths, Misread()) as store:
        assert store.conversations.count() > 1000
        assert [c.misread for c in store.conversations if c.misread] == []


def test_only_the_misread_one_of_a_records_conversations_is_marked():
    page = {"conversations": [chat(*CHAT) | {"id": "a"}, LOST]}
    assert misread(page) == {"a": [], "c": ["call"]}


def test_a_span_named_as_a_declared_tool_is_a_call():
    sent = {"messages": [ASKED], "tools": [{"name": "get_order", "parameters": {}}]}
    model = {"openinference.span.kind": "LLM", "input.value": json.dumps(sent), "output.value": "?"}
    work = {"input.value": "7", "output.value": "ZX81"}
    spans = [Written(1, "chat", model, parent=None), Written(2, "load_profile", work)]
    assert list(misread(*otlp(spans)).values()) == [[]]
    assert list(misread(*otlp([*spans, Written(3, "get_order", work)])).values()) == [["call"]]


def test_it_is_not_replayed_or_judged_until_it_is_read_rightly(cli):
    report = cli("import", written(LOST)).out
    assert "Fit to replay: 0 of 1" in report
    assert "a call of get_order became no step (line 1, messages[1].actions[0])" in report
    assert "Misread from its log: a call of get_order" in cli("conversations", "show", "c").out
    review = cli("review", "--json").json
    assert (review["flagged"], review["undecided"], review["misread"]) == (0, 1, True)
    assert "it was misread from its log" in cli("tasks", "make", "c", code=2).err

    cli("import", written(chat(ASKED, *called(ORDER["result"]), TOLD), name="right.jsonl"))
    cli("import", "log.jsonl")
    assert cli("review", "--json").json["misread"] is False


def test_a_teams_own_reader_is_checked_unless_it_is_selective(cli):
    source = "def speech(row):\n    return {'id': 'c', 'messages': row['chat']}\n"
    Path("careless.py").write_text(source)
    Path("choosy.py").write_text(source + "speech.selective = True\n")
    log = written({"chat": CHAT, "did": [ORDER]})
    for module, fit in (("careless", 0), ("choosy", 1)):
        report = cli("import", log, "--reader", f"{module}:speech", "--dry-run", "--json").json
        assert report["replayable"] == fit


def test_reading_in_python_warns_as_the_command_does(cli):
    log = written(LOST | {"time": "01/02/2026"}, {"no": "format"})
    with pytest.warns(UserWarning) as warned:
        list(mulligan.read(log, strict=False))
    *texts, passed_over = (str(each.message) for each in warned)
    assert texts == cli("import", log, "--json", code=1).json["warnings"]
    assert len(texts) == 2
    assert "1 record passed over" in passed_over
    assert warned[0].filename == __file__


def test_a_deep_result_makes_no_task_and_breaks_nothing(cli, shared):
    case = shared / "cases/deep-result-breaks-workspace"
    cli("import", case / "deep.jsonl", case / "logs.jsonl")
    assert "nested deeper than a task's 100" in cli("tasks", "make", "s199", code=2).err
    cli("tasks", "make", "chat-1", code=None)
    assert len(cli("tasks", "list", "--json").json) == 1
    cli("conversations", "delete", "chat-1")
