"""The pages' templates, which build on the report's."""

from functools import partial
from pathlib import Path

from mulligan.report import rendering
from mulligan.report.rendering import percent as percent
from mulligan.report.rendering import url as url

STATIC = Path(__file__).parent / "static"
_TEMPLATES = Path(__file__).parent / "templates"

render = partial(rendering.render, _TEMPLATES)


def compile_templates() -> None:
    """Ahead of the first request, which would otherwise wait for it."""
    environment = rendering.environment(_TEMPLATES)
    for name in environment.list_templates():
        environment.get_template(name)
