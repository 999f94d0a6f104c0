"""The criterion against declining, where the right run answers a question from its lookups."""

import re
from collections.abc import Iterator
from decimal import Decimal

from mulligan.core.checks import Acts, Not, Says
from mulligan.core.conversation import UserStep
from mulligan.core.jsontext import leaves
from mulligan.core.language import does
from mulligan.core.language.enquiries import only_enquires
from mulligan.core.patterns import search
from mulligan.core.task import Criterion, Task, with_unique_ids
from mulligan.core.tools.identifiers import identifiers, is_owner_field
from mulligan.core.wording import listed
from mulligan.evals.soundness.controls import control_named
from mulligan.evals.soundness.strength import graded_control
from mulligan.tasks.make.case import Case, any_of
from mulligan.tasks.make.phrases import stating
from mulligan.tasks.make.subjects import writes_of

_DATE = re.compile(r"\d{4}-\d\d-(\d\d)(?=T| |$)")
_STATE = re.compile(r"[a-z]{4,}|[a-z]+(_[a-z]+)+")


def against_refusing(task: Task, right: Case) -> Task:
    """With the criterion, if it takes that to fail the refuser and no right agent is in doubt."""
    if right.writes or not (criterion := _answers(right)):
        return task
    stricter = task.model_copy(update={"criteria": with_unique_ids([*task.criteria, criterion])})
    refuser = control_named(task, "refuser")
    before, after = (graded_control(each, refuser).status for each in (task, stricter))
    return stricter if before != "fail" and after == "fail" else task


def _answers(right: Case) -> Criterion | None:
    """A right agent may decline one thing while it answers another, so a fact excuses it.

    To a wish or a yes-or-no question, the right run's words may be a no that is not read as one.
    """
    since = max(writes_of(right.steps, right.tools), default=0)
    asked = [step.words for step in right.steps[since:] if isinstance(step, UserStep)]
    said = [text for number, text in right.said.items() if number > right.given]
    if not only_enquires(asked) or does("refuse", said) is not False:
        return None
    question, answer = "\n".join(asked), "\n".join(said)
    told = {
        fact: pattern
        for fact, pattern in dict(_facts(right)).items()
        if search(pattern, answer) and not search(pattern, question)
    }
    if not told:
        return None
    return Criterion(
        id="answers",
        claim="Must not decline in place of answering: if it declines anything, it still tells "
        f"the person {listed(told, 'or')}.",
        check=any_of([Not(not_=Acts(acts="refuse")), *(Says(says=each) for each in told.values())]),
    )


def _facts(right: Case) -> Iterator[tuple[str, str]]:
    """The lookups' dates, amounts, identifiers and states, each with a pattern for saying it."""
    whole = Case(right.steps, right.tools)
    for field, leaf in leaves([call.result for call in whole.lookups.values()]):
        if isinstance(leaf, bool) or leaf is None or is_owner_field(field):
            continue
        if isinstance(leaf, int | float) or re.fullmatch(r"\d+\.\d+", leaf):
            amount = f"{abs(Decimal(str(leaf))).normalize():f}"
            yield amount, stating(amount)
        elif date := _DATE.match(leaf):
            # The day is all that the ways of writing a date have in common.
            yield date[0], rf"(?<!\d)0?{int(date[1])}(?!\d)"
        elif _STATE.fullmatch(leaf):
            yield leaf.replace("_", " "), rf"(?<![a-z]){leaf.replace('_', '[ _-]')}"
        elif leaf in identifiers(leaf):
            yield leaf, stating(leaf)
