"""The application: its routes, behind one guard."""

import mimetypes

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from mulligan.core.errors import MulliganError
from mulligan.web import paying
from mulligan.web.pages import (
    actions,
    annotators,
    conversations,
    corrections,
    job,
    modes,
    overview,
    review,
    rules,
    runs,
    tasks,
    upload,
)
from mulligan.web.rendering import STATIC
from mulligan.web.server import otlp, refusals, sign_in
from mulligan.web.server.access import Guard, check_form_token
from mulligan.web.site import Here, Site
from mulligan.workspace.intake import Intake

PAGES = [
    pages.router
    for pages in (
        conversations,
        corrections,
        review,
        modes,
        tasks,
        runs,
        annotators,
        actions,
        job,
        upload,
        overview,
        rules,
    )
]
_STATIC_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def _follow_settings(site: Here) -> None:
    site.workspace.reread_settings()


def create_app(site: Site, intake: Intake, token: str | None = None) -> ASGIApp:
    app = FastAPI(
        openapi_url=None,
        lifespan=lambda _: intake.running(),
        # Where OTEL_* variables point at this server, it would otherwise trace itself for ever.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site = site
    app.state.has_token = bool(token)
    app.exception_handler(HTTPException)(refusals.http_error)
    app.exception_handler(MulliganError)(refusals.unusable)
    app.exception_handler(RequestValidationError)(refusals.malformed)
    app.exception_handler(paying.NeedsBudget)(paying.ask_for_budget)
    app.exception_handler(Exception)(refusals.fault)
    app.include_router(otlp.router(intake))
    app.include_router(sign_in.router(token))
    before_each_page = [Depends(check_form_token), Depends(_follow_settings)]
    for router in PAGES:
        app.include_router(router, dependencies=before_each_page)
    # Windows takes these from its registry, and a browser refuses a script sent as text/plain.
    for suffix, media_type in _STATIC_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(directory=STATIC, packages=[("mulligan.report", "static")]))
    return Guard(app, site, token, refusals.turned_away)
