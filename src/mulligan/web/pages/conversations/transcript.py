"""One conversation: read it, mark a step wrong, and decide on its findings."""

import re
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from mulligan.core.errors import MulliganError
from mulligan.core.findings import ABSENT, PERSON, Finding, Wrong
from mulligan.review.marks import mark_step
from mulligan.web.pages.conversations.marks import WRONGS, Marking, grouped
from mulligan.web.pages.conversations.search import InSearch, SearchForm
from mulligan.web.site import Here, Site, Text, go, page

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)

router = APIRouter()


@router.get("/conversation")
def conversation(
    request: Request, site: Here, search: InSearch, id: str, mark: int | None = None
) -> Response:
    return _show(request, site, search, id, None if mark is None else Marking(mark))


@router.post("/conversation/mark")
def mark_wrong(
    request: Request,
    site: Here,
    search: InSearch,
    id: str,
    step: Annotated[int, Form()],
    failure_mode: Text = "",
    reason: Text = "",
    evidence: Text = "",
    wrong: Annotated[Wrong | None, Form()] = None,
) -> Response:
    store, typed = site.store, Marking(step, failure_mode, reason, evidence, wrong)
    read = store.conversations.get(id)
    before = store.findings.listed(conversation=read.id, dismissed=True)
    try:
        finding = mark_step(store, read.id, typed.mark(), failure_mode, wrong)
    except MulliganError as error:
        if not 1 <= step <= len(read.steps):  # There is no step to show the form under.
            raise
        return _show(request, site, search, read.id, typed, error.problem)
    notice = f"Step {step} is marked wrong."
    if finding.reason != reason.strip():
        notice = f"A person had marked step {step} already. Your reason stands beside theirs."
    elif any(each.id == finding.id and each.dismissed for each in before):
        notice += " This takes the place of a person's dismissed finding."
    return _back_to(site, search, finding, notice)


@router.post("/conversation/confirm")
def confirm(
    site: Here,
    search: InSearch,
    finding: Annotated[int, Form()],
    undo: Annotated[Literal["yes", ""], Form()] = "",
) -> Response:
    findings = site.store.findings
    if undo:
        return _back_to(site, search, findings.unconfirm(finding), "It is no longer confirmed.")
    return _back_to(site, search, findings.confirm(finding), "Confirmed as a mistake.")


@router.post("/conversation/dismiss")
def dismiss(
    site: Here,
    search: InSearch,
    finding: Annotated[list[int], Form(min_length=1)],
    undo: Annotated[Literal["yes", ""], Form()] = "",
) -> Response:
    """Only the findings that the reader saw are named, so one made since then stays."""
    findings = site.store.findings
    seen = [findings.get(id) for id in finding]
    for each in seen:
        findings.dismiss(each.id, dismissed=not undo)
    notice = "The finding stands again." if undo else "Dismissed: this is no mistake."
    return _back_to(site, search, seen[0], notice)


def _back_to(site: Site, search: SearchForm, finding: Finding, notice: str) -> Response:
    id = finding.conversation
    marks = grouped(site.store.findings.listed(conversation=id, dismissed=True))
    anchors = {each.id: marked.anchor for marked in marks for each in marked.findings}
    anchor = anchors.get(finding.id, "")
    return go(search.url("/conversation", id=id, anchor=anchor), notice=notice)


def _show(
    request: Request,
    site: Site,
    search: SearchForm,
    id: str,
    marking: Marking | None,
    problem: str = "",
) -> Response:
    store = site.store
    read = store.conversations.get(id)
    findings = store.findings.listed(conversation=read.id, dismissed=True)
    standing = [finding for finding in findings if not finding.dismissed]
    with_findings = replace(search, marked="yes").query
    return page(
        request,
        "conversations/one.html",
        status=400 if problem else 200,
        conversation=read,
        search=search,
        marks=grouped(findings),
        absent=[f for f in findings if f.by == PERSON and f.dismissed and f.label == ABSENT],
        wrong_steps={finding.step for finding in standing},
        evidence={step for finding in standing for step in finding.evidence},
        links=[link for link in read.links if _WEB_ADDRESS.fullmatch(link)],
        tasks=store.tasks.of_conversation(read.id),
        has_scores=store.scores.exist_for(read.id),
        previous=store.search.before(search.query, read.id),
        following=store.search.after(search.query, read.id),
        next_marked=store.search.after(with_findings, read.id),
        marking=marking,
        problem=problem,
        mode_names=store.findings.mode_names() if marking else [],
        wrongs=WRONGS,
    )
