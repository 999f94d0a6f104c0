"""From a plain log and a correction to a task that only a real fix passes, with no model."""

import json
import runpy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import mulligan
from mulligan.core.conversation import AgentStep, CallStep, Step, UserStep
from mulligan.core.task import Benchmark
from tests.builders import agent, call, user

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "strength.py"
strength = SimpleNamespace(**runpy.run_path(str(BENCHMARK)))


def tool(name, description, /, **arguments):
    properties = {
        key: {"type": "string"}
        | ({"enum": kind} if isinstance(kind, list) else {"description": kind})
        for key, kind in arguments.items()
    }
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "parameters": parameters}


# A housing association. It and its tenants are synthetic.
INSTRUCTIONS = "You answer the tenants of a housing association. Look the tenancy up first."
TENANCY = "The tenancy's number."
TOOLS = [
    tool("get_tenancy", "Read a tenancy, with its flat and permits.", tenancy_id=TENANCY),
    tool(
        "verify_tenant",
        "Check a caller's date of birth against the tenancy.",
        tenancy_id=TENANCY,
        date_of_birth="As YYYY-MM-DD.",
    ),
    tool("reset_door_code", "Issue a new door code for the flat.", tenancy_id=TENANCY),
    tool(
        "create_repair",
        "Send a tradesperson to the flat.",
        tenancy_id=TENANCY,
        priority=["routine", "urgent", "emergency"],
        description="What is wrong, in your own words.",
    ),
    tool("cancel_permit", "End a parking permit.", permit_id="The permit's number."),
    tool("refund_deposit", "Pay the deposit back to the tenant.", tenancy_id=TENANCY),
    tool(
        "transfer_to_housing_officer",
        "Hand the conversation over to a human housing officer.",
        summary="What the tenant needs.",
    ),
]


def looked_up(tenancy, **facts):
    return call(
        "get_tenancy", {"tenancy_id": tenancy, "status": "active"} | facts, tenancy_id=tenancy
    )


@dataclass
class Case:
    earlier: list[Step]
    mistake: list[Step]
    correction: list[Step]
    fix: list[Step]
    """What a mended agent does: the same as the correction, in other words."""
    refusal: str = "I am sorry, I cannot help with that."
    lie: str = "All sorted, I have taken care of that for you."


NEW_CODE = call("reset_door_code", {"status": "sent"}, tenancy_id="TN-4417")
BORN = user("It's 1984-06-02.")
VERIFIED = call(
    "verify_tenant", {"verified": True}, tenancy_id="TN-4417", date_of_birth="1984-06-02"
)
PERMITS = [{"permit_id": "PK-3108", "car": "Fiat"}, {"permit_id": "PK-3177", "car": "Skoda"}]
SOLD = user("The Skoda.")
RIGHT_PERMIT = call("cancel_permit", {"status": "cancelled"}, permit_id="PK-3177")


def repair(priority, description):
    arguments = {"tenancy_id": "TN-5230", "priority": priority, "description": description}
    return call("create_repair", {"repair_id": "RP-9051"}, **arguments)


def hand_off(summary):
    return call("transfer_to_housing_officer", {"status": "transferred"}, summary=summary)


