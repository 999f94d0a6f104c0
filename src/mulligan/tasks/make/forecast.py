"""What drafting and checking one task would spend."""

from mulligan.core.task import Task
from mulligan.evals.grade.judge import judge_call
from mulligan.evals.soundness.check import judge_calls_to_check
from mulligan.models.errors import ATTEMPTS
from mulligan.models.forecast import Forecaster, structured_call
from mulligan.models.words import reader_calls
from mulligan.tasks.draft import drafter as correcting
from mulligan.tasks.draft import meaning


def forecast_correction(forecaster: Forecaster, task: Task, drafter: str | None) -> None:
    prompt = correcting.prompt(task, correcting.Complaint())
    call = structured_call(correcting.INSTRUCTIONS + correcting.other_calls(task) + prompt)
    forecaster.add("drafter", drafter, [call], [call] * ATTEMPTS)


def forecast_task(forecaster: Forecaster, task: Task, drafter: str | None) -> None:
    """`task` is as code alone makes it."""
    drafts = bool(drafter and (task.person.turns or task.history))
    if drafts:
        prompt = correcting.prompt(task, correcting.Complaint())
        calls = [structured_call(meaning.INSTRUCTIONS + prompt)]
        if not task.right_run:
            forecast_correction(forecaster, task, drafter)
        forecaster.add("drafter", drafter, calls, calls * ATTEMPTS)
    judged = bool(drafter) or any(each.check is None for each in task.criteria)
    forecast_check(forecaster, task, judged=judged, to_be_drafted=drafts)


def forecast_check(
    forecaster: Forecaster, task: Task, *, judged: bool, to_be_drafted: bool = False
) -> None:
    models = forecaster.settings.models
    longest = max((each.steps for each in task.references), key=len, default=task.history)
    if judged:
        least, most = judge_calls_to_check(task, to_be_drafted=to_be_drafted)
        call = judge_call(task, longest)
        forecaster.add("judge", models.judge, [call] * least, [call] * most)
    steps = [step for each in task.references for step in each.steps]
    forecaster.add("reader", models.reader, [], reader_calls(steps, task.tools))
