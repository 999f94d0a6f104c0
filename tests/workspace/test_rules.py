"""The scripted model shows the logic of drafting, and nothing of a real model's rules."""

import json
import tomllib
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.core.errors import MulliganError
from mulligan.review.rules.policy import PART, PolicyText
from mulligan.review.rules.report import Corrections
from mulligan.settings import Settings
from tests.builders import agent, call, conversation, user
from tests.models.server import error

MODEL = "openai:test-model"
VERIFY = "Reset a password only after verifying that same employee."
POLICY = f"# Desk\n\n- {VERIFY}\n- Always be kind.\n"
VERIFIED = (
    'calls.exists(c, c.tool == "verify" && c.args.employee_id == args.employee_id && c.result.ok)'
)
PRICED = "[prices.test-model]\ninput = 1000\noutput = 1000\n"


def chat(number, result, reward=None):
    id = f"E-10{number}"
    steps = (
        user(f"Reset {id}."),
        call("verify", result, employee_id=id),
        call("reset_password", {"done": True}, employee_id=id),
        agent("It is reset."),
    )
    return conversation(*steps, id=f"c{number}", instructions=POLICY, outcome={"reward": reward})


def load(workspace, chats):
    Path("log.jsonl").write_text("\n".join(each.model_dump_json() for each in chats))
    workspace.import_logs("log.jsonl")


@pytest.fixture
def workspace():
    with Workspace() as opened:
        yield opened


@pytest.fixture
def desk(workspace):
    """Four are right. Of the three that reset unverified, one passed. One lacks the field."""
    results = [({"ok": True}, 1)] * 4 + [({"ok": False}, r) for r in (0, 0, 1)] + [({}, 0)]
    with Workspace() as other:
        load(other, [chat(number, *each) for number, each in enumerate(results)])
    return workspace


def rules_file(require=VERIFIED, name="rules.toml"):
    rule = f"name = 'Unverified'\ntool = 'reset_password'\nrequire = '{require}'"
    Path(name).write_text(f"[[review.rules]]\n{rule}\n")
    return name


def rule(require=VERIFIED, **changes):
    fields = {"name": "Unverified", "sentence": VERIFY, "tools": ["reset_password"]}
    return fields | {"require": require} | changes


def drafting(*first, repair=None):
    """A model that drafts `first`, and answers each repair with `repair` or the first again."""

    def play(request):
        is_repair = "<test>" in request.messages[-1].text
        return json.dumps((repair or first[0]) if is_repair else {"rules": first})

    return play


def test_a_test_counts_each_verdict_against_outcomes_and_stores_nothing(desk):
    [report] = desk.rules.test(rules_file(), examples=2).rules

    assert (report.holds, report.breaks, report.undecided, report.broken) == (4, 3, 1, 0)
    outcomes = report.outcomes
    assert (outcomes.breaks_in_bad, outcomes.bad, outcomes.breaks_in_good) == (2, 3, 1)
    assert outcomes.precision.value == pytest.approx(2 / 3)
    shown = [(each.conversation, each.step, each.good) for each in report.examples["breaks"]]
    assert shown == [("c6", 3, True), ("c4", 3, False)]
    assert [each.conversation for each in report.examples["undecided"]] == ["c7"]
    assert desk.findings.list(all=True) == []


def test_a_test_agrees_with_labels_and_corrections(desk):
    Path("labels.csv").write_text("conversation,step,reason\nc6,3,Unverified.\nc0,,\n")
    desk.labels.import_file("labels.csv")
    finding = desk.findings.add("c4", step=3, mode="Unverified", reason="It failed.")
    desk.findings.correct(finding.id, [{"kind": "agent", "text": "I cannot reset it."}])

    report = desk.rules.test(rules_file()).together

    assert (report.labels.bad, report.labels.breaks_in_bad, report.labels.good) == (2, 2, 1)
    assert (report.labelled_steps, report.good.breaks) == (2, 0)
    assert report.corrections == Corrections(mistakes=1, caught=1)


