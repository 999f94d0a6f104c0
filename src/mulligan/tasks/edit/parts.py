"""The parts of a task that are edited by themselves, while others may be editing the rest."""

import re
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar, Protocol, runtime_checkable

from pydantic import ValidationError

from mulligan.core.checks import Check
from mulligan.core.data import problems
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.jsontext import digest, dumps, loads
from mulligan.core.task import Criterion, Fact, Task
from mulligan.core.wording import shorten, slugify
from mulligan.evals.benchmark.file import task_problems
from mulligan.privacy.secrets import masked
from mulligan.store import Store
from mulligan.tasks.edit.builder import (
    TriedSentence,
    acting,
    calling,
    saying,
    tried_on,
    trigger_line,
    triggers,
)
from mulligan.tasks.edit.editor import change_task

Texts = dict[str, str]

BUILDER = dict.fromkeys(("build", "tool", "argument", "value", "words", "topic"), "")
NO_CRITERIA = "it has no criteria, so nothing could fail"


@runtime_checkable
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
            texts |= {f"asked_by-{n}": "\n".join(map(trigger_line, fact.asked_by))}
            texts |= {f"terms-{n}": "\n".join(fact.terms)}
        return texts

    def write(self, task: Task, texts: Texts) -> Task:
        stored, facts = dict(enumerate(task.person.facts, start=1)), []
        for n in rows(texts, "fact"):
            old = stored.get(n, Fact(text=""))
            fact = {
                "text": _kept(old.text, texts[f"fact-{n}"]),
                "disclose": texts.get(f"disclose-{n}") or "when_asked",
                "asked_by": _asked_by(old, texts.get(f"asked_by-{n}", "")),
                "terms": _lines(old.terms, texts.get(f"terms-{n}", "")),
            }
            if fact["text"] or (n in stored and not old.text):
                facts.append(new := Fact.model_validate(fact))
                if new != old and new.cannot_be_asked_for:
                    raise MulliganError(
                        f"the person would never tell “{shorten(new.text, 60)}”. Give a word that "
                        "the agent's question for it would contain."
                    )
            elif n not in stored and (fact["asked_by"] or fact["terms"]):
                raise MulliganError("say what the new fact is.")
        return _with_person(task, facts=facts)


def _asked_by(old: Fact, typed: str) -> list[str]:
    untouched = as_typed("\n".join(map(trigger_line, old.asked_by))) == as_typed(typed)
    return old.asked_by if untouched else triggers(old.asked_by, typed)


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
        new = self._typed(task, texts, claim)
        criteria = [new if each is old else each for each in task.criteria] + [new] * (old is None)
        edited = task.model_copy(update={"criteria": criteria})
        ready = edited.model_copy(update={"draft": ""})
        lack_is_met = self._can_be_graded(edited) and not self._can_be_graded(task)
        return ready if lack_is_met and not any(task_problems(ready)) else edited

    def tried(self, task: Task, texts: Texts, sentence: str) -> TriedSentence:
        """The criterion as it is typed, on one sentence of an agent's."""
        try:
            typed = self._typed(task, self.read(task) | texts, "")
        except ValidationError as error:
            raise MulliganError("\n".join(problems(error))) from None
        return tried_on(task, typed, sentence, judged=self.judged)

    def _typed(self, task: Task, texts: Texts, claim: str) -> Criterion:
        old = self.of(task)
        return Criterion.model_validate(
            {
                "id": self.id if self.id is not None else _free_id(task, claim),
                "claim": claim,
                "check": _check(task, old.check if old else None, texts),
                "fallback": _parsed(old.fallback if old else None, texts["fallback"]),
            }
        )

    def _can_be_graded(self, task: Task) -> bool:
        return any(self.judged or each.without_judge for each in task.criteria)


@dataclass(frozen=True)
class RemovedCriterion:
    criterion: Criterion
    place: int

    def put_back(self, task: Task) -> Task:
        if self.criterion in task.criteria:
            return task
        criteria, back = list(task.criteria), self.criterion
        if any(each.id == back.id for each in criteria):
            back = back.model_copy(update={"id": _free_id(task, back.claim)})
        criteria.insert(self.place, back)
        draft = "" if task.draft == NO_CRITERIA else task.draft
        return task.model_copy(update={"criteria": criteria, "draft": draft})


def _check(task: Task, old: Check | None, texts: Texts) -> Any:
    build, written = texts["build"], _parsed(old, texts["check"])
    tool, argument, value, words, topic = (texts[name].strip() for name in list(BUILDER)[1:])
    if build and written is not old and written is not None:
        raise MulliganError("the check is both chosen above and changed as JSON. Do only one.")
    never = build.startswith("never ")
    match build.removeprefix("never "):
        case "calls":
            return calling(task.tools_by_name, tool, argument, value, never=never)
        case "says":
            return saying(words, never=never)
        case act if act.endswith(" act"):
            return acting(act.removesuffix(" act"), topic, never=never)
        case "judge":
            return None
    if tool or argument or value or words or topic:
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
    stem, taken = slugify(masked(claim), 40) or "criterion", {each.id for each in task.criteria}
    return next(id for n in count(1) if (id := f"{stem}-{n}" if n > 1 else stem) not in taken)


class Clash(ChangedMeanwhile):
    """Two people changed the same thing."""

    def __init__(self, theirs: Texts, names: list[str], merged: Texts) -> None:
        super().__init__("someone else changed this meanwhile. Nothing was stored.")
        self.theirs, self.names = theirs, names
        self.merged = merged
        """What would be stored if this edit won."""


def versions(texts: Texts) -> Texts:
    """What an editor keeps of the texts that it read, to tell later who changed what."""
    return {name: digest(as_typed(text)) for name, text in texts.items() if text}


def edit_part(store: Store, slug: str, part: Part, read: Texts, typed: Texts) -> list[Task]:
    """Store what `typed` changes from the `versions` that were `read`. Raises `Clash`."""

    def change(task: Task) -> Task:
        stored = part.read(task)
        now, mine = versions(stored), versions(typed)
        changed = _differing(read, mine)
        if read and not changed:
            return task
        if part.whole:
            merged = stored | typed
            merged |= dict.fromkeys(stored.keys() - typed.keys(), "")
            clashing = _differing(now, mine) if now != read else []
        else:
            merged = stored | {name: typed.get(name, "") for name in changed}
            clashing = [n for n in changed if now.get(n) not in (read.get(n), mine.get(n))]
        if clashing:
            raise Clash(stored, clashing, merged)
        return part.write(task, merged)

    return change_task(store, slug, change)


def _differing(one: Texts, other: Texts) -> list[str]:
    return [name for name in one | other if one.get(name) != other.get(name)]
