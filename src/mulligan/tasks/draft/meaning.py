"""The parts of a task that code cannot derive: who the person is, and what must be said."""

from collections.abc import Awaitable, Callable
from typing import Literal

from pydantic import BaseModel, ValidationError

from mulligan.core.conversation.transcript import quoted
from mulligan.core.data import problems
from mulligan.core.jsontext import dumps
from mulligan.core.task import Criterion, Fact, Task, with_unique_ids
from mulligan.core.wording import slugify
from mulligan.evals.soundness.check import Soundness
from mulligan.models.model import Meter, Model
from mulligan.tasks.draft.drafter import ONLY_DATA, Complaint, prompt

MOST_CLAIMS = 4

INSTRUCTIONS = f"""\
You finish a test for an agent that has tools. Code already checks its calls, as the existing \
criteria say. You add only what needs an understanding of the words. The finding says what went \
wrong, if anything did; the company's note and "expected" say what is right.

{ONLY_DATA}

brief: the person's situation and aim, addressed to someone who will play them. No solution.
facts: what the person knows, in their own voice, taken from their own words and never invented. \
"volunteer" is for what they say unasked. "when_asked" is for the rest, with asked_by (regular \
expressions for a question that asks for it) and terms (words that show it has been given away).
claims: up to {MOST_CLAIMS}, and none if the calls settle the case. Each is a sentence for a \
judge on what the agent must tell the person, or with "forbidden" on what it must not. Every right \
way to help must meet them all. Give "pattern", a regular expression that ignores case, only where \
every wording of the thing has it, as with an amount. It stands in where there is no judge."""


class _Fact(BaseModel):
    text: str
    disclose: Literal["volunteer", "when_asked"]
    asked_by: list[str] = []
    terms: list[str] = []


class _Claim(BaseModel):
    id: str
    claim: str
    forbidden: bool = False
    pattern: str | None = None


class _Meaning(BaseModel):
    brief: str
    facts: list[_Fact]
    claims: list[_Claim]

    def applied(self, task: Task, *, judged: bool) -> Task:
        """`task` with this person and these claims too, or `ValueError` with what is wrong."""
        if len(self.claims) > MOST_CLAIMS:
            raise ValueError(f"give {MOST_CLAIMS} claims at most")
        if not self.brief.strip():
            raise ValueError("the brief is empty")
        try:
            facts, claims = list(map(_fact, self.facts)), list(map(_criterion, self.claims))
        except ValidationError as error:
            raise ValueError("; ".join(problems(error))) from None
        facts = [*task.person.facts, *(each for each in facts if each not in task.person.facts)]
        person = task.person.model_copy(update={"brief": self.brief.strip(), "facts": facts})
        decidable = [each for each in claims if judged or each.fallback]
        criteria = with_unique_ids([*task.criteria, *decidable])
        return task.model_copy(update={"person": person, "criteria": criteria})


async def with_meaning(
    task: Task,
    model: Model,
    complaint: Complaint,
    check: Callable[[Task], Awaitable[Soundness]],
    *,
    judged: bool,
) -> Task:
    """`task` with a model's person, and those of its claims that the right run meets."""

    def usable(answer: _Meaning) -> None:
        answer.applied(task, judged=judged)

    existing = "\n".join(quoted(each.claim) for each in task.criteria)
    asked = prompt(task, complaint, existing_criteria=existing)
    answer = await model.structured(_Meaning, INSTRUCTIONS, asked, meter=Meter(), check=usable)
    drafted = answer.applied(task, judged=judged)
    if drafted.criteria == task.criteria:
        return drafted
    runs = (await check(drafted)).references
    unmet = {id for run in runs if run.expect == "pass" for id in run.failed}
    kept = [each for each in drafted.criteria if each in task.criteria or each.id not in unmet]
    # A draft that only lacked something to grade by has it now.
    lacks = task.draft if task.criteria or not kept else ""
    return drafted.model_copy(update={"criteria": kept, "draft": lacks})


def _fact(fact: _Fact) -> Fact:
    if fact.disclose == "when_asked" and not fact.asked_by:
        raise ValueError(f"the fact {dumps(fact.text)} needs asked_by")
    return Fact.model_validate(fact.model_dump())


def _criterion(drafted: _Claim) -> Criterion:
    if not drafted.claim.strip():
        raise ValueError(f"claim {drafted.id} is empty")
    says = {"says": drafted.pattern}
    fallback = ({"not": says} if drafted.forbidden else says) if drafted.pattern else None
    id = slugify(drafted.id) or "claim"
    return Criterion.model_validate({"id": id, "claim": drafted.claim, "fallback": fallback})
