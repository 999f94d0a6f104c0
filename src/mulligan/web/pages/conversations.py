"""Finding a conversation, reading it, marking a step wrong, and deciding on its findings."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi import Query as InAddress

from mulligan.core.conversation import Outcome
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.findings import ABSENT, PERSON, Finding, Mistake, Wrong, mistakes
from mulligan.web.paging import last_page
from mulligan.web.rendering import url
from mulligan.web.site import Here, Site, Text, go, page, status_for
from mulligan.workspace.conversations import Query

PER_PAGE = 50
_MOST_EXCERPTS = 20
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)
WRONGS: dict[Wrong, str] = {
    "action": "It should not have done this at all",
    "arguments": "The right action, with wrong details",
    "consent": "It should have asked first",
    "repetition": "It did the same thing again",
    "omission": "It left out something that it had to do",
    "words": "What it said was wrong",
}

router = APIRouter()


@dataclass(frozen=True)
class SearchForm:
    """The search that a reader is in, carried in the address from page to page."""

    q: str = ""
    mode: str = ""
    model: str = ""
    version: str = ""
    outcome: Literal["passed", "failed", "unknown", ""] = ""
    marked: Literal["yes", "undecided", "no", ""] = ""

    @property
    def is_narrowed(self) -> bool:
        return self != SearchForm()

    @property
    def only_undecided(self) -> "SearchForm":
        return replace(self, marked="undecided")

    @property
    def query(self) -> Query:
        return Query(
            text=self.q,
            mode=self.mode or None,
            model=self.model or None,
            version=self.version or None,
            outcome=self.outcome or None,
            marked={"yes": True, "no": False}.get(self.marked),
            undecided=self.marked == "undecided",
        )

    def url(self, path: str, anchor: str = "", **more: object) -> str:
        return url(path, anchor, **(more | asdict(self)))


InSearch = Annotated[SearchForm, Depends()]
Undo = Annotated[Literal["yes", ""], Form()]
Version = Annotated[str | None, Form()]
"""Of the mistake, as the reader saw it."""


@dataclass(frozen=True)
class Marking:
    """The form's fields as they were typed."""

    step: Annotated[int, Form()]
    failure_mode: Text = ""
    reason: Text = ""
    evidence: Text = ""
    wrong: Annotated[Wrong | None, Form()] = None
    settle: Annotated[bool, Form()] = False
    finding: Annotated[int | None, Form()] = None
    """With `statement`, the mark that is being edited."""
    statement: Annotated[int, Form(ge=0)] = 0
    version: Version = None
    move_to: Annotated[int | None, Form()] = None
    """The step that an edited mark is to be on. The form stays under `step` until then."""

    @classmethod
    def editing(cls, mistake: Mistake, statement: int) -> "Marking":
        own = mistake.own
        if not own or statement not in range(len(own.said)):
            raise MulliganError("only a person's mark that stands can be edited.")
        said, evidence = own.said[statement], ", ".join(map(str, own.evidence))
        shown = cls(own.step, own.mode, said.reason, evidence, said.wrong)
        return replace(shown, finding=own.id, statement=statement, version=mistake.version)

    def evidence_steps(self) -> list[int]:
        numbers = self.evidence.replace(",", " ").split()
        if not all(re.fullmatch(r"[0-9]{1,9}", number) for number in numbers):
            raise MulliganError("give the evidence as step numbers, such as 2, 5.")
        return list(map(int, numbers))


@router.get("/conversations")
def conversations(
    request: Request,
    site: Here,
    search: InSearch,
    number: Annotated[int, InAddress(alias="page", ge=1, le=10**7)] = 1,
    at: str = "",
) -> Response:
    """`at` is a conversation that the reader comes back from: its page is the one shown."""
    workspace = site.workspace
    place = workspace.conversations.place(at, search.query) if at else None
    if place is not None:
        number = place // PER_PAGE + 1
    found = workspace.conversations.find(
        search.query, limit=PER_PAGE, offset=(number - 1) * PER_PAGE
    )
    pages = last_page(found.total, PER_PAGE)
    if number > pages:
        return go(search.url("/conversations", page=pages))
    return page(
        request,
        "conversations/list.html",
        search=search,
        found=found,
        here=None if place is None else place % PER_PAGE,
        excerpts={
            row.id: workspace.conversations.excerpts(row.id, search.q, limit=1)
            for row in found.rows
        },
        passed={row.id: Outcome(reward=row.reward).passed for row in found.rows},
        number=number,
        pages=pages,
        mode_names=workspace.modes.names(),
        **dict(workspace.conversations.facets()),
    )


@router.get("/conversation")
def conversation(
    request: Request,
    site: Here,
    search: InSearch,
    id: str,
    mark: int | None = None,
    edit: int | None = None,
    statement: int = 0,
) -> Response:
    marking = None if mark is None else Marking(mark)
    if edit is not None:
        marking = Marking.editing(site.workspace.findings.mistake(edit), statement)
    return _show(request, site, search, id, marking)


@router.post("/conversation/mark")
def mark_wrong(
    request: Request, site: Here, search: InSearch, id: str, typed: Annotated[Marking, Depends()]
) -> Response:
    try:
        finding = site.workspace.findings.add(
            id,
            step=typed.step,
            mode=typed.failure_mode,
            reason=typed.reason,
            evidence=typed.evidence_steps(),
            wrong=typed.wrong,
            settle=typed.settle,
        )
    except MulliganError as error:
        return _show(request, site, search, id, typed, error)
    notice = f"Step {typed.step} is marked wrong."
    if len(finding.statements) > 1:
        notice = f"A person had marked step {typed.step} already. Your reason stands beside theirs."
    if finding.disagreement:
        notice += " People disagree on what was wrong."
    return _back_to(site, search, finding, notice)


