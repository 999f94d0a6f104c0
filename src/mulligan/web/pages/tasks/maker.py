"""Making a task from a finding or a conversation."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from mulligan.core.conversation import Conversation
from mulligan.core.conversation.speech import person_steps
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.findings import Finding
from mulligan.core.jsontext import digest
from mulligan.core.task import Task
from mulligan.evals.soundness.check import Soundness
from mulligan.store import Store
from mulligan.tasks.edit.editor import version_of
from mulligan.tasks.make.maker import Made, Order, chosen_finding
from mulligan.web.pages.tasks.checks import Memory, in_page_words
from mulligan.web.pages.tasks.jobs import done_or_job
from mulligan.web.rendering import url
from mulligan.web.site import Here, Site, Text, page

router = APIRouter()

_STEPS_BEFORE, _STEPS_AFTER = 3, 1


@dataclass(frozen=True)
class _Subject:
    conversation: Conversation
    finding: Finding | None
    earlier: list[Task]
    """The tasks that were already made of it."""

    @property
    def version(self) -> str:
        return digest([version_of(task) for task in self.earlier])


def _subject(store: Store, finding_id: int | None, id: str) -> _Subject:
    if finding_id is None and not id:
        raise MulliganError(
            "a task is made from a conversation.",
            advice='Open one under Conversations, and choose "Make this a task".',
        )
    conversation = store.conversations.get(id or store.findings.get(finding_id or 0).conversation)
    standing = store.findings.listed(conversation=conversation.id)
    finding = chosen_finding(store, Order(conversation.id, finding_id), conversation, standing)
    earlier = [
        task
        for task in store.tasks.of_conversation(conversation.id)
        if task.source and task.source.finding == (finding and finding.id) and not task.variant
    ]
    return _Subject(conversation, finding, earlier)


@router.get("/tasks/new")
def ask(
    request: Request, site: Here, finding: int | None = None, conversation: str = ""
) -> Response:
    subject = _subject(site.store, finding, conversation)
    typed = dict.fromkeys(("expected", "like", "anonymise", "replace"), "")
    return _form(request, site, subject, typed)


@router.post("/tasks/new")
def make(
    request: Request,
    site: Here,
    memory: Memory,
    finding: int | None = None,
    conversation: str = "",
    expected: Text = "",
    like: Text = "",
    anonymise: Text = "",
    replace: Text = "",
    version: Text = "",
) -> Response:
    from mulligan.tasks.make.maker import Finish, make_tasks

    subject, drafter = _subject(site.store, finding, conversation), site.settings.models.drafter
    order = Order(
        subject.conversation.id,
        subject.finding.id if subject.finding else None,
        like.strip() or None,
        expected,
        keeps_earlier=True,
        instead_of=next((task for task in subject.earlier if task.slug == replace), None),
    )
    finish, stages, made = Finish(drafter=drafter, anonymised=bool(anonymise)), [""], list[Task]()

    def keep(done: Made, soundness: Soundness) -> None:
        memory.made(done.task, soundness, done.notes)
        made.append(done.task)

    def work() -> tuple[str, str]:
        asyncio.run(make_tasks(site.store, site.settings, [order], finish, keep, stages.append))
        return url("/task", slug=made[0].slug), "The task is made."

    about = f"finding {order.finding}" if order.finding else order.conversation
    title = f"Making a task of {about}"
    try:
        if subject.earlier and version != subject.version:
            raise ChangedMeanwhile(
                "a task of this was made or edited after you opened this page. Nothing was "
                "stored: look at it, then choose again."
            )
        if order.like and site.store.conversations.get(order.like).id == order.conversation:
            raise MulliganError("the conversation that did it right must be another one.")
        return done_or_job(
            site, title, work, slow=bool(drafter), join=False, status=lambda: stages[-1]
        )
    except MulliganError as error:
        typed = {"expected": expected, "like": like, "anonymise": anonymise, "replace": replace}
        if isinstance(error, ChangedMeanwhile):
            subject, typed["replace"] = _subject(site.store, finding, conversation), ""
        return _form(request, site, subject, typed, error)


def _form(
    request: Request,
    site: Site,
    subject: _Subject,
    typed: dict[str, str],
    error: MulliganError | None = None,
) -> Response:
    steps, finding = list(enumerate(subject.conversation.steps, start=1)), subject.finding
    near = range(1, _STEPS_BEFORE + _STEPS_AFTER + 1)
    if finding:
        near = range(finding.step - _STEPS_BEFORE, finding.step + _STEPS_AFTER + 1)
    shown = set(near)
    if finding:
        asked = person_steps(subject.conversation.steps[: finding.step])[-1:]
        shown |= {*asked, *finding.evidence}
    return page(
        request,
        "tasks/new.html",
        status=409 if isinstance(error, ChangedMeanwhile) else 400 if error else 200,
        subject=subject,
        steps=[(number, step) for number, step in steps if number in shown],
        typed=typed,
        problem=in_page_words(error.problem) if error else "",
        models=site.settings.models,
    )
