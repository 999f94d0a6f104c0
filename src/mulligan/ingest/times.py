"""Times, however a log spells them."""

from datetime import UTC, datetime
from typing import Any

from mulligan.core.jsontext import as_number

_YEAR_5000 = 1e11


def parse_time(value: Any) -> datetime | None:
    """The moment that `value` names, in UTC; a time with no zone is taken as UTC."""
    try:
        if (number := as_number(value)) is not None:
            seconds = float(number)
            while seconds > _YEAR_5000:  # Milliseconds, microseconds or nanoseconds.
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC) if seconds > 0 else None
        moment = datetime.fromisoformat(value.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, AttributeError, OverflowError, OSError):
        return None