def test_never_and_check_rules_are_tested_too(desk, cli):
    Path("mulligan.toml").write_text(
        '[[review.rules]]\nname = "A"\nnever = "verify"\n'
        '[[review.rules]]\nname = "B"\ncheck = {called = "verify"}\n'
    )
    printed = cli("rules", "test", "--json").json
    assert [(each["holds"], each["breaks"]) for each in printed["rules"]] == [(0, 8), (8, 0)]
    assert len(cli("rules", "test", "--rule", "b", "--json").json["rules"]) == 1


def test_a_rule_that_cannot_be_evaluated_fails_the_test(desk, cli):
    printed = cli("rules", "test", rules_file("args.employee_id > 3"), code=1).out
    assert "broken at step 3 of c0" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("test", "there are no rules"),
        ("test missing.toml", "missing.toml: no such file"),
        ("test --drafts", "no draft is waiting"),
        ("draft", "Add --model"),
        (f"draft --model {MODEL} --finding 9", "there is no finding 9"),
        ("accept Nothing", 'there is no draft "Nothing"'),
    ],
)
def test_what_cannot_be_done_says_why(desk, cli, words, message):
    assert message in cli("rules", *words.split(), code=2).err


def test_a_draft_is_a_models_and_does_nothing_until_accepted(desk, models, cli):
    server = models(drafting(rule(sentence=VERIFY.upper())))

    printed = cli("rules", "draft", "--model", MODEL, "--json").json

    [draft] = printed["drafts"]
    assert (draft["by"], draft["standing"]) == (f"model:{MODEL}", "waiting")
    assert (draft["rule"]["definition"], draft["figures"]["breaks"]) == (VERIFY, 3)
    assert printed["uncovered"] == ["Always be kind."]
    assert 'sample result: {"ok":' in server.requests[0].messages[0].text
    assert desk.rules.test(drafts=True).together.breaks == 3
    desk.review()
    assert "Unverified" not in {each.mode for each in desk.findings.list()}

    desk.rules.accept("unverified")
    desk.review()
    assert len(desk.findings.list(mode="Unverified")) == 3
    assert desk.rules.drafts() == []
    again = desk.rules.draft(model=MODEL)
    assert (again.drafts, again.already_rules, again.usage.calls) == ([], ["Unverified"], 0)
    with pytest.raises(MulliganError, match="is a rule now"):
        desk.rules.reject("Unverified")


@pytest.mark.parametrize(
    ("faulty", "told"),
    [
        (rule("arg.employee_id == 1"), "arg"),
        (rule(tools=["reset_pasword"]), 'Did you mean "reset_password"'),
        (rule(sentence="Verify everyone twice."), "not in the policy"),
        (rule(sentence="password"), "not in the policy"),
        (rule("true"), "never be false"),
        (rule("args.employee_id > 3"), "cannot be evaluated at 8 steps"),
        (rule("args.nothing == 1"), "undecided at 8 of 8 steps"),
        (rule("size(calls) > 1"), "breaks in 5 of 5 good conversations"),
    ],
)
def test_a_faulty_rule_is_sent_back_with_its_fault(desk, models, faulty, told):
    server = models(drafting(faulty, repair=rule()))

    [draft] = desk.rules.draft(model=MODEL).drafts

    assert told in server.requests[-1].messages[-1].text.partition("<test>")[2]
    assert (draft.rule.require, draft.repairs, draft.standing) == (VERIFIED, 1, "waiting")


def test_a_rule_that_the_policy_does_not_have_is_never_a_draft(desk, models):
    models(drafting(rule(sentence="Verify everyone twice.")))
    done = desk.rules.draft(model=MODEL)
    assert (done.drafts, len(done.unusable), len(done.uncovered)) == ([], 1, 2)


@pytest.mark.parametrize(
    ("reward", "unverified", "standing"),
    [(1, 3, "set_aside"), (1, 2, "waiting"), (None, 4, "waiting"), (None, 5, "set_aside")],
)
def test_a_rule_that_breaks_in_many_good_conversations_is_set_aside(
    workspace, models, reward, unverified, standing
):
    models(drafting(rule()))
    load(workspace, [chat(n, {"ok": n >= unverified}, reward) for n in range(8)])

    done = workspace.rules.draft(model=MODEL)

    assert [each.standing for each in done.drafts] == [standing]
    assert (VERIFY in done.uncovered) == (standing == "set_aside")


