"""`workspace.rules`: trying rules on the logs, and drafts from a model to a person's decision."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.findings import name_key
from mulligan.core.progress import Progress
from mulligan.core.rules import Rule
from mulligan.review.rules.drafts import Draft as Draft
from mulligan.review.rules.drafts import (
    Standing,
    changing_drafts,
    condition,
    places_of,
    stored_drafts,
)
from mulligan.review.rules.hindsight import Hindsight
from mulligan.review.rules.report import Figures as Figures
from mulligan.review.rules.report import RuleReport as RuleReport
from mulligan.review.rules.report import RulesReport as RulesReport
from mulligan.review.rules.report import followed, report_on
from mulligan.settings import load_settings
from mulligan.workspace.background import PATIENCE, Background
from mulligan.workspace.home import Home, Noun, finish
from mulligan.workspace.parameters import Amount, Count, Names, Natural, several

if TYPE_CHECKING:
    from mulligan.review.rules.drafting import Drafting as Drafting


_EXAMPLES = 3
_QUICK_TO_TEST = 500


@dataclass(frozen=True)
class RuleEntry:
    rule: Rule
    standing: Standing
    """Whatever is in the settings is `accepted`."""
    draft: Draft | None
    report: RuleReport | None
    """On today's logs. `None` until it is counted, and for one that was rejected."""

    @property
    def key(self) -> str:
        return condition(self.rule)


@dataclass(frozen=True)
class RuleBook:
    entries: list[RuleEntry]
    counting: bool
    problem: str


class Rules(Noun):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._reports = Background[dict[str, RuleReport]](home)

    def book(self) -> RuleBook:
        """Every rule and draft, with what it marks as that was last counted in the background."""
        home, store = self._home, self._home.store
        drafts = {condition(each.rule): each for each in stored_drafts(store)}
        active = home.reread_settings().review.rules
        entries = [RuleEntry(r, "accepted", drafts.pop(condition(r), None), None) for r in active]
        for each in drafts.values():  # One that was taken out of the settings is no rule now.
            standing = "rejected" if each.standing == "accepted" else each.standing
            entries.append(RuleEntry(each.rule, standing, each, None))
        tried = {each.key: each.rule for each in entries if each.standing != "rejected"}
        sizes = store.modes.sizes()
        if not (tried and sizes.conversations):
            return RuleBook(entries, False, "")

        def count() -> dict[str, RuleReport]:
            reports = self._tried(list(tried.values()), _EXAMPLES, Progress()).rules
            return dict(zip(tried, reports, strict=True))

        patience = PATIENCE if sizes.conversations <= _QUICK_TO_TEST else 0
        kept = self._reports.get((set(tried), sizes), count, patience)
        known = {key: report for key, report in (kept.value or {}).items() if key in tried}
        entries = [replace(each, report=known.get(each.key)) for each in entries]
        return RuleBook(entries, kept.counting, kept.problem)

    def test(
        self,
        file: str | Path | None = None,
        *,
        drafts: bool = False,
        rule: Names = (),
        examples: Natural = 3,
        progress: Progress | None = None,
    ) -> RulesReport:
        """Try the settings' rules on every conversation, or a file's, or the undecided drafts.

        Nothing is stored.
        """
        rules = self._chosen(file, drafts)
        rules = [rules[index] for index in places_of(rule, rules, "rule")] or rules
        return self._tried(rules, examples, progress or Progress())

    def draft(
        self,
        policy: str | Path | None = None,
        *,
        text: str = "",
        finding: int | None = None,
        model: str | None = None,
        budget: Amount | None = None,
        concurrency: Count = 8,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> "Drafting":
        """Have a model write rules from a policy (a file or `text`), the instructions or a finding.

        Each is tested and repaired, and then waits for `accept`.
        """
        from mulligan.review.rules.drafting import DraftingJob

        home = self._home
        if not (model := model or home.settings.models.drafter):
            advice = "Name one, or set models.drafter in mulligan.toml."
            raise MulliganError(
                "no model is named to draft.", advice=advice, code="no_rule_drafter"
            )
        path = None if policy is None else Path(policy)
        job = DraftingJob(
            home.store, home.settings, model, path, finding, progress or Progress(), text
        )
        return job.estimated if dry_run else finish(job.run(budget, concurrency))

    def drafts(self, *, all: bool = False) -> list[Draft]:
        """Those that wait or were set aside; with `all`, the accepted and rejected ones too."""
        stored = stored_drafts(self._home.store)
        return [each for each in stored if all or each.standing in ("waiting", "set_aside")]

    def accept(self, names: Names) -> list[Draft]:
        """Add drafts to the settings' file, which makes them rules."""
        from mulligan.review.rules.file import add_rules

        path = self._home.settings_file
        with changing_drafts(self._home.store) as drafts:
            places = places_of(several(names), [each.rule for each in drafts], "draft")
            active = {name_key(each.name): each for each in load_settings(path).review.rules}
            new = []
            for draft in (drafts[index] for index in places):
                if not (namesake := active.get(name_key(draft.rule.name))):
                    new.append(draft)
                elif condition(namesake) != condition(draft.rule):
                    problem = f'another rule is already named "{namesake.name}".'
                    raise MulliganError(problem, where=str(path), advice="Rename that one first.")
            if new:
                add_rules(path, new)
                self._home.reread_settings()
            return _decided(drafts, places, "accepted")

    def reject(self, names: Names) -> list[Draft]:
        """A rejected draft is not offered again. It can still be accepted."""
        active = {name_key(each.name) for each in self._home.settings.review.rules}
        with changing_drafts(self._home.store) as drafts:
            places = places_of(several(names), [each.rule for each in drafts], "draft")
            for draft in (drafts[index] for index in places):
                if draft.standing == "accepted" and name_key(draft.rule.name) in active:
                    problem = f'"{draft.rule.name}" was accepted, and is a rule now.'
                    raise MulliganError(problem, advice="Take it out of mulligan.toml first.")
            return _decided(drafts, places, "rejected")

    def _tried(self, rules: list[Rule], examples: int, progress: Progress) -> RulesReport:
        store = self._home.store
        catalogue = store.tools.catalogue(self._home.settings.tools)
        return report_on(rules, followed(store, progress), catalogue, Hindsight(store), examples)

    def _chosen(self, file: str | Path | None, drafts: bool) -> list[Rule]:
        if drafts and file is not None:
            raise BadOption("test either a file or the drafts.", where="drafts")
        if drafts:
            if rules := [each.rule for each in self.drafts()]:
                return rules
            raise MulliganError("no draft is waiting.", advice="Draft some.", code="no_drafts")
        settings = self._home.settings if file is None else load_settings(Path(file), required=True)
        if not (rules := settings.review.rules):
            advice = "Write some as [[review.rules]], or have a model draft them."
            where = str(file or "")
            raise MulliganError(
                "there are no rules.", where=where, advice=advice, code="no_rules_to_test"
            )
        names = [each.name for each in rules]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise MulliganError(f'two rules are named "{twice}".', advice="Rename one.")
        return rules


def _decided(drafts: list[Draft], places: list[int], standing: Standing) -> list[Draft]:
    for index in places:
        drafts[index] = drafts[index].model_copy(update={"standing": standing})
    return [drafts[index] for index in places]
