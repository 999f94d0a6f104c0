"""Uploading logs: the form, the import's report, and a mapping for a format that is not known."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import FormData, UploadFile

from mulligan.core.conversation.mapping import LogMapping, RowKind
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import digest
from mulligan.core.wording import some
from mulligan.web.jobs import Job
from mulligan.web.rendering import url
from mulligan.web.server.access import LARGEST_UPLOAD, UPLOAD, UPLOAD_TOO_LARGE
from mulligan.web.site import Here, Site, Text, go, page, status_for
from mulligan.workspace.logs.uploads import HELD_SECONDS, MOST_FILES, Sent, TriedMapping

router = APIRouter()

# Between the paths of a line that has several, as a choice's value.
_OR = " || "


async def _form(request: Request) -> FormData:
    return await request.form()


Posted = Annotated[FormData, Depends(_form)]


@router.get(UPLOAD)
def show(request: Request, site: Here, id: str = "") -> Response:
    if not id:
        return _choosing(request, site)
    return _report(request, site, id, site.workspace.uploads.try_mapping(id))


@router.post(UPLOAD)
def receive(request: Request, site: Here, form: Posted) -> Response:
    logs, tools = _files(form, "logs"), next(iter(_files(form, "tools")), None)
    try:
        read = site.workspace.uploads.receive(logs, tools, redact=site.redact or "redact" in form)
        title = f"Importing {some([name for name, _ in logs], 3)}"
        sent = object()  # Files of one name may differ, so no upload joins another.
        job = site.jobs.start(title, lambda job: url(UPLOAD, id=read(job.progress).id), sent)
    except MulliganError as error:
        return _choosing(request, site, error)
    return go(job.url)


@router.post("/upload/mapping")
def choose_mapping(
    request: Request, site: Here, form: Posted, id: str, accept: Text = ""
) -> Response:
    """`accept` stands for the preview that the person saw. Any other is shown to them first."""
    uploads, back = site.workspace.uploads, url(UPLOAD, id=id)
    if (tried := uploads.try_mapping(id, _lines(form))) is None:
        return go(back)
    if not (tried.preview and accept == _seal(tried)):
        return _report(request, site, id, tried, changed=bool(accept))
    mapping = tried.preview.mapping

    def work(job: Job) -> str:
        uploads.accept(id, mapping, job.progress)
        return back

    return go(site.jobs.start(f"Importing {tried.file} by its mapping", work, (id, mapping)).url)


@router.post("/upload/discard")
def discard(site: Here, id: str) -> Response:
    site.workspace.uploads.discard(id)
    return go(url(UPLOAD, id=id))


def _files(form: FormData, name: str) -> list[Sent]:
    sent = (each for each in form.getlist(name) if isinstance(each, UploadFile))
    return [(each.filename, each.file) for each in sent if each.filename]


def _lines(form: FormData) -> dict[str, Any]:
    lines: dict[str, Any] = {}
    for line in LogMapping.model_fields.keys() - {"roles"}:
        if chosen := str(form.get(line, "")):
            lines[line] = chosen.split(_OR) if _OR in chosen else chosen
    roles = {
        name.removeprefix("role."): kind
        for name, kind in form.items()
        if name.startswith("role.") and kind in get_args(RowKind)
    }
    # The roles that were offered are the values of one field, and say nothing of another.
    return lines | ({"roles": roles} if form.get("role") == form.get("roles_of") else {})


def _seal(tried: TriedMapping) -> str:
    lines = sorted(pair for pair in tried.lines.items() if pair[0] != "roles")
    return digest(tried.file, lines, sorted(tried.choices.roles.items()))


def _choosing(request: Request, site: Site, error: MulliganError | None = None) -> Response:
    return page(
        request,
        "upload/choose.html",
        status_for(error),
        error=error,
        redacts=site.redact or site.workspace.settings.redact.enabled,
        most_files=MOST_FILES,
        most_bytes=LARGEST_UPLOAD,
        too_large=UPLOAD_TOO_LARGE,
    )


def _report(
    request: Request, site: Site, id: str, tried: TriedMapping | None, *, changed: bool = False
) -> Response:
    return page(
        request,
        "upload/report.html",
        upload=site.workspace.uploads.get(id),
        tried=tried,
        seal=tried and _seal(tried),
        changed=changed,
        between=_OR,
        held_minutes=HELD_SECONDS // 60,
    )
