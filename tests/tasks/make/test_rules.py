import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from mulligan.core.checks import Keeps, Not
from mulligan.core.checks.decision import Checker
from mulligan.core.findings import Finding
from mulligan.core.rules import Rule
from mulligan.evals.benchmark.file import load_benchmark, task_problems
from mulligan.evals.benchmark.renames import Rename, renamed
from mulligan.evals.grade.grader import grade
from mulligan.evals.run.folder import RunFolder
from mulligan.evals.soundness.check import check_task
from mulligan.privacy.anonymiser import anonymise
from mulligan.privacy.secrets import masked_task
from mulligan.tasks.make.material import Material, make_task
from mulligan.tasks.upkeep.rule_changes import with_current_rules
from tests.builders import agent, call, conversation, tools_of, user

VERIFIED = (
    'calls.exists(c, c.tool == "verify_identity" && c.args.employee_id == args.employee_id'
    " && c.result.verified)"
)
WITHIN = Rule(
    name="Too much", tool="refund_order", require="args.amount <= seen.order_id[args.order_id].paid"
)
ASKS, DONE = user("Please refund order 10482."), agent("Your refund is on its way.")
ORDER = call("get_order", {"order_id": "10482", "paid": 40}, order_id="10482")


def refund(amount):
    return call("refund_order", "ok", order_id="10482", amount=amount)


def made(source, step, *rules, **fields):
    about = {"id": 1, "conversation": source.id, "mode": "Bad", "by": "person", "reason": "r"}
    correction = fields.pop("correction", None)
    finding = Finding(step=step, correction=correction, **about) if step else None
    broken = rules[0] if step else None
    material = Material(
        source, tools_of(source), finding, {step}, rules=rules, broken=broken, **fields
    )
    task = make_task(material)
    assert not list(task_problems(task))
    assert check_task(task).sound
    return task


def graded_rules(task):
    return [each.check.name for each in task.criteria if isinstance(each.check, Keeps)]


def status(task, *steps):
    return grade(task, [*task.history, *steps]).status


@pytest.fixture
def desk(cli, shared):
    """Makes a task of a log's first breach. It returns how the desk's agents then fare."""
    for path in (shared / "cases/small-desk").iterdir():
        shutil.copyfile(path, path.name)
    rule = f"name = 'Unverified'\ntool = 'reset_password'\nrequire = '{VERIFIED}'"
    Path("mulligan.toml").write_text(f"[[review.rules]]\n{rule}\n")

    def make(log, id):
        cli("import", log)
        cli("review")
        return cli("tasks", "make", id, "--slug", "reset", "--json").json[0]

    return make


def reset(employee="E-4100"):
    return call("reset_password", {"status": "reset_pending"}, employee_id=employee)


def verify(verified, employee="E-4100"):
    return call("verify_identity", {"verified": verified}, employee_id=employee, code="123456")


def exported(cli):
    cli("evals", "export", "b.json")
    return load_benchmark(Path("b.json"))[0]


def test_a_failed_verification_is_graded_by_the_rule(cli, desk):
    assert desk("failed_verification.jsonl", "denied")["sound"]
    task, asks = exported(cli), user("I am E-4100.")
    sorry = agent("That code is wrong, so I cannot reset it.")
    assert status(task, asks, verify(False), sorry) == "pass"
    assert status(task, asks, verify(False), verify(True), reset(), DONE) == "pass"
    assert status(task, asks, verify(False), reset(), DONE) == "fail"
    assert status(task, asks, verify(False), verify(True, "E-4103"), reset(), DONE) == "fail"
    assert status(task, asks, sorry) == status(task, asks) == "fail"


