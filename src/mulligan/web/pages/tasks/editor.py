"""Editing a task in forms, one part at a time; and taking it in and out of use."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import TypeAdapter, ValidationError

from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.task import Task
from mulligan.core.wording import counted
from mulligan.tasks.edit import parts
from mulligan.tasks.edit.check_words import check_in_words
from mulligan.tasks.edit.editor import change_task
from mulligan.tasks.edit.parts import Clash, Part, Texts, edit_part, versions
from mulligan.web.pages.tasks.checks import in_page_words
from mulligan.web.rendering import url
from mulligan.web.site import Here, Text, go, page

router = APIRouter()

_PartName = Literal["about", "manner", "turns", "facts", "criterion"]


@dataclass(frozen=True)
class _Editing:
    task: Task
    name: _PartName
    part: Part
    id: str | None


def _editing(site: Here, slug: str, part: _PartName, id: str | None = None) -> _Editing:
    choices: dict[str, Part] = {
        "about": parts.About(),
        "manner": parts.Manner(),
        "turns": parts.Turns(),
        "facts": parts.Facts(),
        "criterion": parts.OneCriterion(id, judged=bool(site.settings.models.judge)),
    }
    return _Editing(site.store.tasks.get(slug), part, choices[part], id)


async def _typed(request: Request) -> Texts:
    """The part's own fields, which are as many as it has rows."""
    return {
        name.removeprefix("part."): parts.as_typed(text)
        for name, text in (await request.form()).items()
        if name.startswith("part.") and isinstance(text, str)
    }


Editing = Annotated[_Editing, Depends(_editing)]


@router.get("/task/edit")
def edit(request: Request, editing: Editing) -> Response:
    texts = editing.part.read(editing.task)
    if editing.id is not None and all(each.id != editing.id for each in editing.task.criteria):
        raise MulliganError(f'the task has no criterion "{editing.id}".')
    return _form(request, editing, texts, versions(texts))


@router.post("/task/edit")
def save(
    request: Request,
    site: Here,
    editing: Editing,
    typed: Annotated[Texts, Depends(_typed)],
    read: Text = "",
) -> Response:
    slug = editing.task.slug
    try:
        seen = TypeAdapter(Texts).validate_json(read)
    except ValidationError:
        raise MulliganError("the form is incomplete.", advice="Open it again.") from None
    try:
        stored = edit_part(site.store, slug, editing.part, seen, typed)
    except Clash as clash:
        return _form(request, editing, clash.merged, versions(clash.theirs), clash)
    except MulliganError as error:
        return _form(request, editing, typed, seen, error)
    notice = "Saved." if stored else "Nothing was changed."
    if others := stored[1:]:
        notice += f" {counted(len(others), 'other task')} of this conversation changed split too."
    return go(url("/task", slug=slug), notice=notice)


def _form(
    request: Request,
    editing: _Editing,
    texts: Texts,
    read: Texts,
    error: MulliganError | None = None,
) -> Response:
    clash = error if isinstance(error, Clash) else None
    return page(
        request,
        f"tasks/edit_{editing.name}.html",
        status=409 if isinstance(error, ChangedMeanwhile) else 400 if error else 200,
        editing=editing,
        task=editing.task,
        texts=texts,
        read=read,
        clash=clash,
        problems=[in_page_words(line) for line in str(error).split("\n")] if error else [],
        rows=parts.rows,
        check_in_words=check_in_words,
    )


@router.post("/task/retire")
def retire(site: Here, slug: str, reason: Text = "") -> Response:
    if not (reason := reason.strip()):
        raise MulliganError("say why the task is retired.")

    def retired(task: Task) -> Task:
        if task.retired not in ("", reason):
            raise ChangedMeanwhile(f"someone else retired it meanwhile, saying: {task.retired}")
        return task.model_copy(update={"retired": reason})

    change_task(site.store, slug, retired)
    return go(url("/task", slug=slug), notice="The task is retired.")


@router.post("/task/restore")
def restore(site: Here, slug: str) -> Response:
    change_task(site.store, slug, lambda task: task.model_copy(update={"retired": ""}))
    return go(url("/task", slug=slug), notice="The task is back in use.")


@router.post("/task/ready")
def ready(site: Here, slug: str) -> Response:
    change_task(site.store, slug, lambda task: task.model_copy(update={"draft": ""}))
    return go(url("/task", slug=slug), notice="The task is no longer a draft.")
