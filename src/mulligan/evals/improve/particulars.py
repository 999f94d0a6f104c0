"""What belongs to one customer's case, and so has no place in an agent's instructions."""

import re
from collections.abc import Iterable

from mulligan.core.conversation import Step
from mulligan.core.task import Task
from mulligan.core.tools.identifiers import exact_values, has_name
from mulligan.privacy.anonymiser import personal_values
from mulligan.privacy.personal.names import ALSO_WORDS

_OF_THE_CASE = {"recording", "history", "person", "judge_facts", "references", "expected"}
_LIST_NUMBER = re.compile(r"^\W*\d+[.)]\s", re.MULTILINE)


class Particulars:
    """The identifiers, amounts, dates and names of some tasks, less what `common` texts say."""

    def __init__(self, tasks: Iterable[Task], common: Iterable[str]) -> None:
        self._values: set[str] = set()
        self._names: set[str] = set()
        self._common = "\n".join(common)
        for task in tasks:
            own = [entry for entry in task.recording if entry.origin != "borrowed"]
            task = task.model_copy(update={"recording": own})
            checks = [criterion.model_dump(mode="json") for criterion in task.criteria]
            self._values |= exact_values(
                [task.model_dump(mode="json", include=_OF_THE_CASE), checks]
            )
            values = personal_values(task)
            self._names.update(values.found["name"], values.address_book().streets)

    def learn(self, steps: Iterable[Step]) -> None:
        """A trial can look up what its task only borrowed."""
        self._values |= exact_values([step.model_dump(mode="json") for step in steps])

    def among(self, text: str) -> list[str]:
        return sorted(self._in(text) - self._in(self._common))

    def _in(self, text: str) -> set[str]:
        text = _LIST_NUMBER.sub("", text)
        said, lower = {value.lower() for value in exact_values(text)}, text.lower()
        found = {value for value in self._values if value.lower() in said}
        # An identifier of letters alone has no shape to be known by, so its case must agree.
        lettered = (v for v in self._values if len(v) > 3 and not (v.islower() and v.isalpha()))
        found.update(v for v in lettered if not v[0].isdigit() and _names(text, v))
        for name in self._names:
            if name not in ALSO_WORDS:
                found.update([name] * _names(lower, name))
            elif re.search(rf"[\w,] {re.escape(name.title())}\b", text):
                found.add(name)
        return found


def _names(text: str, value: str) -> bool:
    return value in text and has_name(text, value)
