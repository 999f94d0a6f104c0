"""What the maker of a task is told: what it was made from, and what it cannot grade."""

from collections.abc import Iterator

from mulligan.core.checks import Acts, Called, walk
from mulligan.core.conversation import agent_calls
from mulligan.core.progress import Note
from mulligan.core.task import (
    MODE_IS_FINE,
    Task,
)
from mulligan.core.wording import counted, listed
from mulligan.tasks.make.material import Material, applicable_rules
from mulligan.tasks.make.mistake import GOES_ON
from mulligan.tasks.make.rules import missing_tools, unrecorded_checks


def notes_on_material(material: Material, borrowed: int, *, finding_named: bool) -> Iterator[Note]:
    finding, like = material.finding, material.like
    if finding and not finding_named:
        yield Note(text=f"made from finding {finding.id} ({finding.mode})", code="finding_chosen")
    if finding and finding.disagreement:
        yield Note(
            text=f"people disagree on what was wrong in finding {finding.id}: "
            f"{listed(finding.disagreement, 'or')}. This task grades the {finding.wrong}",
            code="people_disagree",
            facts={"finding": finding.id},
        )
    if material.is_fine:
        yield Note(
            text=f"it is retired and does not run, as {MODE_IS_FINE}",
            advice="Decide to fix the mode, and it runs.",
            code="mode_is_fine",
        )
    if material.expected and not material.judged:
        yield Note(
            text="what the agent should have done is kept with the task but is not graded, as no "
            "judge is set",
            advice="To have it checked, add it as a criterion.",
            code="expected_ungraded",
        )
    if like and like.passed is False:
        text = f"the log says that {like.id}, given as the one that did it right, itself failed"
        yield Note(text=text, code="like_failed")
    if any(call.result_missing for _, call in agent_calls(material.conversation.steps)):
        text = "some calls have no result in the log, so the recording lacks them"
        yield Note(text=text, code="results_missing")
    if borrowed:
        text = f"{counted(borrowed, 'lookup')} borrowed from other conversations"
        yield Note(text=text, code="lookups_borrowed")


def notes_on_grading(material: Material, task: Task) -> list[Note]:
    return [*_unsure_tools(task), *_gave_up(task), *_on_rules(material, task)]


def _gave_up(task: Task) -> Iterator[Note]:
    if any(each.id == GOES_ON for each in task.criteria):
        yield Note(
            text="the marked step is words, which were read as giving up",
            advice="If something else was wrong with them, correct the finding and make it again.",
            code="read_as_giving_up",
        )


def _on_rules(material: Material, task: Task) -> Iterator[Note]:
    right = task.right_run.steps if task.right_run else None
    for rule, check, why_not in applicable_rules(material, right):
        if why_not:
            text = f'it does not grade the rule "{rule.name}", as {why_not}'
            yield Note(text=text, code="rule_left_out", facts={"rule": rule.name})
        elif rule is material.broken and right is None:
            if missing := missing_tools(check, task):
                yield Note(
                    text=f"the rule looks for {listed(missing)}, which this agent's logs neither "
                    "declare nor call, so no trial can call it",
                    advice="Import a conversation that has it, and make the task again.",
                    code="check_missing",
                )
            for tool in unrecorded_checks(check, task):
                yield Note(
                    text=f"no log has an answer of {tool} for this case, and the rule needs it. An "
                    "agent that calls it and then goes ahead can be neither passed nor failed",
                    advice="Add its result to the task, or state it in a correction.",
                    code="check_unrecorded",
                    facts={"slug": task.slug, "tool": tool},
                )


def _unsure_tools(task: Task) -> Iterator[Note]:
    """Those that a criterion names, as one that forbids other writes names every write."""
    checks = (check for each in task.criteria for check in (each.check, each.fallback) if check)
    parts = [part for check in checks for _, part in walk(check)]
    graded = {part.called for part in parts if isinstance(part, Called)}
    graded.update(part.before for part in parts if isinstance(part, Acts) and part.before)
    if names := [tool.name for tool in task.tools if tool.unsure and tool.name in graded]:
        yield Note(
            text=f"its grade depends on {listed(names)}, whose kind is unsure. Such a tool counts "
            "as a write, so a harmless lookup with it can fail a trial",
            advice="Set the kind of each, then make the task again.",
            code="unsure_tools",
            facts={"tools": names},
        )
