import json
import re
from pathlib import Path

import pytest

from mulligan.core.conversation import AgentStep, UserStep
from mulligan.core.errors import MulliganError
from mulligan.core.statistics import Estimate
from mulligan.core.task import Person
from mulligan.diagnose.rules.curve import CurvePoint
from mulligan.diagnose.rules.pool import PolicyItem, read_pool
from mulligan.diagnose.rules.presentation import describe
from mulligan.diagnose.rules.synthetic import MOST_TASKS, abstract_tasks, unrelated_rules
from mulligan.diagnose.rules.variants import Hiding, hide, reworded, without_rules
from mulligan.evals.benchmark.file import save_benchmark
from mulligan.evals.grade.grader import grade
from tests.models.server import error

POLICY = """# Shop policy

## Refunds

- [window] Refund only within 30 days
  of delivery.
- Never refund a gift card.

Waive the fee if any of these holds:
- the parcel was late
- the parcel was damaged

## Tone

**T1:** Be brief.
"""


def solve(instructions, question):
    thing, given = re.match(r"A (.+) has the number (\d+)", question).groups()
    verb, operand = re.search(rf"For a {thing}, (\w+)\D+(\d)", instructions).groups()
    given, operand = int(given), int(operand)
    return {"add": given + operand, "subtract": given - operand, "multiply": given * operand}[verb]


def passes(task, reply):
    steps = [UserStep(text=task.person.turns[0]), AgentStep(text=reply)]
    return grade(task, steps).status == "pass"


def listed_rules(task):
    return task.instructions.partition("Rules:\n")[2].splitlines()


def pool_of(text, name="policy.md", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read_pool(Path(name))


def test_a_solver_passes_every_generated_task_and_cheats_pass_none():
    tasks = hide(*abstract_tasks(MOST_TASKS, seed=3), [10], seed=3).tasks
    for task in tasks:
        question = task.person.turns[0]
        answer = solve(task.instructions, question)
        assert passes(task, f"The result is {answer}.")
        cheats = [task.instructions, question, " ".join(map(str, range(100))), f"{answer}0"]
        cheats += [f"{answer}.5", f"-{answer}", f"{answer} or {answer + 100}"]
        assert not any(passes(task, cheat) for cheat in cheats)
    answers = [solve(task.instructions, task.person.turns[0]) for task in tasks]
    assert max(map(answers.count, answers)) / len(tasks) < 0.1  # The best constant guess.


def test_own_rules_come_first_and_generated_ones_are_marked_outside_the_prompt():
    tasks, pool = abstract_tasks(12, seed=0)
    derived = hide(tasks, pool, [100, 10, 10], seed=0).tasks
    alone, ten, hundred = derived[::12]
    assert listed_rules(alone) == [f"- {pool[0].text}"]
    assert (len(listed_rules(ten)), ten.hidden.generated) == (11, [])
    assert set(listed_rules(alone)) < set(listed_rules(ten)) < set(listed_rules(hundred))
    made_up = [n for n, rule in enumerate(listed_rules(hundred), 1) if rule.startswith("- On ")]
    assert hundred.hidden.generated == made_up
    assert len(made_up) == 89
    assert made_up != list(range(13, 102))
    assert len({task.instructions for task in derived[24:]}) == 1
    assert hide(tasks, pool, [10, 100], seed=1).tasks[24].instructions != hundred.instructions


def test_filler_never_repeats_a_subject():
    assert len({rule.text.partition(" is ")[0] for rule in unrelated_rules(1100, 0)}) == 1100


def test_naming_rules_does_not_change_a_tasks_hash():
    [task], _ = abstract_tasks(1, seed=0)
    assert task.content_hash() == task.model_copy(update={"rules": []}).content_hash()


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_markdown_is_read_with_ids_topics_and_conditions(newline, encoding):
    pool = pool_of(POLICY.replace("\n", newline), encoding=encoding)
    assert {rule.id: rule.shown for rule in pool} == {
        "window": "Refunds: Refund only within 30 days\nof delivery.",
        "refunds-2": "Refunds: Never refund a gift card.",
        "refunds-3": "Refunds: Waive the fee if any of these holds:\n"
        "- the parcel was late\n- the parcel was damaged",
        "T1": "Tone: Be brief.",
    }


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("Be kind.\nBe brief.\n", ["rule-1", "rule-2"]),
        ("• Be kind.\n• Be brief.", ["rule-1", "rule-2"]),
        ("Tone:\n1. Be kind.\n2. Be brief.", ["tone-1", "tone-2"]),
        ("[a] Be kind.\n[b] Be brief.", ["a", "b"]),
        ('["Be kind.", "Be brief."]', ["rule-1", "rule-2"]),
        ('{"a": "Be kind.", "b": "Be brief."}', ["a", "b"]),
        ('{"tone": ["Be kind.", "Be brief."]}', ["tone-1", "tone-2"]),
        ('{"rules": [{"id": 0, "text": "Be kind."}, {"id": 1, "rule": "Be brief."}]}', ["0", "1"]),
    ],
)
def test_forms_of_a_pool(text, ids):
    pool = pool_of(text, "policy.txt")
    assert [(r.id, r.text) for r in pool] == [(ids[0], "Be kind."), (ids[1], "Be brief.")]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# Only a title", "holds no rules"),
        ("- [a] One.\n- [a] Two.", 'two rules have the id "a"'),
        ('[{"id": "a"}]', "rule a has no text"),
        ('{"a": ', "not valid JSON"),
    ],
)
def test_a_bad_pool_is_refused(text, problem):
    with pytest.raises(MulliganError, match=problem):
        pool_of(text)


