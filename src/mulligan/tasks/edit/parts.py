"""The parts of a task that are edited by themselves, each as named texts and back again."""

import re
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar, Protocol

from mulligan.core.checks import Check
from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import dumps, loads
from mulligan.core.task import Criterion, Fact, Task
from mulligan.core.wording import slugify
from mulligan.evals.benchmark.file import task_problems
from mulligan.tasks.edit import check_building

Texts = dict[str, str]

BUILDER = dict.fromkeys(("build", "tool", "argument", "value", "words"), "")
NO_CRITERIA = "it has no criteria, so nothing could fail"


class Part(Protocol):
    whole: ClassVar[bool]
    """Its texts only make sense together, so two people's changes to it cannot be merged."""

    def read(self, task: Task) -> Texts: ...

    def write(self, task: Task, texts: Texts) -> Task: ...


def as_typed(text: str) -> str:
    """`text` as it comes back from a form that nobody touched."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


def _kept(stored: str, typed: str) -> str:
    return stored if as_typed(stored) == as_typed(typed) else typed.strip()


def _with_person(task: Task, **changes: Any) -> Task:
    return task.model_copy(update={"person": task.person.model_copy(update=changes)})


def rows(texts: Texts, prefix: str) -> list[int]:
    """The numbers of the rows named `prefix-N`."""
    found = (re.fullmatch(rf"{prefix}-([1-9][0-9]{{0,5}})", name) for name in texts)
    return sorted(int(each[1]) for each in found if each)


class About:
    whole: ClassVar[bool] = False
    _NAMES = ("title", "expected", "split", "instructions")

    def read(self, task: Task) -> Texts:
        return {name: getattr(task, name) for name in self._NAMES}

    def write(self, task: Task, texts: Texts) -> Task:
        return task.model_copy(update={n: _kept(getattr(task, n), texts[n]) for n in self._NAMES})


class Manner:
    whole: ClassVar[bool] = False

    def read(self, task: Task) -> Texts:
        return {"brief": task.person.brief, "on_confirm": task.person.on_confirm or ""}

    def write(self, task: Task, texts: Texts) -> Task:
        person = task.person
        answer = _kept(person.on_confirm or "", texts["on_confirm"])
        return _with_person(
            task,
            brief=_kept(person.brief, texts["brief"]),
            on_confirm=person.on_confirm if answer == person.on_confirm else answer or None,
        )


class Turns:
    whole: ClassVar[bool] = True

    def read(self, task: Task) -> Texts:
        return {f"turn-{n}": turn for n, turn in enumerate(task.person.turns, start=1)}

    def write(self, task: Task, texts: Texts) -> Task:
        stored, turns = self.read(task), []
        for name in (f"turn-{n}" for n in rows(texts, "turn")):
            turn = _kept(stored.get(name, ""), texts[name])
            if turn or stored.get(name) == turn:
                turns.append(turn)
        return _with_person(task, turns=turns)


class Facts:
    whole: ClassVar[bool] = True

    def read(self, task: Task) -> Texts:
        texts: Texts = {}
        for n, fact in enumerate(task.person.facts, start=1):
            texts |= {f"fact-{n}": fact.text, f"disclose-{n}": fact.disclose}
            texts |= {f"asked_by-{n}": "\n".join(fact.asked_by)}
            texts |= {f"terms-{n}": "\n".join(fact.terms)}
        return texts

    def write(self, task: Task, texts: Texts) -> Task:
        stored, facts = dict(enumerate(task.person.facts, start=1)), []
        for n in rows(texts, "fact"):
            old = stored.get(n, Fact(text=""))
            fact = {
                "text": _kept(old.text, texts[f"fact-{n}"]),
                "disclose": texts.get(f"disclose-{n}") or "when_asked",
                "asked_by": _lines(old.asked_by, texts.get(f"asked_by-{n}", "")),
                "terms": _lines(old.terms, texts.get(f"terms-{n}", "")),
            }
            if fact["text"] or (n in stored and not old.text):
                facts.append(Fact.model_validate(fact))
            elif n not in stored and (fact["asked_by"] or fact["terms"]):
                raise MulliganError("say what the new fact is.")
        return _with_person(task, facts=facts)


def _lines(stored: list[str], typed: str) -> list[str]:
    if as_typed("\n".join(stored)) == as_typed(typed):
        return stored
    return [line.strip() for line in typed.split("\n") if line.strip()]


@dataclass(frozen=True)
class OneCriterion:
    """The criterion with this id, or a new one where there is none."""

    id: str | None
    judged: bool
    """A judge is set, so a claim with no check can be decided."""
    whole: ClassVar[bool] = True

    def of(self, task: Task) -> Criterion | None:
        return next((each for each in task.criteria if each.id == self.id), None)

    def read(self, task: Task) -> Texts:
        criterion = self.of(task) or Criterion(id="", claim="")
        checks = {"check": _json(criterion.check), "fallback": _json(criterion.fallback)}
        return {"claim": criterion.claim, **checks, **BUILDER, "remove": ""}

    def write(self, task: Task, texts: Texts) -> Task:
        old = self.of(task)
        if texts["remove"]:
            left = [each for each in task.criteria if each is not old]
            draft = task.draft or ("" if left else NO_CRITERIA)
            return task.model_copy(update={"criteria": left, "draft": draft})
        claim = _kept(old.claim if old else "", texts["claim"])
        if not claim:
            raise MulliganError("say in words what must be true.")
        new = Criterion.model_validate(
            {
                "id": self.id if self.id is not None else _free_id(task, claim),
                "claim": claim,
                "check": _check(task, old.check if old else None, texts),
                "fallback": _parsed(old.fallback if old else None, texts["fallback"]),
            }
        )
        criteria = [new if each is old else each for each in task.criteria] + [new] * (old is None)
        edited = task.model_copy(update={"criteria": criteria})
        ready = edited.model_copy(update={"draft": ""})
        lack_is_met = self._can_be_graded(edited) and not self._can_be_graded(task)
        return ready if lack_is_met and not any(task_problems(ready)) else edited

    def _can_be_graded(self, task: Task) -> bool:
        return any(self.judged or each.check or each.fallback for each in task.criteria)


def _check(task: Task, old: Check | None, texts: Texts) -> Any:
    build, written = texts["build"], _parsed(old, texts["check"])
    tool, argument, value, words = (texts[name].strip() for name in list(BUILDER)[1:])
    if build and written is not old and written is not None:
        raise MulliganError("the check is both chosen above and changed as JSON. Do only one.")
    never = build.startswith("never ")
    match build.removeprefix("never "):
        case "calls":
            return check_building.calling(task.tools_by_name, tool, argument, value, never=never)
        case "says":
            return check_building.saying(words, never=never)
        case "judge":
            return None
    if tool or argument or value or words:
        raise MulliganError("choose what the agent must do, or must never do, with what you gave.")
    return written


def _json(check: Check | None) -> str:
    return dumps(check, indent=2) if check else ""


def _parsed(old: Check | None, text: str) -> Any:
    if as_typed(_json(old)) == as_typed(text):
        return old
    try:
        return loads(text) if text.strip() else None
    except ValueError as error:
        raise MulliganError(f"the check is not valid JSON: {error}.") from None


def _free_id(task: Task, claim: str) -> str:
    stem, taken = slugify(claim, 40) or "criterion", {each.id for each in task.criteria}
    return next(id for n in count(1) if (id := f"{stem}-{n}" if n > 1 else stem) not in taken)
