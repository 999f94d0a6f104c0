"""Correcting a marked step in fields, seeing that beside production, and approving a trial."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.web.jobs import Job
from mulligan.web.paying import Paying
from mulligan.web.rendering import url
from mulligan.web.site import Here, Text, go, page, site_of, status_for
from mulligan.workspace.tasks.corrections import CorrectionSheet, MarkedStep

router = APIRouter()

_SAVE = "save"
# In place of the replay's own words, which quote the call as code. The page shows it in fields.
_PROBLEMS = {
    "unrecorded": "nobody recorded what the tool answers to these details at this point.",
    "refused": "your system refused a call with these details.",
    "result_differs": "the tool's answer, as it is filled in here, is not the one in the log.",
}
_QUOTE_THE_LOG = ("refused", "result_differs")
_REMEDIES = {
    "unknown_tool": "Choose another tool, or remove the step.",
    "unrecorded": "If the details are right, say what the tool would answer, under “What the tool "
    "answers”. Otherwise change them, or remove the step.",
    "date_form": "Write it so. If the tool does take this form, say what it answers, under “What "
    "the tool answers”.",
    "refused": "Change the details. If the agent should try it all the same, tick “The tool "
    "refuses this call”, under “What the tool answers”.",
    "result_differs": "Leave out what the tool answers, since the log has that.",
    "bad_correction": "Add what the agent should have said or done.",
    "fields_unfit": "Nothing was stored. Each is marked below.",
}


def _marked(site: Here, finding: int) -> MarkedStep:
    return site.workspace.corrections.marked(finding)


async def _typed(request: Request) -> dict[str, str]:
    """The form's fields, which can be more than a route with form parameters takes."""
    return {name: text for name, text in (await request.form()).items() if isinstance(text, str)}


Marked = Annotated[MarkedStep, Depends(_marked)]


@router.get("/correction")
def correction(request: Request, site: Here, marked: Marked, edit: bool = False) -> Response:
    corrections, finding, error = site.workspace.corrections, marked.finding, None
    if finding.correction and not edit:
        try:
            return page(
                request,
                "corrections/replay.html",
                marked=marked,
                replay=corrections.replayed(marked),
                subject=site.workspace.tasks.subject(finding=finding.id),
            )
        except MulliganError as refusal:  # The tools or the logs have changed since it was stored.
            error = refusal
    sheet = corrections.opened(marked)
    return _form(request, marked, sheet, marked.version, finding.expected, error, status=200)


@router.post("/correction")
def edit(
    request: Request,
    site: Here,
    marked: Marked,
    typed: Annotated[dict[str, str], Depends(_typed)],
) -> Response:
    corrections = site.workspace.corrections
    shown, version, button = (typed.get(name, "") for name in ("shown", "version", "button"))
    expected = typed.get("expected", "").replace("\r\n", "\n")
    sheet = corrections.typed(marked, shown, typed, button)
    if button != _SAVE or sheet.is_reshaped:
        return _form(request, marked, sheet, version, expected, unsaved=button == _SAVE)
    try:
        corrections.save(marked, sheet, version, expected)
    except MulliganError as error:
        version = marked.version if isinstance(error, ChangedMeanwhile) else version
        return _form(request, marked, sheet, version, expected, error)
    return _to(marked.finding.id, "The correction is saved.")


@router.post("/correction/propose")
def propose(site: Here, marked: Marked, paying: Paying, expected: Text = "") -> Response:
    workspace, id = site.workspace, marked.finding.id
    if not (drafter := workspace.settings.models.drafter):
        raise MulliganError("the settings name no model that drafts.")
    title = f"Proposing a correction of finding {id}"
    budget = paying.budget(title, lambda: workspace.corrections.forecast(marked, drafter))

    def work(_: Job) -> str:
        workspace.findings.correct(id, model=drafter, expected=expected, budget=budget)
        return url("/correction", finding=id)

    return go(site.jobs.start(title, work, (id, expected)).url)


@router.post("/correction/accept")
def accept(site: Here, marked: Marked, version: Text = "") -> Response:
    site.workspace.corrections.accept(marked, version)
    return _to(marked.finding.id, "Accepted: the mistake is confirmed, and this is its correction.")


@router.post("/correction/undo")
def take_back(site: Here, marked: Marked, version: Text = "") -> Response:
    finding = site.workspace.corrections.take_back(marked, version)
    earlier = " This is the one before it." if finding.correction else ""
    return _to(finding.id, f"The correction is taken back.{earlier}")


@router.post("/correction/trial")
def approve(site: Here, finding: int, run: str, task: str, agent: str, trial: int) -> Response:
    folder = site.workspace.evals.shelf(site.run_roots).get(run).folder.path
    site.workspace.findings.correct(
        finding, trial=folder, task=task, agent=agent, trial_number=trial
    )
    return _to(finding, "The trial is now the correction. No two runs line up exactly, so read it.")


def _to(finding: int, notice: str) -> Response:
    return go(url("/correction", finding=finding), notice=notice)


def _form(
    request: Request,
    marked: MarkedStep,
    sheet: CorrectionSheet,
    version: str,
    expected: str,
    error: MulliganError | None = None,
    *,
    status: int | None = None,
    unsaved: bool = False,
) -> Response:
    facts = error.facts if error else {}
    cause = str(facts.get("obstacle", error.code)) if error else ""
    return page(
        request,
        "corrections/edit.html",
        status=status or status_for(error),
        marked=marked,
        sheet=sheet,
        version=version,
        expected=expected,
        error=error,
        problem=error and _PROBLEMS.get(cause, error.problem),
        logged=facts.get("answer") if cause in _QUOTE_THE_LOG else None,
        remedy=error and _REMEDIES.get(cause, error.advice),
        at_step=facts.get("step"),
        clash=isinstance(error, ChangedMeanwhile),
        problems=sheet.problems() if error else {},
        unsaved=unsaved,
        drafter=site_of(request).workspace.settings.models.drafter,
    )