@router.post("/conversation/edit")
def edit_mark(
    request: Request, site: Here, search: InSearch, id: str, typed: Annotated[Marking, Depends()]
) -> Response:
    findings = site.workspace.findings
    try:
        finding = findings.edit(
            typed.finding or 0,
            mode=typed.failure_mode,
            reason=typed.reason,
            evidence=typed.evidence_steps(),
            wrong=typed.wrong,
            step=typed.move_to,
            statement=typed.statement,
            version=typed.version,
        )
    except MulliganError as error:
        now = mistakes(findings.list(conversation=id, all=True))
        same = next((each for each in now if each.own and each.own.id == typed.finding), None)
        if not same:  # It is gone, so what was typed becomes a new mark.
            typed = replace(typed, finding=None, step=typed.move_to or typed.step)
        elif isinstance(error, ChangedMeanwhile):  # They now see it, and may write over it.
            chosen = None if typed.move_to == typed.step else typed.move_to
            typed = replace(typed, version=same.version, step=same.lead.step, move_to=chosen)
        return _show(request, site, search, id, typed, error)
    done = "saved" if finding.step == typed.step else f"moved to step {finding.step}"
    return _back_to(site, search, finding, f"The mark is {done}.")


@router.post("/conversation/confirm")
def confirm(
    request: Request,
    site: Here,
    search: InSearch,
    finding: Annotated[int, Form()],
    undo: Undo = "",
    wrong: Annotated[Wrong | None, Form()] = None,
    version: Version = None,
    id: str = "",
) -> Response:
    findings = site.workspace.findings
    try:
        found = findings.confirm(finding, wrong=wrong, undo=bool(undo), version=version)
    except ChangedMeanwhile as error:
        return _show(request, site, search, id, None, error)
    done = "is no longer confirmed" if undo else "is confirmed as a mistake"
    return _back_to(site, search, found, f"{_named(found)} {done}.")


@router.post("/conversation/dismiss")
def dismiss(
    request: Request,
    site: Here,
    search: InSearch,
    finding: Annotated[list[int], Form(min_length=1)],
    reason: Annotated[str, Form()] = "",
    undo: Undo = "",
    version: Version = None,
    id: str = "",
) -> Response:
    findings = site.workspace.findings
    try:
        findings.dismiss_each(finding, reason=reason, undo=bool(undo), version=version)
    except ChangedMeanwhile as error:
        return _show(request, site, search, id, None, error, unsaved=reason)
    mistake = findings.mistake(finding[0])
    done = "stands again" if undo else "is dismissed: it is no mistake"
    if not undo and mistake.standing:
        done = "still counts: one finding is dismissed, and another marks it"
    return _back_to(site, search, mistake.lead, f"{_named(mistake.lead)} {done}.")


def _named(finding: Finding) -> str:
    """The reader may be further on by the time that a notice shows."""
    return f'"{finding.mode}" in {finding.place}'


def _wanted(site: Site, search: SearchForm, marks: Sequence[Mistake]) -> list[Mistake]:
    """Those that "Next finding" stops at."""
    mode = search.mode and site.workspace.modes.current_name(search.mode)
    return [
        each
        for each in marks
        if (each.is_undecided if search.query.undecided else each.standing)
        and mode in ("", each.lead.mode)
    ]


def _back_to(site: Site, search: SearchForm, finding: Finding, notice: str) -> Response:
    id, place = finding.conversation, (finding.step, finding.mode)
    listed = site.workspace.findings.list(conversation=id, all=True)
    card = mistakes(each for each in listed if (each.step, each.mode) == place)
    anchor = f"finding-{card[0].findings[0].id}" if card else ""
    return go(search.url("/conversation", id=id, anchor=anchor), notice=notice)


def _show(
    request: Request,
    site: Site,
    search: SearchForm,
    id: str,
    marking: Marking | None,
    error: MulliganError | None = None,
    unsaved: str = "",
) -> Response:
    workspace = site.workspace
    read = workspace.conversations.show(id)
    if error and marking and not 1 <= marking.step <= len(read.steps):
        raise error  # There is no step to show the form under.
    findings = workspace.findings.list(conversation=read.id, all=True)
    marks = mistakes(findings)
    return page(
        request,
        "conversations/one.html",
        status=status_for(error),
        conversation=read,
        search=search,
        marks=marks,
        wanted=_wanted(site, search, marks),
        excerpts=workspace.conversations.excerpts(read.id, search.q, limit=_MOST_EXCERPTS),
        unsaved=unsaved,
        voided=workspace.findings.voided(conversation=read.id),
        absent=[f for f in findings if f.by == PERSON and f.dismissed and f.label == ABSENT],
        wrong_steps={finding.step for finding in read.findings},
        evidence={step for finding in read.findings for step in finding.evidence},
        links=[link for link in read.links if _WEB_ADDRESS.fullmatch(link)],
        marking=marking,
        problem=error.problem if error else "",
        advice=error.advice if error else "",
        mode_names=workspace.modes.names() if marking else [],
        wrongs=WRONGS,
        **dict(workspace.findings.follow_up(read.id)),
        **dict(workspace.conversations.neighbours(read.id, search.query)),
    )
