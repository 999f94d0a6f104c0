"""Templates and their filters. The HTML report uses them too, so there is no server here."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mulligan.core import wording
from mulligan.core.jsontext import dumps, unwrap, well_formed
from mulligan.core.wording import counted, listed, shorten
from mulligan.web.drawing import draw, trace

STATIC = Path(__file__).parent / "static"


def render(template: str, /, **context: Any) -> str:
    return well_formed(_environment().get_template(template).render(context))


def compile_templates() -> None:
    """Ahead of the first request, which would otherwise wait for it."""
    for name in _environment().list_templates():
        _environment().get_template(name)


def url(path: str, /, anchor: str = "", **query: object) -> str:
    """A link within the site. Ids and names can hold anything, so they go in the query."""
    given = {key: well_formed(str(v)) for key, v in query.items() if v is not None and v != ""}
    return path + (f"?{urlencode(given)}" if given else "") + (f"#{anchor}" if anchor else "")


def percent(share: float | None) -> str:
    return "unknown" if share is None else wording.percent(share).replace(".0%", "%")


def _number(value: float | None, digits: int = 2) -> str:
    if value is None:
        return "unknown"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.{digits}f}"


def _pretty(value: Any) -> str:
    value = unwrap(value)
    return value if isinstance(value, str) else dumps(value, indent=2)


def _when(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if time else ""


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(url=url, draw=draw, trace=trace)
    environment.filters.update(
        counted=counted,
        listed=listed,
        number=_number,
        percent=percent,
        pretty=_pretty,
        shorten=shorten,
        when=_when,
    )
    return environment