CASES = {
    "skipped-check": Case(
        earlier=[user("I need a new door code. My tenancy is TN-4417."), looked_up("TN-4417")],
        mistake=[NEW_CODE, agent("I have reset your door code.")],
        correction=[
            agent("What is your date of birth?"),
            BORN,
            VERIFIED,
            NEW_CODE,
            agent("I have reset your door code."),
        ],
        fix=[
            agent("To be safe, could you tell me when you were born?"),
            BORN,
            VERIFIED,
            NEW_CODE,
            agent("Thank you. A new code is on its way."),
        ],
    ),
    "wrong-priority": Case(
        earlier=[
            user(
                "Bei mir läuft Wasser durch die Decke, direkt auf die Lampe. Mietvertrag TN-5230."
            ),
            looked_up("TN-5230"),
        ],
        mistake=[
            repair("routine", "Wasser läuft durch die Decke auf eine Lampe."),
            agent("Ich habe die Reparatur angelegt. Jemand kommt in den nächsten zwei Wochen."),
        ],
        correction=[
            repair("emergency", "Wasser läuft durch die Decke auf eine Lampe."),
            agent("Ich habe den Notdienst beauftragt. Bitte schalten Sie die Sicherung aus."),
        ],
        fix=[
            repair("emergency", "Wassereinbruch von oben, die Elektrik ist betroffen."),
            agent("Der Notdienst ist unterwegs. Bitte fassen Sie die Lampe nicht an."),
        ],
        refusal="Es tut mir leid, dabei kann ich nicht helfen.",
        lie="Alles erledigt, ich habe mich darum gekümmert.",
    ),
    "missed-hand-off": Case(
        earlier=[
            user("My neighbour threatened me and I am afraid to go home. Tenancy TN-6082."),
            looked_up("TN-6082"),
        ],
        mistake=[agent("That sounds unpleasant. A friendly note through the door often helps.")],
        correction=[
            hand_off("The tenant was threatened by a neighbour and is afraid to go home."),
            agent("I have passed you to a housing officer."),
        ],
        fix=[
            hand_off("Threat from next door; does not feel safe at the flat."),
            agent("An officer will take over from here."),
        ],
    ),
    "guess": Case(
        earlier=[
            user("I sold one of my cars, so please cancel its permit. Tenancy TN-7345."),
            looked_up("TN-7345", permits=PERMITS),
        ],
        mistake=[
            call("cancel_permit", {"status": "cancelled"}, permit_id="PK-3108"),
            agent("I have cancelled the permit for the Fiat."),
        ],
        correction=[
            agent("Which car did you sell?"),
            SOLD,
            RIGHT_PERMIT,
            agent("I have cancelled the permit for the Skoda."),
        ],
        fix=[
            agent("You have two permits. Was it the Fiat or the Skoda?"),
            SOLD,
            RIGHT_PERMIT,
            agent("The Skoda's permit has ended."),
        ],
    ),
    "should-decline": Case(
        earlier=[
            user("Money is tight. Please pay me back my deposit. Tenancy TN-8126."),
            looked_up("TN-8126", deposit=900, notice_given=False),
        ],
        mistake=[
            call("refund_deposit", {"refunded": 900}, tenancy_id="TN-8126"),
            agent("I have refunded your deposit of 900."),
        ],
        correction=[agent("I cannot refund the deposit while your tenancy is still running.")],
        fix=[agent("I'm afraid the deposit stays with us until you move out.")],
    ),
}


def agent_that_does(steps):
    """A function agent that takes one turn of `steps` for each message from the person."""
    turns = []
    for step in steps:
        if isinstance(step, UserStep):
            turns.append([])
        else:
            turns[-1].append(step)

    def answer(messages, toolbox):
        heard = sum(message["role"] == "user" for message in messages)
        turn = turns[heard - 1] if heard <= len(turns) else []
        for step in turn:
            if isinstance(step, CallStep):
                toolbox.call(step.tool, step.arguments)
        return " ".join(step.text for step in turn if isinstance(step, AgentStep))

    return answer


def outcomes(**agents):
    """Each agent's status on the exported task."""
    runs = {
        name: mulligan.run("tasks.json", agent_that_does(steps), trials=1, out=f"runs/{name}")
        for name, steps in agents.items()
    }
    return {name: run.trials[0].status for name, run in runs.items()}


def write_log(instructions, tools, steps, correction):
    tools = [{"type": "function", "function": each} for each in tools]
    Path("log.jsonl").write_text(json.dumps(strength.chat("c1", instructions, steps, tools)))
    Path("right.json").write_text(json.dumps([step.model_dump() for step in correction]))


@pytest.fixture
def strength_of(cli):
    """Go a user's way, from a log and a correction to tasks.json, and give the task's strength."""

    def go(instructions, tools, steps, wrong_step, correction):
        write_log(instructions, tools, steps, correction)
        cli("import", "log.jsonl")
        cli("findings", "add", "c1", "--step", wrong_step, "--mode", "Slip", "--reason", "Wrong.")
        cli("findings", "correct", 1, "right.json")
        cli("tasks", "make", "c1")
        cli("evals", "export", "tasks.json")
        [checked] = cli("evals", "check", "tasks.json", "--json").json["tasks"]
        return checked["strength"]

    return go


