"""Failure modes: the list, one mode, and the decisions and changes that people make to it."""

from collections.abc import Callable, Mapping

from fastapi import APIRouter, Request, Response

from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.findings import FailureMode
from mulligan.store.modes.editor import ModeEditor
from mulligan.web.mode_board import board, by_category
from mulligan.web.rendering import url
from mulligan.web.site import Here, Site, Text, go, page

router = APIRouter()

_EXAMPLES = 5


@router.get("/modes")
def list_modes(request: Request, site: Here) -> Response:
    figures = board(site)
    return page(
        request,
        "modes/list.html",
        board=figures,
        categories=by_category([row for row in figures.rows if not row.mode.retired]),
        retired=[row for row in figures.rows if row.mode.retired],
    )


@router.get("/mode")
def show_mode(request: Request, site: Here, name: str = "") -> Response:
    site.store.modes.get(name)
    id = site.store.modes.names().id(name) or 0
    examples = site.store.modes.examples(id, _EXAMPLES)
    figures = board(site)
    row = next((row for row in figures.rows if row.id == id), None)
    if row is None:  # Merged a moment ago, so that its name now leads to another.
        return go(url("/mode", name=name))
    return page(
        request,
        "modes/mode.html",
        board=figures,
        row=row,
        mode=row.mode,
        version=row.mode.version,
        examples=examples,
        others=sorted(other.mode.name for other in figures.rows if other is not row),
    )


@router.post("/mode/decide")
def decide(
    request: Request, site: Here, mode: Text, version: Text, decision: Text, note: Text = ""
) -> Response:
    def change(modes: ModeEditor) -> FailureMode:
        if decision not in ("fix", "fine"):
            raise MulliganError('choose "Yes, fix it" or "No, this is fine".')
        return modes.change(mode, decision=decision, note=note)

    typed = {"decision": decision, "note": note}
    return _save(request, site, "decide", mode, version, typed, change, "Your decision is saved.")


@router.post("/mode/edit")
def edit(
    request: Request,
    site: Here,
    mode: Text,
    version: Text,
    name: Text = "",
    category: Text = "",
    definition: Text = "",
    exclusions: Text = "",
) -> Response:
    typed = {"name": name, "category": category.strip()}
    typed |= {"definition": definition, "exclusions": exclusions}

    def change(modes: ModeEditor) -> FailureMode:
        return modes.change(mode, **typed)

    return _save(request, site, "edit", mode, version, typed, change, "Saved.")


@router.post("/mode/merge")
def merge(request: Request, site: Here, mode: Text, version: Text, into: Text = "") -> Response:
    def change(modes: ModeEditor) -> FailureMode:
        if not into or modes.get(into) == modes.get(mode):
            raise MulliganError("choose another failure mode to merge this one into.")
        return modes.merge(mode, into)

    notice = f'"{mode}" is now part of this failure mode.'
    return _save(request, site, "merge", mode, version, {"into": into}, change, notice)


def _save(
    request: Request,
    site: Site,
    form: str,
    name: str,
    version: str,
    typed: Mapping[str, str],
    change: Callable[[ModeEditor], FailureMode],
    notice: str,
) -> Response:
    """Make the change, or show the form again as it was typed, beside the mode as it is now."""
    try:
        with site.store.modes.editing() as modes:
            modes.expect(name, version)
            changed = change(modes)
    except MulliganError as error:
        now = site.store.modes.get(name)
        conflict = isinstance(error, ChangedMeanwhile)
        return page(
            request,
            "modes/again.html",
            status=409 if conflict else 400,
            form=form,
            error=error,
            conflict=conflict,
            mode=now,
            # Only someone who is shown the newer version may write over it.
            version=now.version if conflict else version,
            typed=typed,
            others=sorted(m.mode.name for m in site.store.modes.counted() if m.mode != now),
        )
    return go(url("/mode", name=changed.name), notice)
