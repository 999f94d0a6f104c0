"""Telling a webhook what has changed. Its address is a secret, so only a hash of it is kept."""

from collections.abc import Sequence
from hashlib import sha256
from html import escape

import httpx2

from mulligan.core.errors import BadOption
from mulligan.core.wording import percent, shorten
from mulligan.store import Store
from mulligan.store.bookmarks import TOLD
from mulligan.workspace.modes.production import RateRise
from mulligan.workspace.status.report import ModeStatus, Notification

_SECONDS = 10
_MOST_LINES = 20


class Webhook:
    def __init__(self, address: str) -> None:
        try:
            self._url = httpx2.URL(address.strip())
        except (httpx2.InvalidURL, UnicodeError):
            self._url = httpx2.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise BadOption("it must be an http or https address.", where="notify")
        self._bookmark = TOLD + sha256(str(self._url).encode()).hexdigest()[:16]

    def tell(self, store: Store, modes: Sequence[ModeStatus]) -> Notification:
        """One post for all that is news to it. Only what it accepted is noted as told."""
        told: dict[str, list[str]] = store.bookmarks.get(self._bookmark) or {}
        names, changes, now = store.modes.names(), [], {}
        for mode in modes:
            id, alerts = str(names.id(mode.name)), _alerts(mode)
            news = [text for kind, text in alerts.items() if text and kind not in told.get(id, ())]
            if "back" in told.get(id, ()) and "back" not in alerts:
                news.append("is no longer back")
            changes += [f"{shorten(mode.name)} {text}." for text in news]
            if alerts:
                now[id] = sorted(alerts)
        problem = self._post(changes) if changes else None
        if not problem and now != told:
            store.bookmarks.set(self._bookmark, now)
        return Notification(changes=changes, sent=bool(changes) and not problem, problem=problem)

    def _post(self, changes: Sequence[str]) -> str | None:
        lines = [f"Mulligan: {changes[0]}", *changes[1:_MOST_LINES]]
        if more := len(changes[_MOST_LINES:]):
            lines.append(f"And {more:,} more.")
        # Slack reads <...> as a link or a mention.
        message = {"text": escape("\n".join(lines), quote=False)}
        try:
            with httpx2.stream("POST", self._url, json=message, timeout=_SECONDS) as answer:
                return None if answer.is_success else f"it answered {answer.status_code}"
        except (httpx2.HTTPError, UnicodeError) as error:  # Its words may hold the address.
            return f"it could not be reached ({type(error).__name__})"


def _alerts(mode: ModeStatus) -> dict[str, str]:
    """By kind, in names and figures alone. A return covers the others, which then have no words."""
    alerts, fix = {}, mode.since_fix
    if mode.new:
        alerts["new"] = "is new"
    if mode.rising:
        alerts["rising"] = f"is rising: {_figures(mode.rising)}"
    if fix and fix.verdict == "worse":
        alerts["worse"] = "is worse since its fix"
    if mode.standing != "back again":
        return alerts
    if not mode.standing_conversations and mode.standing_run:
        cause = f"its tasks failed in run {mode.standing_run}"
    else:
        risen = fix.returned if fix else mode.rising
        cause = _figures(risen) if risen else "it was seen in production"
        cause += ", after a rollback" if fix and fix.rolled_back else ""
    return dict.fromkeys(alerts, "") | {"back": f"is back again: {cause}"}


def _figures(rise: RateRise) -> str:
    return f"from {percent(rise.earlier.value)} to {percent(rise.now.value)} of conversations"
