import asyncio
import json
import shutil
from pathlib import Path

import pytest

from mulligan import Workspace
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.jsontext import dumps
from mulligan.diagnose.rules.synthetic import abstract_tasks
from mulligan.evals.benchmark.file import save_benchmark
from mulligan.evals.run.folder import RunFolder
from mulligan.report.document import diagnosis_report
from tests.diagnose.actions.test_audit import write_log

AGENT = "refuser:answer"
OTHER_FILES = [
    '{"messages": []}',
    '{"format": "mulligan.baseline/v1"}',
    "conversation,step,mode,reason\n",
    "# Read me",
    "<!doctype html><title>Our shop</title>",
]


@pytest.fixture
def diagnose():
    with Workspace("elsewhere") as workspace:
        yield workspace.diagnose


@pytest.mark.parametrize("text", OTHER_FILES)
def test_a_file_of_another_kind_is_refused_before_the_work(diagnose, text):
    file = Path("mine.json")
    file.write_text(text)
    for attempt in (
        lambda: diagnose.audit.export(file),
        lambda: diagnose.efficiency(html=file),
        lambda: diagnose.robustness("none.json", agent=AGENT, html=file),
        lambda: diagnose.rules(agent=AGENT, html=file),
        lambda: diagnose.probe(model="m", html=file),
        lambda: diagnose.probe(model="m", labels="gold", save=file),
    ):
        with pytest.raises(MulliganError) as refused:
            attempt()
        assert refused.value.code == "file_of_another_kind"
    assert (file.read_text(), Path("elsewhere").exists()) == (text, False)


def test_a_diagnosis_replaces_its_own_report(diagnose):
    for _ in range(2):
        assert diagnose.efficiency(write_log(), html="plot.html").html == Path("plot.html")
    assert "Nothing could be measured" in Path("plot.html").read_text()


@pytest.mark.parametrize(
    ("before", "after", "encoding"),
    [
        (",ask,,", ",ask,ok,", "utf-8"),
        (",ask,,", ",ask,no idea,", "utf-16"),
        ("Which café?", "Which café?,a remark", "utf-8"),
        (",", ";", "cp1252"),
    ],
)
def test_an_audit_sheet_is_replaced_only_while_untouched(diagnose, before, after, encoding):
    sheet = Path("a.csv")
    for sample in (2, 5):
        assert diagnose.audit.export(sheet, logs=write_log(), sample=sample).replies == sample
    worked = sheet.read_text("utf-8-sig").replace(before, after).encode(encoding)
    sheet.write_bytes(worked)
    with pytest.raises(MulliganError) as refused:
        diagnose.audit.export(sheet, logs="log.jsonl")
    assert (refused.value.code, sheet.read_bytes()) == ("audit_sheet_filled_in", worked)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("size", {"size": [10, 0]}),
        ("count", {"count": 101}),
        ("pool", {"pool": "policy.md"}),
        ("agent", {"agent": []}),
        ("trials", {"trials": 0}),
        ("concurrency", {"concurrency": 0}),
    ],
)
def test_a_bad_value_is_named(diagnose, name, given):
    with pytest.raises(BadOption) as refused:
        diagnose.rules(**{"agent": AGENT, "count": 1} | given)
    assert refused.value.where == name


def test_a_bad_choice_gets_the_nearest(diagnose):
    with pytest.raises(BadOption, match='Did you mean "names"'):
        diagnose.robustness("none.json", agent=AGENT, channel="name")


def test_python_in_a_loop_gets_what_the_command_prints(diagnose, cli):
    Path("refuser.py").write_text("def answer(messages, toolbox): return 'No.'")
    tasks, rules = abstract_tasks(2, seed=0)
    save_benchmark(Path("b.json"), [tasks[0], tasks[1].model_copy(update={"retired": "old"})])
    Path("pool.json").write_text(json.dumps({rule.id: rule.text for rule in rules}))

    async def in_a_notebook():
        return diagnose.rules("b.json", pool="pool.json", agent=AGENT, size=1)

    found = asyncio.run(in_a_notebook())
    assert found.run.is_relative_to(Path("elsewhere").absolute())
    assert found.left_out == {tasks[1].slug: "retired"}
    assert [(row.among, row.graded) for row in found.rows] == [(0, 1), (1, 1)]
    assert not Path(".mulligan").exists()
    flags = ("--pool", "pool.json", "--agent", AGENT, "--size", 1, "--json")
    printed = cli("diagnose", "rules", "b.json", *flags).json
    assert printed | {"run": None} == json.loads(dumps(found)) | {"run": None}


def test_a_diagnosis_of_an_earlier_release_still_shows():
    shutil.copytree(Path(__file__).parents[1] / "promises/0.2.0/buried", "run")
    file, warning = Path("run/diagnoses/rules.json"), "one trial broke. To finish, add --resume."
    file.write_text(json.dumps(json.loads(file.read_text()) | {"warnings": [warning]}))
    [diagnosis] = RunFolder(Path("run")).diagnoses()
    assert "One trial broke. To finish, add --resume." in diagnosis_report(diagnosis)
