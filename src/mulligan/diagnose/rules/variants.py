"""Deriving a task for each size of pool: its own rules, hidden among so many others."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mulligan.core.data import refusal
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.jsontext import digest
from mulligan.core.task import Hidden, Task
from mulligan.core.wording import counted, listed
from mulligan.diagnose.rules.pool import PolicyItem
from mulligan.diagnose.rules.synthetic import shuffled, unrelated_rules

SIZES = (10, 100, 1000)
_LONGEST_STEM = 100
_STARTS = r"(?:^[^\w\n]*(?:\d+[.)][^\w\n]*)?|(?<=[.!?:>])[^\w\n]+?)"
_ENDS = r"(?:[^\w\n<]*$\n?|[^\w\s]*[.!?](?=\s|<))"
_FEWEST_WORDS_TO_COMPARE = 5
_NEARLY_ALL = 0.75


class Hiding(NamedTuple):
    tasks: list[Task]
    """Size by size, so that prompts which begin alike follow each other."""
    left_out: dict[str, str]
    """Each task that is not run, with the reason."""
    stripped: list[str]
    """The tasks whose instructions held some of the pool's rules."""
    warnings: list[str]


def hide(
    tasks: Sequence[Task], pool: Sequence[PolicyItem], sizes: Sequence[int], seed: int
) -> Hiding:
    """Every task alone, and at each size. A larger pool holds all of a smaller one."""
    left_out = {task.slug: reason for task in tasks if (reason := _why_left_out(task))}
    usable = [task for task in tasks if task.slug not in left_out]
    own = {rule.id: rule.shown for rule in pool}
    _check_names(usable, own)
    bare = {text: without_rules(text, pool) for text in {task.instructions for task in usable}}
    others = shuffled(set(own.values()), seed, "chosen")
    filler = [rule.shown for rule in unrelated_rules(max(sizes), seed)]
    # One order for all, so that pools with the same rules are one prompt to a provider's cache.
    order = shuffled([*others, *filler], seed, "order")
    derived = []
    for size in sorted({0, *sizes}):
        for task in usable:
            needed = {own[name] for name in task.rules}
            teams = [text for text in others if text not in needed][:size]
            generated = set(filler[: size - len(teams)])
            chosen = {*needed, *teams, *generated}
            rules = [text for text in order if text in chosen]
            places = [place for place, text in enumerate(rules, 1) if text in generated]
            hidden = Hidden(of=task.slug, among=size, generated=places)
            derived.append(_derived(task, bare[task.instructions], rules, hidden))
    stripped = [task.slug for task in usable if bare[task.instructions] != task.instructions]
    warnings = []
    if echoed := sorted({name for text in bare.values() for name in reworded(text, pool)}):
        warnings.append(
            "the instructions seem to hold these rules in other words, so they are never hidden"
            f" and no other rule is quite alone: {listed(echoed[:10])}"
        )
    if left_out:
        reasons = listed(f"{why} ({n:,})" for why, n in Counter(left_out.values()).items())
        warnings.append(f"{counted(len(left_out), 'task')} left out: {reasons}")
    return Hiding(derived, left_out, stripped, warnings)


def _why_left_out(task: Task) -> str:
    if task.retired or task.draft:
        return "retired" if task.retired else "a draft"
    if task.hidden:
        return "hidden already"
    return "" if task.rules else "names no rules"


def _check_names(tasks: Sequence[Task], own: dict[str, str]) -> None:
    if not tasks:
        raise MulliganError(
            "no task that can run names the rules that it needs.",
            advice='Add "rules": ["an-id", …] to some, with ids from the pool.',
            code="no_task_names_rules",
        )
    if unknown := [
        f'task {task.slug} names an unknown rule, "{name}". {suggest(name, own)}'
        for task in tasks
        for name in task.rules
        if name not in own
    ]:
        raise refusal(unknown, where="the pool", advice="Use its ids.", code="unknown_rule")


def _derived(task: Task, bare: str, rules: Sequence[str], hidden: Hidden) -> Task:
    # No ids and no marks: either would tell the agent which rules to skip.
    bullets = "\n".join("- " + text.replace("\n", "\n  ") for text in rules)
    stem = task.slug
    if len(stem) > _LONGEST_STEM:
        stem = stem[: _LONGEST_STEM - 8] + digest(stem, size=4)
    changes = {
        "slug": f"{stem}.among-{hidden.among}",
        "instructions": f"{bare}\n\nRules:\n{bullets}".lstrip(),
        "hidden": hidden,
    }
    return task.model_copy(update=changes)


def without_rules(instructions: str, pool: Sequence[PolicyItem]) -> str:
    """Rules go where they stand as whole lines or sentences, however wrapped or marked up."""
    left, present = instructions, " ".join(_words(instructions))
    for rule in sorted(pool, key=lambda rule: -len(rule.text)):
        if (words := _words(rule.text)) and " ".join(words) in present:
            labels = "".join(f"(?:{_spaced(name)}\\W+)?" for name in (rule.id, rule.topic) if name)
            pattern = _STARTS + labels + _spaced(rule.text) + _ENDS
            left = re.sub(pattern, "", left, flags=re.IGNORECASE | re.MULTILINE)
    if left == instructions:
        return instructions
    for topic in dict.fromkeys(rule.topic for rule in reversed(pool) if rule.topic):
        emptied = rf"^\**{re.escape(topic)}[*: ]*\s*(?=^#|^</|\Z)"
        left = re.sub(emptied, "", left, flags=re.MULTILINE)
    for level in range(6, 1, -1):
        emptied = rf"^#{{{level}}} .*\s*(?=^#{{1,{level}}} |^</|\Z)"
        left = re.sub(emptied, "", left, flags=re.MULTILINE)
    return re.sub(r"\n\s*\n", "\n\n", left).strip()


def reworded(instructions: str, pool: Sequence[PolicyItem]) -> list[str]:
    """The ids of the rules whose words some sentence still has, nearly all."""
    parts = re.split(r"\n\s*\n|\n(?=\W)|(?<=[.!?])\s", instructions)
    sentences = [set(_words(part)) for part in parts]
    return [
        rule.id
        for rule in pool
        if len(words := set(_words(rule.text))) >= _FEWEST_WORDS_TO_COMPARE
        and any(len(words & sentence) >= _NEARLY_ALL * len(words) for sentence in sentences)
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _spaced(text: str) -> str:
    return r"\W+".join(re.findall(r"\w+", text))
