"""Did it pass for the right reason? Accuracy beside Gold Action Recall."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.core.conversation import Conversation
from mulligan.core.statistics import Estimate
from mulligan.core.trial import Trial
from mulligan.diagnose.actions.classifier import classify
from mulligan.diagnose.actions.conversations import ActionsResult, diagnose
from mulligan.evals.results.summary import Recall
from mulligan.web.jobs import Job
from mulligan.web.rendering import url
from mulligan.web.site import Here, go, page
from mulligan.workspace.run_shelf import RunShelf, ShelvedRun

router = APIRouter()


@dataclass(frozen=True)
class _Row:
    agent: str
    gold: str
    figures: Recall
    masked: list[Trial]


@dataclass(frozen=True)
class _Diagnosis:
    report: ActionsResult
    conversations: int
    made: datetime


@dataclass
class _Latest:
    """A diagnosis is free to make again, so it is kept only while the server runs."""

    diagnosis: _Diagnosis | None = None


@router.get("/actions")
def actions(request: Request, site: Here, run: str = "") -> HTMLResponse:
    shelf = RunShelf(site.run_roots)
    varied = [each for each in shelf.listed() if _has_variants(each)]
    shown = shelf.get(run) if run else next(iter(varied), None)
    rows = _rows(shown) if shown else []
    diagnosis = site.memory(_Latest).diagnosis
    logged = diagnosis.report.rows if diagnosis else []
    return page(
        request,
        "actions/actions.html",
        varied=varied,
        shown=shown,
        rows=rows,
        of_run=_chart(
            (r.agent, f"should {r.gold}", r.figures.recall, r.figures.pass_rate) for r in rows
        ),
        conversations=site.store.conversations.count(),
        diagnosis=diagnosis,
        of_logs=_chart((r.model, r.category, r.recall, r.accuracy) for r in logged),
    )


@router.post("/actions/diagnose")
def diagnose_conversations(site: Here) -> RedirectResponse:
    def work(job: Job) -> str:
        store, total, read = site.store, site.store.conversations.count(), 0
        job.status = lambda: f"{read:,} of {total:,} conversations read"

        def conversations() -> Iterator[Conversation]:
            nonlocal read
            for conversation in store.conversations:
                read += 1
                yield conversation

        catalogue = store.tools.catalogue(site.settings.tools)
        report = diagnose(
            conversations(), catalogue, lambda texts: classify(texts, site.settings, None)
        )
        site.memory(_Latest).diagnosis = _Diagnosis(report, read, datetime.now(UTC))
        return url("/actions", anchor="logged")

    return go(site.jobs.start("Reading the conversations' actions", work).url)


def _has_variants(run: ShelvedRun) -> bool:
    return any(agent.gold_action for agent in run.summary().agents)


def _rows(run: ShelvedRun) -> list[_Row]:
    masked = defaultdict(list)
    for trial in run.run().trials:
        if trial.action and trial.action.masked and not trial.rerun:
            masked[trial.agent, str(trial.action.gold)].append(trial)
    return [
        _Row(each.agent, gold, figures, masked[each.agent, gold])
        for each in run.summary().agents
        for gold, figures in each.gold_action.items()
    ]


def _chart(rows: Iterable[tuple[str, str, Estimate | None, Estimate | None]]) -> Chart:
    """Each row is an agent, a gold class, its recall and its accuracy. An unknown has no point."""
    points = defaultdict(list)
    for agent, gold, recall, accuracy in rows:
        if recall and accuracy:
            points[agent].append(
                Point(
                    x=recall.value,
                    y=accuracy.value,
                    low=accuracy.low,
                    high=accuracy.high,
                    label=gold,
                )
            )
    return Chart(
        title="Accuracy against Gold Action Recall",
        x=Axis(title="Gold Action Recall", unit="share"),
        y=Axis(title="Accuracy", unit="share"),
        series=[Series(name=name, points=own, joined=False) for name, own in points.items()],
        diagonal=True,
    )
