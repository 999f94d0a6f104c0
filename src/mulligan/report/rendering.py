"""Templates and their filters, for the report and the pages alike."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mulligan.core import wording
from mulligan.core.jsontext import dumps, unwrap, well_formed
from mulligan.core.wording import counted, dollars, listed, shorten
from mulligan.report.drawing import draw, trace
from mulligan.report.tables import with_cell_labels
from mulligan.report.wording import against, details, headline

STATIC = Path(__file__).parent / "static"
TEMPLATES = Path(__file__).parent / "templates"


def render(folder: Path, template: str, /, **context: Any) -> str:
    """Templates are looked for in `folder`, and then among the report's."""
    return well_formed(environment(folder).get_template(template).render(context))


def url(path: str, /, anchor: str = "", **query: object) -> str:
    """A link within the site. Ids and names can hold anything, so they go in the query."""
    given = {key: well_formed(str(v)) for key, v in query.items() if v is not None and v != ""}
    return path + (f"?{urlencode(given)}" if given else "") + (f"#{anchor}" if anchor else "")


def percent(share: float | None) -> str:
    return "unknown" if share is None else wording.percent(share)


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
def environment(folder: Path) -> Environment:
    jinja = Environment(
        loader=FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.globals.update(url=url, draw=draw, trace=trace)
    jinja.globals.update(against=against, headline=headline, details=details)
    jinja.filters.update(
        counted=counted,
        dollars=dollars,
        listed=listed,
        number=_number,
        percent=percent,
        pretty=_pretty,
        shorten=shorten,
        unwrap=unwrap,
        when=_when,
        with_cell_labels=with_cell_labels,
    )
    return jinja
