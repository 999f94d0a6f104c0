"""The pages' templates, which build on the report's."""

from functools import partial
from pathlib import Path

from mulligan.core.conversation.outline import field_in_words, outline_of, value_in_words
from mulligan.core.findings import author_in_words
from mulligan.report import rendering
from mulligan.report.rendering import percent as percent
from mulligan.report.rendering import url as url

STATIC = Path(__file__).parent / "static"
_TEMPLATES = Path(__file__).parent / "templates"

render = partial(rendering.render, _TEMPLATES)
_environment = rendering.environment(_TEMPLATES)
_environment.filters.update(
    author_in_words=author_in_words,
    field_in_words=field_in_words,
    outline_of=outline_of,
    value_in_words=value_in_words,
)


def compile_templates() -> None:
    """Ahead of the first request, which would otherwise wait for it."""
    for name in _environment.list_templates():
        _environment.get_template(name)
