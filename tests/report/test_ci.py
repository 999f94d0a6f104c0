from xml.etree.ElementTree import fromstring

from markdown_it import MarkdownIt

from mulligan.evals.gate.baseline import Baseline
from mulligan.evals.gate.comparison import compare
from mulligan.report.ci import junit, markdown
from tests.evals.runs import many, run_of, trial

AWKWARD = "<b>a|b</b> ]]> **[x](y)** `z` \x1b[31m\x00 &amp; \\"


def marks(xml):
    return {case.get("name"): case[0].tag for case in fromstring(xml).iter("testcase")}


def test_junit_tells_failures_from_errors():
    xml = junit(run_of({"a": "pp", "b": "pf", "c": "pe", "d": "p"}), None)
    assert marks(xml) == {"a": "system-out", "b": "failure", "c": "error", "d": "error"}
    assert [fromstring(xml).get(name) for name in ("tests", "failures", "errors")] == list("412")


def test_with_a_baseline_junit_fails_only_what_blocks():
    before = run_of({"known": "fffff", "broken": "ppppp", "gone": "ppppp"})
    run = run_of({"known": "fffff", "broken": "fffff"})
    assert marks(junit(run, compare(Baseline.of(before), run))) == {
        "known": "skipped",
        "broken": "failure",
        "gone": "error",
        "(the gate)": "failure",
    }


def test_users_text_stays_text():
    run = run_of({"a": ""}, AWKWARD, trials=1)
    run.trials.append(trial("a", "f", agent=AWKWARD, cause=f"{AWKWARD}\n# @team"))
    assert "<b>a|b</b> ]]>" in fromstring(junit(run, None)).find(".//failure").text
    text = markdown(run, compare(Baseline.of(run), run))
    html = MarkdownIt().enable("table").render(text)
    assert "<td>trial 1, fail: &lt;b&gt;a|b&lt;/b&gt; ]]&gt; **[x](y)** `z`" in html
    assert not any(part in html for part in ("<b>", "<a ", "<code>", "\x1b", "@team"))


def test_markdown_fits_a_comment_and_keeps_the_decision():
    prefix = "a-task-with-a-long-name-" * 2
    run = run_of(many(1500, "f", prefix))
    text = markdown(run, compare(Baseline.of(run_of(many(1500, "p", prefix))), run))
    assert len(text.encode()) < 65_536
    assert "The gate fails: worse" in text[:100] and "Cut short" in text
