"""Whether a claim that something is done is about one tool's work, or about another's."""

from collections.abc import Mapping, Sequence

from mulligan.core import language
from mulligan.core.conversation import Step, agent_calls
from mulligan.core.language.meaning import KINDS, Meaning
from mulligan.core.tools import Tool
from mulligan.core.tools.identifiers import name_words


def claims_work_of(
    name: str, text: str, earlier: Sequence[Step], tools: Mapping[str, Tool]
) -> bool | None:
    """A claim counts unless a write of another tool among the `earlier` steps accounts for it."""
    claims = [part for part in language.reply(text).parts if part[1].has("done") is not False]
    if not claims:
        return False
    its = language.tool(name, tools[name].description if name in tools else "")
    written = {call.tool for _, call in agent_calls(earlier) if not call.error} - {name}
    others = {
        tool.name: language.tool(tool.name, tool.description)
        for tool in tools.values()
        if tool.name in written and tool.kind == "write"
    }
    return language.any_of(
        _is_about(sentence, claim, name, its, others) and claim.has("done")
        for sentence, claim in claims
    )


def _is_about(
    sentence: str, claim: Meaning, name: str, its: Meaning, others: Mapping[str, Meaning]
) -> bool | None:
    fits = claim.shares_a_kind(its)
    rivals = {
        other: does for other, does in others.items() if claim.shares_a_kind(does) is not False
    }
    if not rivals:
        # "It has been sent", beside a refund that is missing, may report a record's state.
        return True if fits is not False or "own" in claim else None
    kinds = [does.intersection(KINDS) for does in rivals.values()]
    if all(kinds) and claim.intersection(its, KINDS).difference(*kinds):
        return True
    # Two changes, say, are told apart only by what was changed.
    ours, theirs = set(name_words(name)), {word for other in rivals for word in name_words(other)}
    names_it, names_another = _mentions(sentence, ours - theirs), _mentions(sentence, theirs - ours)
    if fits is False:
        return None if names_it else False
    if names_it != names_another:
        return names_it
    return (
        False if not (fits or names_it) and any(map(claim.shares_a_kind, rivals.values())) else None
    )


def _mentions(sentence: str, words: set[str]) -> bool:
    """In any form that changes only a word's last letter."""
    return any(word[: max(4, len(word) - 1)] in sentence.lower() for word in words if len(word) > 3)
