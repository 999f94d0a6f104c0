"""Synthetic chats in seven languages, in which a model marked each personal value."""

import json
import re
from collections import Counter
from pathlib import Path

from mulligan.core.conversation import CallStep
from mulligan.core.task import Person, Task
from mulligan.evals.soundness.check import check_task
from mulligan.privacy.anonymiser import anonymise
from mulligan.tasks.make.material import Material, make_task
from tests.builders import agent, conversation, tools_of, user

KEY = b"a key"
MARK = re.compile(r"⟦(\w) (.+?)⟧")
KINDS = {"n": "name", "a": "address", "i": "id", "b": "birth", "c": "contact"}


def chats():
    text = Path(__file__).with_name("labelled_chats.txt").read_text(encoding="utf-8")
    for chat in text.split("\n= ")[1:]:
        language, *lines = chat.strip().split("\n")
        yield language, lines


def step_of(line):
    text = MARK.sub(lambda mark: mark[2].replace("|", ""), line[3:])
    if line[0] != "T":
        return {"U": user, "A": agent}[line[0]](text)
    tool, rest = text.split(" ", 1)
    arguments, end = json.JSONDecoder().raw_decode(rest)
    return CallStep(tool=tool, arguments=arguments, result=json.loads(rest[end:]))


def text_of(step):
    if not isinstance(step, CallStep):
        return step.text
    records = (json.dumps(each, ensure_ascii=False) for each in (step.arguments, step.result))
    return " ".join([step.tool, *records])


def score(line, new):
    """A value is left if its line has any part of it more often than the unmarked text does."""

    def times(part, text):
        return len(re.findall(rf"(?<![A-Za-z\d]){re.escape(part)}(?![A-Za-z\d])", text))

    unmarked = MARK.split(line[3:])[::3]
    for kind, value in MARK.findall(line):
        parts = [part.strip(" ,-・　") for part in value.split("|")]
        left = [part for part in parts if times(part, new) > times(part, "\0".join(unmarked))]
        yield KINDS[kind], left
    is_whole = re.fullmatch(".+".join(map(re.escape, unmarked)), new)
    yield "other text", [] if is_whole else [new]


def test_what_is_left_of_the_marked_values():
    marked, missed = Counter(), Counter()
    for language, lines in chats():
        run = conversation(*map(step_of, lines))
        tools = list(tools_of(run).values())
        task = Task(slug="chat", tools=tools, history=run.steps, person=Person(turns=["…"]))
        for line, step in zip(lines, anonymise(task, KEY).history, strict=True):
            for kind, left in score(line, text_of(step)):
                groups = [kind] if kind == "other text" else [kind, language, "all"]
                marked.update(groups)
                missed.update(groups if left else [])
                if left:
                    print(language, kind, left)
    print({group: f"{missed[group]} of {count}" for group, count in marked.items()})
    assert marked["all"] == 205
    assert missed["name"] == missed["all"] <= 8
    assert missed["other text"] == 0


def test_their_tasks_are_as_sound_and_as_strong():
    verdicts = Counter()
    for _, lines in chats():
        run = conversation(*map(step_of, lines))
        task = make_task(Material(conversation=run, tools=tools_of(run)))
        was, now = check_task(task), check_task(anonymise(task, KEY))
        assert (now.sound, now.strength) == (was.sound, was.strength)
        verdicts[was.sound, was.strength] += 1
    assert verdicts[True, "strong"] > 0