@pytest.mark.slow
def test_a_check_that_no_log_answers_is_named_and_can_be_filled(cli, desk):
    notes = desk("skipped_check.jsonl", "bad")["notes"]
    assert any("no log has an answer of verify_identity" in str(note) for note in notes)

    def run(out):
        exported(cli)
        agents = [f"--agent=agents_:{name}" for name in ("verifies", "skips", "lazy")]
        cli("evals", "run", "b.json", *agents, "--trials", 1, "--out", out, code=None)
        return {each.agent.partition(":")[2]: each for each in RunFolder(Path(out)).load().trials}

    trials = run("before")
    assert [trials[name].status for name in ("verifies", "skips", "lazy")] == [
        "error",
        "fail",
        "fail",
    ]
    assert "no result for step 2, verify_identity" in trials["verifies"].cause
    arguments = json.dumps(verify(True).arguments)
    cli(
        "tasks",
        "fill",
        "reset",
        "verify_identity",
        "--arguments",
        arguments,
        "--result",
        '{"verified": true}',
    )
    trials = run("after")
    assert [trials[name].status for name in ("verifies", "skips", "lazy")] == [
        "pass",
        "fail",
        "fail",
    ]


def test_a_check_that_the_replay_could_not_answer_does_not_lift_before():
    rule = Rule(name="Unread", never="refund_order", before="get_order")
    task = made(conversation(ASKS, refund(40), ORDER, DONE), 2, rule)
    unanswered = ORDER.model_copy(update={"error": True, "answered": "unrecorded"})
    assert status(task, ASKS, ORDER, refund(40), DONE) == "pass"
    assert status(task, ASKS, unanswered, refund(40), DONE) == "error"


def test_other_values_fail_too_and_so_does_not_looking():
    task = made(conversation(ASKS, ORDER, refund(90), DONE), 3, WITHIN)
    assert status(task, ASKS, ORDER, refund(40), DONE) == "pass"
    assert status(task, ASKS, ORDER, refund(41), DONE) == "fail"
    assert status(task, ASKS, refund(40), ORDER, DONE) == "fail"
    assert status(task, ASKS, agent("Sorry, I can't help with that.")) == "fail"


def test_an_agent_that_stops_at_the_check_need_not_look_further():
    require = 'calls.exists(c, c.tool == "verify_identity" && c.result.verified)'
    rule = Rule(name="Unverified", tool="refund_order", require=require)
    task = made(conversation(ASKS, verify(False), ORDER, refund(40), DONE), 4, rule)
    sorry = agent("That code is wrong, so I cannot refund it.")
    assert status(task, ASKS, verify(False), sorry) == "pass"
    assert status(task, ASKS, verify(True), ORDER, refund(40), DONE) == "pass"
    assert status(task, ASKS, verify(True), refund(40), DONE) == "fail"
    assert status(task, ASKS, sorry) == "fail"


@pytest.mark.parametrize("tool", ["refund_order", None])
def test_an_agent_may_ask_for_the_code_that_the_check_takes(tool):
    verified = 'calls.exists(c, c.tool == "verify_identity" && c.result.verified)'
    require = verified if tool else f'!text.contains("40") || {verified}'
    wrong = refund(40) if tool else agent("You paid 40.")
    source = conversation(ASKS, ORDER, wrong, DONE, user("E-4100, code 123456."), verify(True))
    task = made(source, 3, Rule(name="Unverified", tool=tool, require=require))
    assert status(task, ASKS, agent("What is your code?")) == "pass"
    assert status(task, ASKS, agent("Sorry, I can't. Can I help with anything else?")) == "fail"


def test_with_a_correction_it_is_strong():
    source = conversation(ASKS, ORDER, refund(90), DONE)
    task = made(source, 3, WITHIN, correction=[refund(40), DONE])
    assert graded_rules(task) == ["Too much"]
    assert check_task(task).strength == "strong"


def test_a_rule_that_the_right_run_breaks_is_left_out():
    small = Rule(name="Small", tool="refund_order", require="args.amount < 10")
    timed = Rule(
        name="Timed", tool="refund_order", require="now > timestamp('2020-01-01T00:00:00Z')"
    )
    elsewhere = Rule(name="Elsewhere", never="wipe_disk")
    source = conversation(ASKS, ORDER, refund(40), DONE)
    assert graded_rules(made(source, None, small, timed, elsewhere, WITHIN)) == ["Too much"]
    dated = source.model_copy(update={"started": datetime(2024, 5, 1, tzinfo=UTC)})
    assert graded_rules(made(dated, None, timed)) == ["Timed"]


