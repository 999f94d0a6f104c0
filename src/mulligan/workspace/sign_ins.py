"""`workspace.sign_ins`: the browsers that are signed in, for every server of this store."""

import time
from datetime import timedelta

from mulligan.store.bookmarks import SIGN_INS
from mulligan.workspace.home import Noun


class SignIns(Noun):
    """Each is known by a `key`, from which its cookie cannot be worked out."""

    def begin(self, key: str, lasting: timedelta) -> None:
        now = time.time()
        with self._home.made_store().bookmarks.changing_list(SIGN_INS) as stored:
            stored[:] = [each for each in stored if each["until"] > now]
            stored.append({"key": key, "until": now + lasting.total_seconds()})

    def holds(self, key: str) -> bool:
        stored = self._home.store.bookmarks.get(SIGN_INS) or []
        return any(each["key"] == key and each["until"] > time.time() for each in stored)

    def end(self, key: str) -> None:
        if self.holds(key):  # Anybody may ask for this, and must not hold up the writers.
            with self._home.store.bookmarks.changing_list(SIGN_INS) as stored:
                stored[:] = [each for each in stored if each["key"] != key]
