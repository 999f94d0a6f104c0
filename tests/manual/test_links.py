"""Every relative link in the manual leads to a file, and every anchor to a heading."""

import re
from collections import Counter

import pytest

from tests.manual.pages import DOCS, FENCED, PAGES, README, ROOT


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Each relative link as it is written, with the file and the anchor that it names."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them: a repeated heading is numbered."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken(page):
    return [
        link
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_somewhere(page):
    assert broken(page) == []


def test_the_readme_lists_every_page():
    listed = {target for _, target, _ in links(README)}
    assert [page for page in DOCS if page.resolve() not in listed] == []


def test_a_broken_link_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("# Other\n## The `--like` flag\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Limits\n## Limits\n"
        "[a](#limits-1) [b](other.md#the---like-flag) [c](https://example.com) `[d](code)`\n"
        "[e](gone.md) [f](#limits-2) [g](other.md#comment)\n"
    )
    assert broken(page) == ["gone.md", "#limits-2", "other.md#comment"]
