"""Printing a trial's result."""

from mulligan.cli.output import say
from mulligan.core.conversation import CallStep
from mulligan.core.trial import Trial
from mulligan.core.wording import counted

_STYLES = {"pass": "green", "fail": "red", "error": "yellow"}


def print_trial(trial: Trial) -> None:
    heading = f"{trial.status.upper()} {trial.task} {trial.agent} #{trial.trial}"
    say(heading, _STYLES[trial.status])
    if facts := _facts(trial):
        say(f"  {'; '.join(facts)}")
    if trial.cause:
        say(f"  {trial.cause}")
    for verdict in trial.verdicts:
        if verdict.met is False:
            say(f"  {verdict.criterion}: {verdict.reason}")
    for number in trial.ungraded_writes if trial.status == "pass" else ():
        if isinstance(write := trial.steps[number - 1], CallStep):
            say(f"  not graded: step {number}, {write.summary()}")
    if trial.off_script and trial.status == "fail":
        unanswered = counted(trial.off_script, "question")
        say(f"  the script had no answer to {unanswered}; --person has a model play the person")


def _facts(trial: Trial) -> list[str]:
    facts = []
    if trial.verdicts and trial.status != "error":
        met = sum(verdict.met is True for verdict in trial.verdicts)
        facts.append(f"{met}/{len(trial.verdicts)} criteria")
    if trial.failed:
        facts.append(f"failed: {', '.join(trial.failed)}")
    if trial.unrecorded:
        facts.append(f"{counted(trial.unrecorded, 'lookup')} not in the recording")
    if fallbacks := sum(verdict.by == "fallback" for verdict in trial.verdicts):
        facts.append(f"{fallbacks} decided by a fallback check, as there is no judge")
    return facts
