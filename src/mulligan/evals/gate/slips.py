"""What can go wrong in a trial that its pass or fail does not show."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from mulligan.core.trial import Trial

Slip = Literal[
    "masked_passes",
    "missed_gold_actions",
    "worse_failures",
    "invalid_calls",
    "ungraded_writes",
    "unrecorded_lookups",
    "unread_replies",
]

Slips = dict[Slip, list[int]]
"""For each kind, how many there were in each trial that had any, the fewest first."""

NAMES: dict[Slip, str] = {
    "masked_passes": "masked passes",
    "missed_gold_actions": "missed gold actions",
    "worse_failures": "crashes or several failed criteria",
    "invalid_calls": "calls of unknown tools or with unfit arguments",
    "ungraded_writes": "writes that no criterion grades",
    "unrecorded_lookups": "unrecorded lookups",
    "unread_replies": "replies that could not be read",
}


def slips_of(trials: Iterable[Trial]) -> Slips:
    """In those of one task's trials that were graded."""
    found: Slips = defaultdict(list)
    for trial in trials:
        if trial.status != "error":
            for slip, count in _counted(trial).items():
                if count:
                    found[slip].append(int(count))
    return {slip: sorted(found[slip]) for slip in sorted(found)}


def _counted(trial: Trial) -> dict[Slip, int]:
    action, answered = trial.action, trial.answered if trial.steps else {}
    return {
        "masked_passes": bool(action and action.masked),
        "missed_gold_actions": bool(action and action.recalled is False),
        # A crash is worse than any answer.
        "worse_failures": len(trial.verdicts) + 1 if trial.broke == "agent" else len(trial.failed),
        "invalid_calls": answered.get("invalid", 0),
        "ungraded_writes": len(trial.ungraded_writes),
        "unrecorded_lookups": answered.get("unrecorded", 0),
        "unread_replies": trial.passed_in_doubt or bool(action and action.recalled is None),
    }
