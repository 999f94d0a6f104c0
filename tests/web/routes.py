from fastapi import FastAPI

from mulligan.web import otlp, sign_in
from mulligan.web.app import PAGES


def routes():
    """Every route, as (method, path)."""
    app = FastAPI()
    for router in (otlp.router(None), sign_in.router("token"), *PAGES):
        app.include_router(router)
    paths = app.openapi()["paths"]
    return sorted((method.upper(), path) for path, methods in paths.items() for method in methods)
