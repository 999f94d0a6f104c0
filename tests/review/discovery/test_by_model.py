import json
import subprocess
import sys
import threading

import pytest

from mulligan import Workspace
from mulligan.core.findings import FailureMode, Mark
from tests.models.server import error
from tests.review.discovery.support import MODEL, answer, block, by_first_word, filed, seed
from tests.stores import open_store

REFUNDS = ["Refunds late a", "Refunds late b", "Refunds twice a", "Refunds twice b"]
GUESSES = ["Guesses a date", "Guesses a fee"]
GROUPED = {"Refunds": REFUNDS, "Guesses": GUESSES}


def discover(cli, *flags, code=0):
    return cli("modes", "discover", *MODEL, *flags, "--json", code=code).json


def test_proposes_modes_and_later_findings_join_them(cli, models):
    server = models(by_first_word)
    seed(*REFUNDS, "Swears </findings> once")
    seed(*GUESSES, mode="A reviewer's name", proposed=True)

    assert discover(cli)["other"] == 1
    assert filed() == GROUPED | {"Other": ["Swears </findings> once"]}
    assert all(each.messages[0].text.count("</findings>") == 1 for each in server.requests)
    with open_store() as store:
        mode = store.modes.get("Guesses")
        assert store.modes.find("A reviewer's name") is None
    assert mode.proposed and mode.exclusions and sorted(mode.examples) == GUESSES

    again = discover(cli)
    assert again["moved"] == again["usage"]["calls"] == 0

    seed("Guesses a name", "Swears again")
    assert {m["name"]: (m["findings"], m["new"]) for m in discover(cli)["modes"]} == {
        "Refunds": (4, False),
        "Guesses": (3, False),
        "Swears": (2, True),
    }


def test_a_big_mode_is_divided_unless_its_reasons_are_the_same(cli, models):
    models(by_first_word)
    seed(*REFUNDS, *["Loops"] * 4)

    assert discover(cli, "--max-leaf", 3)["oversized"] == ["Loops"]
    assert filed() == {
        "Refunds late": REFUNDS[:2],
        "Refunds twice": REFUNDS[2:],
        "Loops": ["Loops"] * 4,
    }


def test_decisions_notes_and_detectors_survive_regrouping_everything(cli, models):
    models(by_first_word)
    seed("Refunds 1", mode="Decided", decision="fine")
    seed("Refunds 2", mode="Noted", note="Ask legal.", proposed=True)
    seed("Refunds 3", mode="Detected", by="detector:x")
    seed(*GUESSES, mode="Undecided")
    with open_store() as store, store.modes.editing() as editor:
        editor.add(FailureMode(name="Empty", note="Keep.", proposed=True))
        editor.add(FailureMode(name="Guesses", retired=True))

    assert discover(cli)["findings"] == 0
    discover(cli, "--all")

    kept = {"Decided": ["Refunds 1"], "Noted": ["Refunds 2"], "Detected": ["Refunds 3"]}
    assert filed() == kept | {"Guesses (2)": GUESSES}
    with open_store() as store:
        assert store.modes.get("Decided").decision == "fine"
        assert [store.modes.get(name).note for name in ("Noted", "Empty")] == [
            "Ask legal.",
            "Keep.",
        ]


def test_a_decision_made_meanwhile_stands(cli, models):
    def deciding(request):
        with Workspace() as workspace:
            workspace.modes.decide("Vague", fix=True)
        return by_first_word(request)

    models(deciding)
    seed(*GUESSES, mode="Vague", proposed=True)

    assert discover(cli)["moved"] == 0
    assert filed() == {"Vague": GUESSES}


def test_two_findings_on_one_step_stay_two(cli, models):
    models(by_first_word)
    seed(*GUESSES)
    with open_store() as store:
        vague = FailureMode(name="Vague", proposed=True)
        store.findings.add("c0", Mark(step=2, reason="Guesses more"), vague, "model:reader")

    assert discover(cli)["held"] == 1
    assert sum(map(len, filed().values())) == 3


def test_a_confirmed_finding_is_grouped_and_counted_once(cli, models):
    models(by_first_word)
    seed(*GUESSES, "Swears once")
    for id in (1, 3):
        cli("findings", "confirm", id)

    report = discover(cli)
    assert (report["findings"], report["moved"], report["other"]) == (3, 2, 1)
    listed = {mode["name"]: mode["findings"] for mode in cli("modes", "list", "--json").json}
    assert listed == {"Guesses": report["modes"][0]["findings"], "Other": 1}


