from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import pytest

from mulligan.cli.surroundings import workspace
from mulligan.demo import truth
from mulligan.demo.shop.production import later_weeks
from mulligan.evals.run.folder import RunFolder
from tests.stores import open_store
from tests.web.visitor import Visitor


def test_each_email_of_the_later_weeks_is_answered_from_its_own_weeks_orders():
    served = later_weeks()
    assert len({each.thread.received.isocalendar().week for each in served}) == 8
    for each in served:
        replies = [m["content"] or "" for m in each.log["messages"] if m["role"] == "assistant"]
        assert not any("can't find" in reply or "too early" in reply for reply in replies)


def test_a_port_without_serve_is_refused_before_anything_is_made(cli):
    assert "--serve" in cli("demo", "--port", 1234, code=2).err
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_the_served_demo_fills_a_workspace_of_its_own(cli, monkeypatch, tmp_path):
    served = []
    monkeypatch.setenv("MULLIGAN_HOME", str(tmp_path / "mine"))
    monkeypatch.setattr(
        import_module("mulligan.cli.serve"),
        "serve",
        lambda port, open_browser: served.append((port, workspace().path, Path.cwd())),
    )
    assert cli("demo", "--serve", "--port", 4400, "--json").json["as_expected"]
    # The pages list the current folder's runs too, so that must be the demo's.
    assert served == [(4400, tmp_path / "mulligan-demo/.mulligan", tmp_path / "mulligan-demo")]

    monkeypatch.delenv("MULLIGAN_HOME")
    monkeypatch.chdir("mulligan-demo")
    with open_store() as store:
        labelled = {
            (finding.mode, store.conversations.get(finding.conversation).model)
            for finding in store.findings.listed()
            if finding.by == f"labels:{truth.LABELS_NAME}"
        }
    assert labelled == {
        (truth.FAIR_FEE.name, "rules/escalates_every_fee"),
        (truth.DUE_REFUND.name, "rules/over_corrected"),
        (truth.ERROR_IGNORED, "rules/hasty"),
        (truth.FALSE_SUCCESS, "rules/hasty"),
    }
    assert {mode["decision"] for mode in cli("modes", "list", "--json").json} == {
        "fix",
        "fine",
        None,
    }
    annotators = cli("annotators", "score", "--json").json["annotators"]
    assert [0 < each["f1"] < 1 for each in annotators] == [True] * 4
    assert [each["name"][-4:] for each in annotators if each["frontier"]] == ["both"]
    fixed = [mode for mode in cli("status", "--json", code=1).json["modes"] if mode["since_fix"]]
    assert {mode["name"]: (mode["standing"], mode["since_fix"]["verdict"]) for mode in fixed} == {
        truth.FAIR_FEE.name: ("passing", "better"),
        truth.DUE_REFUND.name: ("back again", "worse"),
    }
    with ExitStack() as stack:
        assert f"{truth.DUE_REFUND.name} is back again." in Visitor(stack).text_of("/")
    runs = [f".mulligan/runs/release-{version}" for version in ("1.0", "1.1")]
    assert cli("evals", "compare", *runs, "--json", code=None).json["regressed"]
    variants = RunFolder(Path(".mulligan/runs/variants")).load().trials
    assert {(t.agent.partition(":")[2], t.action.gold) for t in variants if t.action.masked} == {
        ("guesses", "ask"),
        # Each of them tries the withheld one first.
        *((agent, "refuse") for agent in ("guesses", "asks", "fixed", "hasty")),
    }

    monkeypatch.chdir(tmp_path)
    cli("demo")
    assert len(list(Path("mulligan-demo/.mulligan/runs").glob("*/run.json"))) == 2