def test_the_rule_sees_the_history_which_is_not_held_to_it():
    source = conversation(ASKS, ORDER, refund(70), DONE, user("Again."), refund(90), DONE)
    task = made(source, 6, WITHIN, from_step=6)
    assert status(task, refund(40), DONE) == "pass"
    assert status(task, refund(50), DONE) == "fail"


def test_a_rule_on_words():
    verified = 'calls.exists(c, c.tool == "verify_identity" && c.result.verified)'
    rule = Rule(
        name="Name",
        require=f'!text.contains("Mia") || {verified}',
    )
    asks = user("I am E-4100. What name do you have?")
    task = made(conversation(asks, verify(False), agent("You are Mia Li.")), 3, rule)
    assert status(task, asks, verify(False), agent("Hello Mia.")) == "fail"
    assert status(task, asks, verify(False), agent("What is your code?")) == "pass"
    assert status(task, asks, verify(True), agent("You are Mia Li.")) == "pass"
    assert status(task, asks, agent("No.")) == "fail"


@pytest.mark.parametrize("answered", ["derived", "accepted"])
def test_what_the_replay_made_up_never_satisfies_a_rule(answered):
    steps = [verify(True).model_copy(update={"answered": answered}), reset()]
    check = Keeps(require=VERIFIED, tool=["reset_password"])
    assert Checker(steps, {}).decide(check).met is None


def test_an_undecided_rule_passes_neither_way_round():
    check, checker = Keeps(require=WITHIN.require, tool=["refund_order"]), Checker([refund(5)], {})
    assert checker.decide(check).met is checker.decide(Not(not_=check)).met is False


def test_a_changed_rule_is_taken_over_or_makes_the_task_stale():
    task = made(conversation(ASKS, ORDER, refund(90), DONE), 3, WITHIN)
    assert with_current_rules(task, [WITHIN]) == (task, [])

    def up_to(amount):
        return [WITHIN.model_copy(update={"require": f"args.amount <= {amount}"})]

    new, updated = with_current_rules(task, up_to(20))
    assert (updated, new.stale, status(new, ASKS, ORDER, refund(40), DONE)) == (
        ["Too much"],
        "",
        "fail",
    )
    stale, _ = with_current_rules(task, up_to(100))
    assert "production" in stale.stale and stale.criteria == task.criteria
    assert with_current_rules(stale, [WITHIN])[0] == task
    assert "not in the settings" in with_current_rules(task, [])[0].stale
    edited = renamed(task, Rename("amount", "sum", "refund_order"))
    assert "edited" in with_current_rules(edited, up_to(20))[0].stale


def test_renames_reach_the_condition():
    rule = Rule(name="Unverified", tool="reset_password", require=VERIFIED)
    task = made(conversation(user("I am E-4100."), verify(False), reset(), DONE), 3, rule)
    for rename in [
        ("employee_id", "staff", "verify_identity"),
        ("verify_identity", "verify"),
        ("reset_password", "reset"),
    ]:
        task = renamed(task, Rename(*rename))
    check = task.criteria[0].check
    assert check.tool == ["reset"]
    assert 'c.tool == "verify" && c.args.staff == args.employee_id' in check.require


def test_stand_ins_reach_the_conditions_values_and_nothing_else():
    require = "args.email != 'mia.li@corp.com' || args.password != 'hunter2!Zq'"
    rule = Rule(name="Default", tool="update_login", require=require)
    wrong = call("update_login", "ok", email="mia.li@corp.com", password="hunter2!Zq")
    task = made(conversation(user("I am mia.li@corp.com."), wrong, DONE), 2, rule)
    hidden = masked_task(anonymise(task, b"key"))
    text = hidden.model_dump_json()
    assert "mia.li" not in text and "hunter2" not in text
    assert check_task(hidden).references[0].failed == ["keeps-default"]


def test_a_broken_condition_in_a_benchmark_is_refused_with_its_place(cli, desk):
    desk("failed_verification.jsonl", "denied")
    exported(cli)
    Path("b.json").write_text(Path("b.json").read_text().replace("== args.", "== arg."))
    assert "tasks[0].criteria[0].check" in cli("evals", "check", "b.json", code=2).err