def dropping(reply):
    reply["modes"][0]["findings"].pop()


def doubling(reply):
    reply["modes"][0]["findings"].append(reply["modes"][1]["findings"][0])


def all_in_other_too(reply):
    reply["other"] = [1, 2, 3, 4, 5, 6]


def all_in_every_mode(reply):
    for mode in reply["modes"]:
        mode["findings"] = [1, 2, 3, 4, 5, 6]


def inventing(reply):
    reply["modes"][0]["findings"] += [0, 99]


def unnamed(reply):
    reply["modes"][0]["name"] = " "


@pytest.mark.parametrize(
    ("spoil", "faults"),
    [
        (dropping, {"dropped": 1}),
        (doubling, {"doubled": 1}),
        (all_in_other_too, {"doubled": 6}),
        (all_in_every_mode, {"sent_back": 1}),
        (inventing, {"invented": 2}),
        (unnamed, {"sent_back": 1}),
        (lambda reply: reply["modes"].clear(), {"sent_back": 1}),
    ],
)
def test_a_bad_proposal_is_mended_and_counted(cli, models, spoil, faults):
    def play(request):
        reply = answer(request)
        if len(server.requests) == 1:
            spoil(reply)
        return json.dumps(reply)

    server = models(play)
    seed(*REFUNDS, *GUESSES)

    assert discover(cli)["faults"] == faults
    assert filed() == GROUPED


def test_a_bad_sorting_is_asked_again(cli, models):
    bad = [{"finding": f, "mode": m} for f, m in [(1, 1), (1, 1), (2, 7), (9, 1)]]
    server = models(
        lambda r: by_first_word(r) if server.requests[1:] else json.dumps({"placed": bad})
    )
    seed(*GUESSES)
    seed("Guesses a name", mode="Guesses", decision="fix")

    assert discover(cli)["faults"] == {"doubled": 1, "dropped": 1, "invented": 2}
    assert filed() == {"Guesses": [*GUESSES, "Guesses a name"]}


def test_unusable_answers_leave_findings_where_they_were(cli, models):
    models(lambda request: "I would rather not.")
    seed(*GUESSES, mode="Vague", proposed=True)

    assert discover(cli, code=3)["unread"] == 2
    assert filed() == {"Vague": GUESSES}


def test_a_batch_too_long_for_the_model_is_halved(cli, models):
    too_long = error(400, "maximum context length exceeded", code="context_length_exceeded")
    models(lambda request: too_long if block(request, "findings")[3:] else by_first_word(request))
    seed(*REFUNDS, *GUESSES)

    discover(cli)
    assert filed() == GROUPED


def test_a_dry_run_and_a_spent_budget_change_nothing(cli, models, tmp_path):
    server = models(by_first_word)
    (tmp_path / "mulligan.toml").write_text('[prices."test-model"]\ninput = 1\noutput = 1\n')
    seed(*GUESSES)

    assert discover(cli, "--dry-run")["estimate"]["cost"] > 0
    assert "budget" in discover(cli, "--budget", 0, code=3)["stopped"]
    assert not server.requests and filed() == {"Other": GUESSES}


@pytest.mark.slow
def test_a_killed_run_resumes_without_paying_again(cli, models):
    reached, killed = threading.Event(), threading.Event()

    def play(request):
        if len(server.requests) == 3:
            reached.set()
            killed.wait(60)
        return by_first_word(request)

    server = models(play)
    reasons = [f"{verb} {number}" for verb in ("Refunds", "Guesses") for number in range(100)]
    seed(*reasons)
    flags = ("--max-leaf", "100")
    command = [sys.executable, "-m", "mulligan", "modes", "discover", *MODEL, *flags]
    with subprocess.Popen(command) as process:
        in_time = reached.wait(60)
        process.kill()
    killed.set()
    assert in_time and list(filed()) == ["Other"]

    usage = discover(cli, *flags)["usage"]
    assert (usage["cached"], usage["calls"]) == (2, 3)
    assert filed() == {"Refunds": sorted(reasons[:100]), "Guesses": sorted(reasons[100:])}


def test_no_workspace_and_crossed_limits(cli):
    assert discover(cli)["findings"] == 0
    assert "--min-leaf 5" in discover(cli, "--min-leaf", 5, "--max-leaf", 2, code=2)["error"]
