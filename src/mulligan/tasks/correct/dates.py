"""People type a date their own way, and a task that demanded it so would fail every right agent."""

import re
from collections.abc import Sequence

from mulligan.core.conversation import CallStep
from mulligan.core.jsontext import leaves, unwrap
from mulligan.core.task import Recorded
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import ISO_DATE

_LOCAL_DATE = re.compile(
    r"""(?: \d\d?([-/.])\ ?\d\d?\1\ ?(?:\d\d){1,2}                       # 14.01.2027
          | \d{4}([-/.])\d\d?\2\d\d?                                   # 2027/1/14
          | \d{4}年\d\d?月\d\d?日
          | \d\d?\w{0,2}\.?\ (?:de\ )?[^\W\d]{3,10}[.,]?\ (?:de\ )?\d{4}  # 14 de enero de 2027
          | [^\W\d]{3,10}\.?\ \d\d?\w{0,2},?\ \d{4}                       # January 14, 2027
        )(?:,?\ \d\d?:\d\d.{0,9})?""",
    re.VERBOSE,
)


def misspelt_date(call: CallStep, tool: Tool, recording: Sequence[Recorded]) -> str | None:
    """An argument that is a date in a local form, where the system is known to write ISO's.

    That is known from the schema, else from fields of that name, else, for a tool that no log
    declares, from all the dates that were recorded.
    """
    for name, value in leaves(tool.exact_arguments(call.named_arguments)):
        if not _is_local(value):
            continue
        schema = tool.properties.get(name)
        if isinstance(schema, dict) and schema.get("format") in ("date", "date-time"):
            return str(value)
        worked = [[each.arguments, unwrap(each.result)] for each in recording if not each.error]
        seen = list(leaves(worked))
        alike = [leaf for field, leaf in seen if field == name and leaf]
        if tool.inferred and not alike:
            alike = [leaf for _, leaf in seen if _is_iso(leaf) or _is_local(leaf)]
        if alike and all(map(_is_iso, alike)):
            return str(value)
    return None


def _is_iso(value: object) -> bool:
    return isinstance(value, str) and bool(ISO_DATE.match(value))


def _is_local(value: object) -> bool:
    return isinstance(value, str) and not _is_iso(value) and bool(_LOCAL_DATE.fullmatch(value))
