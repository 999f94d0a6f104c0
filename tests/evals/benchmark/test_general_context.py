import json
from pathlib import Path

import pytest

from mulligan.core.conversation.speech import speech
from mulligan.evals.benchmark.general_context import tasks_of
from mulligan.evals.run.person import facts_asked_for
from tests.evals.players import AGENT, JUDGE, asked, cast, criteria_in, prompt_of, verdicts
from tests.models.server import Call, Reply

PERSON = {
    "facts": [{"text": "On Monday.", "terms": ["day", "c++"]}],
    "turns": ["Bye."],
}
WORLD = {
    "tools": [{"name": "sms__send", "parameters": {"properties": {"Body": {"type": "string"}}}}],
    "observations": [{"tool": "get_address", "arguments": {"id": "7"}, "result": "Elm Road"}],
}
RUBRIC = {"facts": ["It is lost."], "criteria": [{"id": "kind", "claim": "Is kind."}]}


def theirs(**fields):
    return {
        "format": "generalcontext.task/v1",
        "id": "tst 1",
        "prompt": "Where is it?",
        "environment": {"person": PERSON, "context": "SMS: Where is it?", "new": 1} | WORLD,
        "grader": RUBRIC,
        "source": None,
    } | fields


def read(**fields):
    [task] = tasks_of(theirs(**fields))
    return task


def lines(*texts):
    return [{"from": ("person", "agent")[i % 2], "text": text} for i, text in enumerate(texts)]


def test_a_task_keeps_what_bears_on_a_trial():
    task = read()
    assert (task.slug, task.draft, task.judge_facts) == ("tst-1", "", ["It is lost."])
    assert task.person.turns == ["SMS: Where is it?", "Bye."]
    assert {t.name: t.kind for t in task.tools} == {"sms__send": "reply", "get_address": "read"}


def test_the_older_layout_gives_the_same_task():
    scenario = {"opening": "Where is it?", "context": "SMS: Where is it?", "requester": PERSON}
    old = {"scenario": scenario, "world": WORLD, "rubric": RUBRIC}
    assert read(prompt=None, environment=None, grader=None, **old) == read()


@pytest.mark.parametrize(
    ("question", "told"), [("Which day?", 1), ("Is it C++?", 1), ("How are you today?", 0)]
)
def test_terms_are_keywords_of_the_question(question, told):
    facts = read().person.facts
    assert (len(facts_asked_for(facts, question)), facts[0].terms) == (told, [])


@pytest.mark.parametrize("name", ["send_ticket_note", "final_answer", "mail.create_draft"])
def test_only_their_rule_makes_a_tool_speech(name):
    tool = {"name": name, "parameters": {"properties": {"text": {"type": "string"}}}}
    assert read(environment={"tools": [tool]}).tools[0].kind == "write"


def test_a_reference_is_heard_once_and_in_order_with_no_invented_result():
    calls = [
        {"name": "sms__send", "arguments": {"Body": "Which?"}, "result": "sent"},
        {"name": "get_address", "arguments": {"id": "7"}},
    ]
    transcript = lines("Hi.", "Which?", "7.", "Elm Road.")
    task = read(reference=[{"expect": "pass", "transcript": transcript, "tool_calls": calls}])
    steps = task.references[0].steps
    assert speech(steps, task.tools_by_name) == {2: "Which?", 5: "Elm Road."}
    assert [steps[n].result_missing for n in (1, 3, 4)] == [False, True, True]


@pytest.mark.parametrize("part", ["environment", "grader"])
def test_a_custom_kind_is_a_draft_that_says_why(part):
    task = read(**{part: {"kind": "maze", "tools": 3, "criteria": "free-form"}})
    assert f'its {part} is of the custom kind "maze"' in task.draft


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"grader": {"criteria": [{"id": "a"}]}}, "grader.criteria[0].claim"),
        ({"world": {"tools": [{}]}}, "world.tools[0].name"),
        ({"format": "generalcontext.runs/v1"}, "generalcontext.runs/v1"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(cli, fields, said):
    Path("task.json").write_text(json.dumps(theirs(**fields)))
    assert said in cli("evals", "check", "task.json", code=2).err


@pytest.fixture(params=["benchmark.json", "task-replay.json"])
def sample(request, shared):
    return shared / "formats" / "general-context" / request.param


def test_samples_are_undecided_without_a_judge(cli, models, sample):
    task, *drafts = cli("evals", "check", sample, "--json", code=None).json["tasks"]
    assert (task["sound"], task["undecided"]) == (False, True)
    assert all("custom kind" in draft["problems"][0] for draft in drafts)
    models(cast(agent=lambda request: "Hello."))
    [trial] = cli("evals", "run", sample, "--agent", AGENT, "--json", code=3).json["trials"]
    assert "without a judge" in trial["cause"]


def test_samples_are_checked_and_run_with_a_judge(cli, models, sample):
    task = tasks_of(json.loads(sample.read_text()))[0]
    lookup, reply = task.recording[0], next(t.name for t in task.tools if t.kind == "reply")

    def agent(request):
        calls = [Call(lookup.tool, lookup.arguments), Call(reply, {"Body": "Passed on."})]
        return Reply(calls=calls) if len(request.messages) == 1 else "Done."

    def judge(request):
        return verdicts(**dict.fromkeys(criteria_in(request), "Passed on." in prompt_of(request)))

    server = models(cast(agent=agent, judge=judge))
    assert cli("evals", "check", sample, "--judge", JUDGE, "--task", task.slug).code == 0
    ran = cli("evals", "run", sample, "--agent", AGENT, "--judge", JUDGE, "--json")
    [trial] = ran.json["trials"]
    assert (trial["status"], trial["answered"]) == ("pass", {"exact": 1, "accepted": 1})
    assert prompt_of(asked(server, AGENT)[0]) == task.person.turns[0]
    assert task.judge_facts[0] in prompt_of(asked(server, JUDGE)[-1])
