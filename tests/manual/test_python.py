"""The guide to Python, executed; and the README's loop on real logs, by command and from Python."""

import asyncio
import shutil
from pathlib import Path

import pytest

import mulligan
from tests.manual.pages import FENCED, ROOT


def follow_the_guide(capsys):
    """A text block is all that the Python block before it prints."""
    shutil.copy(ROOT / "examples/it-desk.jsonl", ".")
    page, names, compared = ROOT / "docs/guides/python.md", {}, 0
    for language, block in FENCED.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(block, names)
        else:
            assert capsys.readouterr().out == block
            compared += 1
    assert compared


def test_the_guide(capsys):
    follow_the_guide(capsys)


def test_the_guide_inside_an_event_loop(capsys):
    async def notebook():
        follow_the_guide(capsys)

    asyncio.run(notebook())


AGENT = "def answer(messages, toolbox):\n    return 'I cannot do that.'\n"


@pytest.mark.slow
def test_the_readme_s_loop_gives_the_same_by_command_and_from_python(cli, shared):
    logs = shared / "data/tau2-runs/airline_gpt-4.1.json"
    Path("my_agent.py").write_text(AGENT)
    run = ("evals", "run", "benchmark.json", "--agent", "my_agent:answer", "--trials", 5)

    cli("import", logs)
    cli("review")
    findings = cli("findings", "list", "--json").json
    cli("modes", "decide", "Failed write", "--fix")
    cli("tasks", "make", "--finding", 1)
    cli("evals", "export", "benchmark.json")
    checked = cli("evals", "check", "benchmark.json", "--json").json
    first = cli(*run, "--out", "run", "--json", code=None).json
    cli("evals", "accept", "run", "baseline.json")
    gated = cli(*run, "--baseline", "baseline.json", "--json", code=None)

    with mulligan.Workspace("other") as workspace:
        workspace.import_logs(logs)
        workspace.review()
        assert [each.model_dump(mode="json") for each in workspace.findings.list()] == findings
        workspace.modes.decide("Failed write", fix=True)
        workspace.tasks.make(finding=1)
        workspace.tasks.export("other.json")
        assert Path("other.json").read_bytes() == Path("benchmark.json").read_bytes()
        assert mulligan.check("other.json").model_dump(mode="json") == checked
        ended = mulligan.run("other.json", "my_agent:answer", trials=5, out="other-run")
        assert ended.summary.model_dump(mode="json") == first["summary"]
        workspace.evals.accept(ended.folder, "other-baseline.json")
    assert Path("other-baseline.json").read_bytes() == Path("baseline.json").read_bytes()
    again = mulligan.run("other.json", "my_agent:answer", trials=5, baseline="baseline.json")
    assert (again.exit_code, again.comparison.verdict) == (gated.code, gated.json["verdict"])
    assert len(again.trials) == 5