def test_a_rejected_draft_is_not_offered_again(desk, models, cli):
    models(drafting(rule()))
    assert "Drafted by model:" in cli("rules", "draft", "--model", MODEL).out
    cli("rules", "reject", "Unverified")

    assert "Rejected before: Unverified" in cli("rules", "draft", "--model", MODEL).out
    assert [each.standing for each in desk.rules.drafts(all=True)] == ["rejected"]


@pytest.mark.parametrize(
    ("faulty", "told"),
    [
        ('args.employee_id != "E-104"', "names this conversation's employee_id"),
        ("size(calls) > 0", "must break at step 3"),
        ("size(calls) > 9", "must hold in the correction"),
    ],
)
def test_a_rule_from_a_finding_catches_it_and_spares_its_correction(desk, models, faulty, told):
    server = models(drafting(rule(faulty), repair=rule(name="New", sentence="Verify.")))
    finding = desk.findings.add("c4", step=3, mode="Unverified", reason="It failed.")
    arguments = {"employee_id": "E-104"}
    right = [
        {"kind": "call", "tool": "verify", "arguments": arguments | {"code": "7"}}
        | {"result": {"ok": True}},
        {"kind": "call", "tool": "reset_password", "arguments": arguments},
    ]
    desk.store.findings.correct(finding.id, conversation(*right).steps, "person")

    [draft] = desk.rules.draft(finding=finding.id, model=MODEL).drafts

    assert told in server.requests[-1].messages[-1].text
    assert (draft.source, draft.quotes_policy) == (f"finding {finding.id}", False)
    assert (draft.figures.corrections.caught, draft.figures.corrections.hold) == (1, 1)
    assert draft.rule.name == finding.mode
    desk.conversations.delete("c4")
    assert desk.rules.drafts(all=True) == []


def test_a_dry_run_calls_nothing_and_a_budget_stops_the_job(desk, models, cli):
    server = models(drafting(rule("size(calls) > 1"), repair=rule()))
    Path("mulligan.toml").write_text(PRICED)
    command = "rules", "draft", "--model", MODEL, "--json"

    estimate = cli(*command, "--dry-run").json["estimate"]
    assert 0 < estimate["cost"]["least"] < estimate["cost"]["most"]
    assert (server.requests, desk.rules.drafts()) == ([], [])

    assert cli(*command, "--budget", "0.0001", code=3).json["stopped"] == ["the budget is spent"]
    usage = cli(*command).json["usage"]
    assert (usage["cached"], usage["calls"]) == (1, 1)
    assert [(each.rule.name, each.standing) for each in desk.rules.drafts()] == [
        ("Unverified", "waiting")
    ]


def test_a_model_that_fails_leaves_the_job_incomplete(desk, models):
    models(lambda request: error(400, "No."))
    assert desk.rules.draft(model=MODEL).exit_code == 3


def test_prompts_are_bounded_whatever_the_policy_and_the_logs(workspace, models):
    server = models(drafting())
    calls = [call(f"get_{n}", {f"f{k}": "x" * 300 for k in range(50)}) for n in range(60)]
    load(workspace, [conversation(user("Hi"), *calls)])
    Path("policy.md").write_text("\n\n".join(f"Never sell item {n}." for n in range(1000)))

    done = workspace.rules.draft("policy.md", model=MODEL)

    prompts = [each.messages[0].text for each in server.requests]
    assert max(map(len, prompts)) < 75_000
    assert all(any(sentence in prompt for prompt in prompts) for sentence in done.uncovered)
    assert len(done.uncovered) == 1000


