"""An order for a task, and gathering its material from the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mulligan.core.conversation import CallStep, Conversation, agent_calls
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.findings import NO_STEP, Finding, choices, decisive_first, name_key
from mulligan.core.rules import Rule
from mulligan.core.task import (
    Split,
    Task,
)
from mulligan.core.tools import Tool
from mulligan.core.tools.catalogue import ToolCatalogue
from mulligan.core.tools.schemas import schema_problem
from mulligan.settings import Settings
from mulligan.store import Store
from mulligan.store.search.queries import Query
from mulligan.tasks.fitness import unfitness
from mulligan.tasks.make.material import Material
from mulligan.tasks.sources.learner import Learner

_MOST_TEACHERS = 1000
"""The conversations that are read for one tool's sources, of those that have its name's words."""


@dataclass(frozen=True)
class Order:
    """What the user asked for."""

    conversation: str
    finding: int | None = None
    like: str | None = None
    expected: str = ""
    slug: str | None = None
    split: Split | None = None
    from_step: int | None = None
    anonymise: bool = False
    replace: bool = False
    """The task that an earlier such order made is replaced even if a person has worked on it."""
    another: bool = False
    """That task stays, and the new one goes beside it or takes the place of `instead_of`."""
    instead_of: Task | None = None


class MaterialFinder:
    def __init__(self, store: Store, settings: Settings, catalogue: ToolCatalogue) -> None:
        self._store, self._settings, self._catalogue = store, settings, catalogue
        self._learner = Learner(catalogue, partial(naming, store))

    def material(self, order: Order, finding: Finding | None = None) -> Material:
        store = self._store
        conversation = store.conversations.get(order.conversation)
        like = store.conversations.get(order.like) if order.like else None
        if like and like.id == conversation.id:
            raise BadOption("the conversation that did it right must be another one.", where="like")
        if refusal := unfitness(conversation) or (like and unfitness(like)):
            raise refusal
        finding = finding or chosen_finding(store, order, conversation)
        last = finding.step if finding else len(conversation.steps)
        if order.from_step is not None and like:
            problem = (
                "it cannot go with a conversation that did it right, whose history is another."
            )
            raise BadOption(problem, where="from_step")
        if order.from_step is not None and not 1 <= order.from_step <= last:
            problem = f"it must be from 1 to {last}: the wrong step, or the conversation's last."
            raise BadOption(problem, where="from_step")
        findings = store.findings.listed(conversation=conversation.id)
        mode = store.modes.find(finding.mode) if finding else None
        tools = tools_of(store, self._catalogue, [conversation, *filter(None, [like])])
        broken = self._broken_rule(finding, findings, conversation) if finding else None
        return Material(
            conversation=conversation,
            tools={name: self._learner.taught(tool) for name, tool in tools.items()},
            finding=finding,
            marked={each.step for each in findings},
            like=like,
            expected=order.expected.strip() or (finding.expected if finding else ""),
            from_step=order.from_step,
            judged=bool(self._settings.models.judge),
            policy=mode.note.strip() if mode and mode.decision == "fix" else "",
            is_fine=bool(mode and mode.decision == "fine"),
            needs=broken.before if broken else None,
            rules=self._settings.review.rules,
            broken=broken,
        )

    def _broken_rule(
        self, finding: Finding, findings: Sequence[Finding], conversation: Conversation
    ) -> Rule | None:
        """The rule that a finding, or a person's agreement with one, rests on."""
        wrong = conversation.steps[finding.step - 1]
        alike = [f for f in findings if (f.step, f.mode) == (finding.step, finding.mode)]
        names = {name_key(finding.mode), *(name_key(f.by.partition(":")[2]) for f in alike)}
        for rule in self._settings.review.rules:
            is_about = rule.on_words or (isinstance(wrong, CallStep) and wrong.tool in rule.tools)
            if name_key(rule.name) in names and is_about:
                return rule
        return None


def chosen_finding(store: Store, order: Order, conversation: Conversation) -> Finding | None:
    """The one named; else a person's, else one the company wants fixed, else any.

    Of several, it is the most decisive or, where no reviewer ranked them, the earliest.
    """
    if order.finding is not None:
        finding = store.findings.get(order.finding)
        if finding.conversation != conversation.id:
            raise MulliganError(
                f"finding {finding.id} is in conversation {finding.conversation}, "
                f"not in {conversation.id}."
            )
        own = store.findings.mistake(finding.id).own
        if own and choices(own.statements):  # People's word on what was wrong comes first.
            finding = finding.model_copy(update={"wrong": own.wrong})
        return _with_a_step(finding)
    if order.like:
        return None
    modes = {each.mode.name: each.mode for each in store.modes.counted()}
    standing = decisive_first(store.findings.listed(conversation=conversation.id))
    open_ones = [f for f in standing if modes[f.mode].is_raised and f.at_fault == "agent"]
    open_ones = [each for each in open_ones if each.step != NO_STEP] or open_ones
    by_person = [each for each in open_ones if each.by == "person"]
    to_fix = [each for each in open_ones if modes[each.mode].decision == "fix"]
    chosen = by_person or to_fix or ([] if conversation.passed else open_ones)
    return _with_a_step(chosen[0]) if chosen else None


def _with_a_step(finding: Finding) -> Finding:
    if finding.step == NO_STEP:
        raise MulliganError(
            f'finding {finding.id} says that {finding.conversation} shows "{finding.mode}", '
            "but not at which step.",
            advice="Mark the wrong step, and make the task from that finding.",
            code="finding_without_step",
            conversation=finding.conversation,
        )
    return finding


def naming(store: Store, tool: str) -> Iterator[Conversation]:
    """The latest conversations that have the words of a tool's name, and so may call it."""
    for row in store.search.find(Query(tool), _MOST_TEACHERS).rows:
        yield store.conversations.get(row.id)


def tools_of(
    store: Store, catalogue: ToolCatalogue, sources: list[Conversation]
) -> dict[str, Tool]:
    """The declared tools or, failing those, all that this agent calls: a fix may need one."""
    declared = {tool.name: tool for source in reversed(sources) for tool in source.tools}
    seen = sources if sources[0].tools else sources + store.conversations.of_same_agent(sources[0])
    called = sorted({call.tool for each in seen for _, call in agent_calls(each.steps)})
    tools = {}
    for name in dict.fromkeys([*declared, *called]):
        definition = declared.get(name, catalogue.definitions.get(name))
        tool = catalogue.tool(name, definition)
        if schema_problem(tool.parameters):  # Logs hold schemas that no validator accepts.
            parameters = catalogue.usage[name].schema() if name in catalogue.usage else {}
            tool = tool.model_copy(update={"parameters": parameters, "inferred": True})
        tools[name] = tool
    return tools