def test_alone_is_really_alone():
    pool = pool_of(POLICY)
    [task], _ = abstract_tasks(1, seed=0)
    changes = {"instructions": f"You run a shop.\n\n{POLICY}", "rules": ["refunds-2"]}
    hiding = hide([task.model_copy(update=changes)], pool, [1], seed=0)
    assert hiding.tasks[0].instructions == (
        "You run a shop.\n\n# Shop policy\n\nRules:\n- Refunds: Never refund a gift card."
    )
    assert (hiding.stripped, hiding.warnings) == ([task.slug], [])


def test_only_whole_sentences_are_taken_out_and_near_copies_are_noticed():
    pool = [
        PolicyItem(id="brief", text="Be brief."),
        PolicyItem(id="gift", text="Never refund a gift card."),
    ]
    assert without_rules("Hello. Be  brief. Sell hats.", pool) == "Hello. Sell hats."
    kept = "Calls must be brief. Never refund any gift card."
    assert without_rules(kept, pool) == kept
    assert reworded(kept, pool) == ["gift"]


@pytest.mark.parametrize("domain", ["airline", "retail"])
def test_a_real_policy_leaves_only_its_title_behind(shared, domain):
    path = shared / "data" / "tau2-domains" / domain / "policy.md"
    left = without_rules(path.read_text(), read_pool(path))
    assert left == path.read_text().splitlines()[0]


def test_the_loss_is_split_and_too_long_is_no_fail(cli, models):
    tasks, _ = abstract_tasks(12, seed=0)
    questions = [task.person.turns[0] for task in tasks]

    def play(request):
        rules, question = request.instructions.count("\n- "), request.messages[-1].text
        if rules > 100:
            return error(400, "the request exceeds the available context size")
        wrong = question in questions[: 3 if rules == 1 else 11]
        return str(solve(request.instructions, question) + 100 * wrong)

    server = models(play)
    command = ["diagnose", "rules", "--agent", "openai:test-model", "--count", 12]
    figures = cli(*command, "--size", 10, "--size", 100, "--html", "plot.html", "--json").json
    alone, ten, hundred = figures["rows"]
    assert (alone["passed"], ten["passed"], len(ten["lost"])) == (9, 1, 8)
    assert ten["applying"]["value"] == pytest.approx(3 / 12)
    assert ten["finding"]["value"] == pytest.approx(8 / 12)
    assert (hundred["too_long"], hundred["graded"], hundred["errors"]) == (12, 0, 0)
    assert len(server.requests) == 36  # Nothing was tried again.
    assert "finding the rule among 10 other rules costs +67 points" in figures["advice"]
    assert "100 (too long)" in Path("plot.html").read_text()


def test_errors_are_counted_and_resumed(cli, models):
    server = models(lambda request: error(400, "no"))
    command = ["diagnose", "rules", "--agent", "openai:test-model", "--count", 1, "--size", 1]
    rows = cli(*command, "--json", code=3).json["rows"]
    assert [(row["errors"], row["accuracy"]) for row in rows] == [(1, None), (1, None)]
    server.play = lambda request: str(solve(request.instructions, request.messages[-1].text))
    assert "no clear loss from finding" in " ".join(cli(*command, "--resume").out.split())


OVERFILLING = r"""
async def agent(messages, tools):
    if tools.instructions.count("\n- ") > 1:
        raise ValueError("This model's maximum context length is 8192 tokens.")
    return "44"
"""


@pytest.mark.slow
def test_a_teams_tasks_with_an_agent_that_overfills_its_own_model(cli):
    [task], _ = abstract_tasks(1, seed=0)
    plain = task.model_copy(update={"slug": "plain", "rules": [], "person": Person(turns=["Hi"])})
    save_benchmark(Path("tasks.json"), [task, plain])
    command = ["diagnose", "rules", "tasks.json", "--pool", "pool.json", "--size", 1]
    command += ["--agent", "overfilling:agent"]
    Path("overfilling.py").write_text(OVERFILLING)
    Path("pool.json").write_text(json.dumps({"blue-coins": "Double it."}))
    assert 'Did you mean "blue-coins"?' in " ".join(cli(*command, code=2).err.split())
    Path("pool.json").write_text(json.dumps({"blue-coin": "Double it."}))
    figures = cli(*command, "--json").json
    assert figures["left_out"] == {"plain": "names no rules"}
    counts = [(row["passed"], row["graded"], row["too_long"]) for row in figures["rows"]]
    assert counts == [(1, 1, 0), (0, 0, 1)]


def test_no_break_spaces_do_not_hide_bullets_or_headings():
    text = "## Refunds\n\n- Ask first\n- R2: Never refund a voucher\n"
    assert pool_of(text.replace(" ", "\xa0")) == pool_of(text)


def test_advice_names_no_negative_loss_and_no_pool_of_nothing():
    counts = dict.fromkeys(("generated", "tasks", "passed", "graded", "errors", "not_run"), 0)
    alone = CurvePoint(
        agent="a",
        among=0,
        too_long=1,
        paired=9,
        lost=[],
        **counts,
        accuracy=None,
        applying=Estimate(value=0.5, low=0.2, high=0.8),
        finding=None,
    )
    gain = Estimate(value=-0.4, low=-0.7, high=-0.1)
    rows = [alone, alone.model_copy(update={"among": 10, "finding": gain})]
    advice = describe(rows, Hiding([], {}, [], [])).advice
    assert "show no loss from finding the rule among 10 other rules." in advice
    assert "too long even with their rules alone" in advice
