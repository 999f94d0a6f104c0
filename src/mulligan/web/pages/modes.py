"""Failure modes: the overview, the list, one mode, and the changes that people make to it."""

from collections.abc import Callable, Mapping
from functools import partial

from fastapi import APIRouter, Request, Response

from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.findings import FailureMode
from mulligan.web.rendering import url
from mulligan.web.site import Here, Text, go, page, site_of, status_for

router = APIRouter()


@router.get("/")
def overview(request: Request, site: Here) -> Response:
    board = site.workspace.modes.board(site.run_roots)
    seen = [row for row in board.rows if row.conversations or row.rate]
    return page(
        request,
        "overview/overview.html",
        board=board,
        seen=seen,
        raised=[row for row in seen if row.is_raised],
        undecided=[row for row in seen if row.awaits_decision],
        back=[row for row in board.rows if row.standing == "back again"],
    )


@router.get("/modes")
def list_modes(request: Request, site: Here) -> Response:
    board = site.workspace.modes.board(site.run_roots)
    retired = [row for row in board.rows if row.retired]
    return page(request, "modes/list.html", board=board, retired=retired)


@router.get("/mode")
def show_mode(request: Request, site: Here, name: str = "") -> Response:
    modes = site.workspace.modes
    present, board = modes.get(name).name, modes.board(site.run_roots)
    row = next((row for row in board.rows if row.name == present), None)
    if row is None:  # Renamed or merged a moment ago, so that its name now leads to another.
        return go(url("/mode", name=name))
    return page(
        request,
        "modes/mode.html",
        board=board,
        mode=row,
        version=row.version,
        examples=modes.examples(name),
        others=sorted(other.name for other in board.rows if other is not row),
    )


@router.post("/mode/decide")
def decide(
    request: Request, site: Here, mode: Text, version: Text, decision: Text, note: Text = ""
) -> Response:
    def change() -> FailureMode:
        if decision not in ("fix", "fine"):
            raise MulliganError('choose "Yes, fix it" or "No, this is fine".')
        return site.workspace.modes.decide(mode, fix=decision == "fix", note=note, version=version)

    typed = {"decision": decision, "note": note}
    return _save(request, "decide", mode, version, typed, change, "Your decision is saved.")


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
    typed = {"name": name, "category": category, "definition": definition, "exclusions": exclusions}
    change = partial(site.workspace.modes.edit, mode, version=version, **typed)
    return _save(request, "edit", mode, version, typed, change, "Saved.")


@router.post("/mode/merge")
def merge(request: Request, site: Here, mode: Text, version: Text, into: Text = "") -> Response:
    def change() -> FailureMode:
        modes = site.workspace.modes
        # The form offers only modes that exist, so an unknown name is no wish for a new one.
        return modes.merge(mode, into=modes.get(into or mode).name, version=version)

    notice = f'"{mode}" is now part of this failure mode.'
    return _save(request, "merge", mode, version, {"into": into}, change, notice)


def _save(
    request: Request,
    form: str,
    name: str,
    version: str,
    typed: Mapping[str, str],
    change: Callable[[], FailureMode],
    notice: str,
) -> Response:
    """Make the change, or show the form again as it was typed, beside the mode as it is now."""
    try:
        return go(url("/mode", name=change().name), notice)
    except MulliganError as error:
        modes = site_of(request).workspace.modes
        now, conflict = modes.get(name), isinstance(error, ChangedMeanwhile)
        return page(
            request,
            "modes/again.html",
            status=status_for(error),
            form=form,
            error=error,
            conflict=conflict,
            mode=now,
            # Only someone who is shown the newer version may write over it.
            version=now.version if conflict else version,
            typed=typed,
            others=[other for other in modes.names(all=True) if other != now.name],
        )
