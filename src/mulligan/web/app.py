"""The application: its routes, behind one guard."""

from fastapi import FastAPI
from starlette.exceptions import HTTPException

from mulligan.web import otlp
from mulligan.web.access import Guard
from mulligan.web.intake import Intake


def create_app(intake: Intake, token: str | None = None) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        lifespan=lambda _: intake.running(),
        # Where OTEL_* variables point at this server, it would otherwise trace itself for ever.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.exception_handler(HTTPException)(otlp.refusal)
    app.add_middleware(Guard, token=token, refuse=otlp.refusal)
    app.include_router(otlp.router(intake))
    return app
