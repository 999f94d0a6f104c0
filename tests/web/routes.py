from fastapi import FastAPI

from mulligan.web.app import PAGES
from mulligan.web.server import otlp, sign_in


def routes():
    """Every route, as (method, path)."""
    app = FastAPI()
    for router in (otlp.router(None), sign_in.router("token"), *PAGES):
        app.include_router(router)
    paths = app.openapi()["paths"]
    return sorted((method.upper(), path) for path, methods in paths.items() for method in methods)