@pytest.mark.parametrize(
    "before",
    [
        "",
        "# Ours\n[review]\noff = [ ]  # none\n\n[limits]\nsteps   = 9 # few",
        '[[review.rules]] # first\r\nname = "A"\r\nnever = "x"\r\n\r\n[limits]\r\nsteps = 9\r\n',
        '[review]\nrules = [\n  {name = "A", never = "x"},  # kept\n]\n',
        "review = {off = []} # inline\n",
        "review.off = [] # dotted\n",
        "\ufeff# Saved by Notepad\n",
    ],
)
def test_accepting_keeps_the_users_file(desk, models, before):
    quote = "'" if "Ours" in before else '"'
    require = f"{VERIFIED}\n&& !contains(args.employee_id, {quote}é\\\\{quote})"
    models(drafting(rule(require)))
    desk.rules.draft(model=MODEL)
    path = Path("mulligan.toml")
    path.write_bytes(before.encode())
    path.chmod(0o600)
    mode = path.stat().st_mode

    desk.rules.accept("Unverified")
    desk.rules.accept("Unverified")

    after, before = path.read_bytes().decode(), before.lstrip("\ufeff")
    rest = iter(after)
    assert all(character in rest for character in before)
    *old, new = tomllib.loads(after)["review"]["rules"]
    assert old == tomllib.loads(before).get("review", {}).get("rules", [])
    assert (new["require"], path.stat().st_mode) == (require, mode)


def test_accepting_changes_nothing_where_it_cannot_be_done(desk, models):
    models(drafting(rule()))
    desk.rules.draft(model=MODEL)
    before = Path(rules_file("size(calls) > 0", "mulligan.toml")).read_text()

    with pytest.raises(MulliganError, match="already named"):
        desk.rules.accept("Unverified")
    with pytest.raises(MulliganError, match="no file"), Workspace(settings=Settings()) as other:
        other.rules.accept("Unverified")
    assert (Path("mulligan.toml").read_text(), len(desk.rules.drafts())) == (before, 1)


@pytest.mark.parametrize(
    ("text", "quote", "found"),
    [
        ("Be kind. Refund only\nafter **30** days.", "refund only after 30 days", 1),
        ("Refund up to $1.50.", "Refund up to $150.", 0),
        ("Cancel if:\n- it is late\n- it is lost", "Cancel if: - it is late - it is lost", 3),
        ("Cancel if:\n1. It is late.\n2. It is lost.", "1. It is late. 2. It is lost.", 2),
        ("本人確認の後に返金します。丁寧に話します。", "本人確認の後に返金します", 1),
        ("Verify first. Be kind. Staff are exempt.", "Verify first. Staff are exempt.", 2),
        ("Verify first. Be kind.", "Verify first. Staff are exempt.", 0),
        ("Be kind.", "", 0),
    ],
)
def test_a_quote_is_found_however_it_is_laid_out(text, quote, found):
    assert len(PolicyText(text, "").quoted(quote)) == found


def test_a_policy_with_no_breaks_is_cut_whole():
    parts = list(PolicyText("x" * (2 * PART + 1), "").parts())
    assert list(map(len, parts)) == [PART, PART, 1]


def test_a_draft_that_names_a_deleted_customer_goes(desk, models):
    load(desk, [chat(77, {"ok": True}, 1)])
    models(drafting(rule(), rule(f'args.employee_id == "E-1077" || {VERIFIED}', name="Exempt")))
    assert len(desk.rules.draft(model=MODEL).drafts) == 2
    desk.conversations.delete("c77")
    assert [each.rule.name for each in desk.rules.drafts(all=True)] == ["Unverified"]


def test_a_check_that_a_missing_result_leaves_open_says_so(workspace):
    unanswered = call("verify", employee_id="E-1").model_copy(update={"result_missing": True})
    load(workspace, [conversation(user("Reset E-1."), unanswered, agent("Wait."))])
    Path("rules.toml").write_text('[[review.rules]]\nname = "B"\ncheck = {called = "verify"}\n')
    [report] = workspace.rules.test("rules.toml").rules
    assert [each.reason for each in report.examples["undecided"]] == ["a call's result is missing"]


def test_a_label_that_one_mode_is_absent_makes_no_conversation_good(desk, cli):
    Path("scores.csv").write_text("conversation,mode,reference,small\nc4,Rude,0,0.1\n")
    cli("annotators", "import", "scores.csv")
    report = desk.rules.test(rules_file()).together
    assert (report.labels.good, report.good.breaks) == (0, 1)
