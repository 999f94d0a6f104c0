"""A run or a comparison as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from markupsafe import Markup

from mulligan.core.diagnosis import Diagnosis
from mulligan.core.run import Run
from mulligan.core.task import Task
from mulligan.core.trial import Trial
from mulligan.evals.gate.baseline import Baseline
from mulligan.evals.gate.comparison import Comparison, compare
from mulligan.evals.results.summary import summarise
from mulligan.evals.results.wording import details, headline
from mulligan.report.grid import changes, kind_of, task_rows
from mulligan.report.rendering import STATIC, TEMPLATES, render
from mulligan.report.sections import sections, turn_limits
from mulligan.report.trial_view import TrialView

MOST_TRIALS = 500
"""More than this, each beside production, make a file that browsers struggle with."""

_WORST_FIRST = ("fail", "error", "masked", "pass")


@dataclass(frozen=True)
class Report:
    html: str
    comparison: Comparison | None
    trials_shown: int


def report(
    name: str,
    run: Run,
    tasks: Sequence[Task],
    baseline: Baseline | None = None,
    diagnoses: Sequence[Diagnosis] = (),
) -> Report:
    comparison = compare(baseline, run) if baseline else None
    regressed = {
        (slug, each.agent)
        for each in (comparison.agents if comparison else ())
        for slug in each.regressed
    }

    def urgency(trial: Trial) -> tuple[bool, int]:
        blocks = trial.status == "fail" and (trial.task, trial.agent) in regressed
        return not blocks, _WORST_FIRST.index(kind_of(trial))

    shown = sorted(run.trials, key=urgency)[:MOST_TRIALS]
    anchors = {(t.task, t.agent, t.trial): f"#trial-{n}" for n, t in enumerate(shown, start=1)}

    def link(trial: Trial) -> str:
        return anchors.get((trial.task, trial.agent, trial.trial), "")

    by_slug, summary = {task.slug: task for task in tasks}, summarise(run)
    html = _one_file(
        "runs/report.html",
        name=name,
        plan=run.plan,
        summary=summary,
        rows=sorted(task_rows(run, link), key=lambda row: not row.troubled),
        comparison=comparison,
        changes=changes(baseline, run, comparison, link) if baseline and comparison else [],
        headline=headline,
        details=details,
        turn_limits=[] if comparison else turn_limits(run),
        sections=sections(summary),
        diagnoses=diagnoses,
        trials=[TrialView.of(trial, by_slug.get(trial.task)) for trial in shown],
        left_out=len(run.trials) - len(shown),
    )
    return Report(html, comparison, len(shown))


def diagnosis_report(diagnosis: Diagnosis) -> str:
    return _one_file("runs/diagnosis.html", diagnosis=diagnosis)


def _one_file(template: str, **context: object) -> str:
    style = "".join((STATIC / file).read_text("utf-8") for file in ("site.css", "runs.css"))
    style_hash = b64encode(sha256(style.encode()).digest()).decode()
    return render(TEMPLATES, template, style=Markup(style), style_hash=style_hash, **context)
