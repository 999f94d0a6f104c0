"""Reading a policy as a pool of rules, each with an id that a task can name."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.wording import slugify
from mulligan.files import read_json, read_text

_LABEL = re.compile(
    r"[*_`]*(?:\[([\w.-]+)\](?!\()|([A-Za-z][A-Za-z_-]*\d[\d.-]*(?<=\d))(?=[*_`]*[:.)]))[*_`:.)]*\s+"
)
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:\s+|$)")
_TYPED_BULLET = re.compile(r"^([ \t]*)[•◦▪‣●·–][ \t]+", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.DOTALL)
_MOST_WORDS_IN_A_TITLE = 3
_TEXT_KEYS = ("text", "rule", "content", "description")
_JSON_FORMS = 'Write {"id": "the rule", …} or [{"id": "…", "text": "…"}, …].'

_Entry = tuple[str, str, str]
"""A rule's own id if it has one, its topic, and its text."""


class PolicyItem(Data):
    id: str
    text: str
    topic: str = ""
    """The heading that it stood under, without which a shuffled rule may make no sense."""

    @property
    def shown(self) -> str:
        return f"{self.topic}: {self.text}" if self.topic else self.text


class RulePool(Data):
    rows: list[PolicyItem]


def read_pool(path: Path) -> list[PolicyItem]:
    text = read_text(path)
    if path.suffix.lower() in (".csv", ".tsv", ".yaml", ".yml", ".toml", ".pdf", ".html"):
        advice = "Save the rules as JSON, Markdown or plain text."
        raise MulliganError("a pool cannot be in this format.", where=str(path), advice=advice)
    is_json = path.suffix.lower() == ".json" or re.match(r'\s*(\{\s*"|\[\s*["{])', text)
    entries = _json_entries(read_json(path), str(path)) if is_json else _prose_entries(text)
    rules: dict[str, PolicyItem] = {}
    in_topic: Counter[str] = Counter()
    for label, topic, words in entries:
        stem = slugify(topic) or "rule"
        in_topic[stem] += 1
        name = label or f"{stem}-{in_topic[stem]}"
        if name in rules:
            problem = f'two rules have the id "{name}".'
            raise MulliganError(problem, where=str(path), advice="Give each an id of its own.")
        rules[name] = PolicyItem(id=name, text=words, topic=topic)
    if not rules:
        advice = "Write a rule in each bullet or paragraph, or use JSON."
        raise MulliganError("this holds no rules.", where=str(path), advice=advice)
    return list(rules.values())


def _json_entries(data: Any, where: str, topic: str = "") -> Iterator[_Entry]:
    if isinstance(data, dict) and isinstance(data.get("rules"), list | dict):
        data = data["rules"]
    if not isinstance(data, dict | list):
        raise MulliganError("this is no list of rules.", where=where, advice=_JSON_FORMS)
    named = data.items() if isinstance(data, dict) else (("", each) for each in data)
    for number, (label, rule) in enumerate(named, 1):
        if label and isinstance(rule, list):
            yield from _json_entries(rule, f"{where}: {label}", label)
            continue
        text = rule
        if isinstance(rule, dict):
            text = next((rule[key] for key in _TEXT_KEYS if key in rule), None)
            label = label if rule.get("id") is None else str(rule["id"])
        if not (isinstance(text, str) and text.strip()):
            problem = f"rule {label or number} has no text."
            raise MulliganError(problem, where=where, advice=_JSON_FORMS)
        yield label.strip(), topic, text.strip()


def _prose_entries(text: str) -> Iterator[_Entry]:
    text = _FRONT_MATTER.sub("", "\n".join(text.splitlines()) + "\n")
    # Text pasted from a page has no-break spaces, and Markdown takes none for a space.
    text = _TYPED_BULLET.sub(r"\1- ", dedent(text.replace("\xa0", " ")))
    lines = text.split("\n")

    def source(node: SyntaxTreeNode) -> str:
        return "\n".join(lines[slice(*node.map or (0, 0))]).strip()

    def item(node: SyntaxTreeNode) -> str:
        first, _, rest = _MARKER.sub("", source(node), count=1).partition("\n")
        return f"{first}\n{dedent(rest)}".strip()

    topic, lead = "", ""
    for block in SyntaxTreeNode(MarkdownIt().parse(text)).children:
        is_list = block.type.endswith("_list")
        found = [item(node) for node in block.children] if is_list else [source(block)]
        if lead and is_list and not any(map(_LABEL.match, found)):
            # Conditions mean nothing apart from the sentence that introduces them.
            found = [f"{lead}\n{source(block)}"]
        elif lead:
            yield _labelled(lead, topic)
        lead = ""
        if block.type == "heading":
            # The title of the whole policy says nothing about any one rule.
            is_title = block.tag == "h1" and not block.previous_sibling
            topic = "" if is_title else block.children[0].content
        elif block.type == "paragraph" and found[0].rstrip("*_").endswith(":"):
            if len(found[0].split()) <= _MOST_WORDS_IN_A_TITLE:
                topic = found[0].strip("*_: ")
            else:
                lead = found[0]
        elif block.type != "hr" and not source(block).startswith("<!--"):
            parts = found if is_list else _one_a_line(found[0])
            yield from (_labelled(part, topic) for part in parts if part)
    if lead:
        yield _labelled(lead, topic)


def _one_a_line(paragraph: str) -> list[str]:
    """Lines that are each a whole sentence, or each have an id, are not one wrapped rule."""
    lines = [line.strip() for line in paragraph.split("\n")]
    whole = all(line.endswith((".", "!", "?", "。")) for line in lines)
    return lines if whole or all(map(_LABEL.match, lines)) else [paragraph]


def _labelled(text: str, topic: str) -> _Entry:
    if label := _LABEL.match(text):
        return label[1] or label[2], topic, text[label.end() :]
    return "", topic, text
