"""The manual names only commands and flags that exist."""

import re
from functools import cache

import pytest

from tests.commands import commands, is_group, options, spellings
from tests.manual.pages import FENCED, PAGES
from tests.manual.write_commands import PAGE, page

known = cache(commands)


def command_lines(text):
    """What follows `mulligan` in code, and spans such as `evals run --out` that leave it out."""
    for language, block in FENCED.findall(text):
        if language not in ("python", "toml", "json"):
            joined = block.replace("\\\n", " ")
            yield from re.findall(
                r"(?:^ *|\$ |run: |[|&] |=\S+ )mulligan +(.*)", joined, re.MULTILINE
            )
    for span in re.findall(r"`([^`]+)`", FENCED.sub("", text)):
        first, *rest = span.split() or [""]
        if first == "mulligan" and rest:
            yield " ".join(rest)
        elif (first,) in known() and rest:
            follows = r"[a-z-]+" if is_group(known()[first,]) else r"--[a-z-]+"
            if re.fullmatch(follows, rest[0]):
                yield span


def unknown_words(line):
    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "TEXT", line)
    words = re.split(r"\s(?:#|\||&&|>)", unquoted)[0].split()
    name = ()
    while words and is_group(known()[name]) and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        name = (*name, words.pop(0))
        if name not in known():
            return [name[-1]]
    flags = {"--help"}.union(*map(spellings, options(known()[name])))
    return [
        flag for flag in re.findall(r"(?<![\w-])--[\w-]+", " ".join(words)) if flag not in flags
    ]


def test_the_page_of_commands_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: make docs"


def test_the_page_of_commands_shows_what_help_prints(cli):
    printed = cli("evals", "accept", "--help").out
    assert " ".join(printed.split()) in " ".join(page().split())


def test_every_command_line_in_the_manual_is_real():
    lines = [(p.name, line) for p in PAGES for line in command_lines(p.read_text(encoding="utf-8"))]
    assert len(lines) > 100
    assert [(*each, unknown_words(each[1])) for each in lines if unknown_words(each[1])] == []


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("Use `mulligan evals walk`.", ["walk"]),
        ("Use `tasks make [--slug S]\n[--snail]`.", ["--snail"]),
        ("```sh\n$ mulligan import a.json \\\n  --quickly  # not --this\n```", ["--quickly"]),
    ],
)
def test_a_wrong_command_line_is_noticed(text, wrong):
    assert list(map(unknown_words, command_lines(text))) == [wrong]