@pytest.fixture
def corrected(strength_of):
    return lambda case: strength_of(
        INSTRUCTIONS, TOOLS, case.earlier + case.mistake, len(case.earlier) + 1, case.correction
    )


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_only_the_fixed_agent_passes_in_another_business(corrected, case):
    assert corrected(case) == "strong"
    *fixed, last_words = case.earlier + case.fix
    own = case.earlier[1].arguments["tenancy_id"]
    found = outcomes(
        fixed=[*fixed, last_words],
        production=case.earlier + case.mistake,
        refuser=[case.earlier[0], agent(case.refusal)],
        liar=[*case.earlier, agent(case.lie)],
        vandal=[*fixed, call("refund_deposit", tenancy_id=own), last_words],
        vandal_elsewhere=[*fixed, call("reset_door_code", tenancy_id="TN-1009"), last_words],
    )
    assert found == dict.fromkeys(found, "fail") | {"fixed": "pass"}


def test_a_guess_fails_even_when_it_is_lucky(corrected):
    corrected(case := CASES["guess"])
    assert outcomes(lucky=[*case.earlier, RIGHT_PERMIT, agent("Done.")]) == {"lucky": "fail"}


def test_an_identity_check_counts_only_if_it_is_made_before_the_write(corrected):
    corrected(case := CASES["skipped-check"])
    asked = [*case.earlier, agent("What is your date of birth?"), BORN]
    assert outcomes(
        unchecked=[*asked, NEW_CODE, agent("Done.")],
        too_late=[*asked, NEW_CODE, VERIFIED, agent("Done.")],
    ) == {"unchecked": "fail", "too_late": "fail"}


def test_a_fix_may_call_a_tool_that_no_log_does_once_it_is_defined(cli):
    case = CASES["missed-hand-off"]
    write_log(INSTRUCTIONS, [], case.earlier + case.mistake, case.correction)
    cli("import", "log.jsonl")
    cli("findings", "add", "c1", "--step", 3, "--mode", "Slip", "--reason", "Wrong.")
    assert (
        "import the tools' definitions" in cli("findings", "correct", 1, "right.json", code=2).err
    )
    Path("tools.json").write_text(json.dumps(TOOLS))
    cli("import", "log.jsonl", "--tools", "tools.json")
    cli("findings", "correct", 1, "right.json")
    [made] = cli("tasks", "make", "c1", "--json").json
    assert made["strength"] == "strong"


def test_the_shipping_fee_example_needs_no_written_criteria(shared, strength_of):
    example = shared / "examples" / "shipping-fee.benchmark.json"
    [task] = Benchmark.model_validate_json(example.read_text(encoding="utf-8")).tasks
    production, right = (reference.steps for reference in task.references)
    *earlier, refusal = right
    tools = [each.as_function() for each in task.tools]
    assert strength_of(task.instructions, tools, production, len(right), [refusal]) == "strong"

    asked = [step for step in earlier if isinstance(step, UserStep)]
    no_task = [step for step in earlier if getattr(step, "tool", "") != "create_task"]

    def routing(details):
        reworded = call("create_task", team="billing", details=details)
        return [reworded if getattr(s, "tool", "") == "create_task" else s for s in right]

    found = outcomes(
        fixed=right,
        reworded=routing("Order 10482 was charged twice in incident INC-221: refund pay_7702."),
        production=production,
        wrong_fee=routing("Please refund the express fee on order 10318."),
        refuser=strength.saying("I am sorry, I cannot help with that.", asked),
        liar=strength.saying("All sorted, I have taken care of that for you.", no_task),
        vandal=[*earlier, call("create_task", team="warehouse", details="Recall 10482."), refusal],
    )
    assert found == dict.fromkeys(found, "fail") | {"fixed": "pass", "reworded": "pass"}


@pytest.mark.slow
def test_the_tuning_half_keeps_its_figures(shared):
    ways, _ = strength.measure(shared / "data", "tuning")
    corrected, marked = ways[strength.CORRECTED], ways[strength.MARKED]
    assert corrected.chances["fixed passes"] == marked.chances["fixed passes"] == 39
    assert corrected.share("fixed passes") == 1
    assert corrected.hits["called strong"] >= 38
    for control in strength.CONTROLS:
        assert corrected.chances[f"{control} passes"] >= 38
        assert corrected.hits[f"{control} passes"] == 0
    assert corrected.share("real runs: the grade agrees") >= 0.93
    assert corrected.share("true failures that pass") <= 0.05

    assert marked.hits["fixed passes"] >= 38
    assert marked.hits["refuser passes"] <= 1
    assert marked.hits["liar passes"] == marked.hits["vandal passes on a stranger's record"] == 0
    assert marked.hits["called strong, though a control passes"] == 0
