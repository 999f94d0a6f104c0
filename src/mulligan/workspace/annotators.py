"""`workspace.annotators`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

from mulligan.annotate.labels import Joining, frozen_taxonomy
from mulligan.annotate.prices import price_of, stated_price
from mulligan.annotate.rates import scores_of
from mulligan.annotate.saved.importer import ScoreImport, import_scores
from mulligan.annotate.saved.reading import read_saved
from mulligan.annotate.scoreboard.board import AnnotatorFigures as AnnotatorFigures
from mulligan.annotate.scoreboard.board import Scoreboard as Scoreboard
from mulligan.annotate.scoreboard.board import only, scoreboard
from mulligan.annotate.scoreboard.calibration import BEST_F1, Aim
from mulligan.annotate.scoreboard.choosing import ThresholdChoice as ThresholdChoice
from mulligan.annotate.scoreboard.choosing import choices
from mulligan.annotate.scoreboard.metrics import Confusion as Confusion
from mulligan.annotate.scoreboard.reviewers import own_reviewers
from mulligan.annotate.scoreboard.score_files import SCORE_EXPORT, read_scores, write_scores
from mulligan.annotate.scoreboard.table import ScoreTable, stored_table
from mulligan.annotate.thresholds import save_threshold, saved_thresholds
from mulligan.core.data import Data
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.scores import THRESHOLD
from mulligan.workspace.home import Home, Noun
from mulligan.workspace.parameters import Names, Paths, Share, printable_name, several


class Thresholds(Data):
    choices: list[ThresholdChoice]
    """Empty where one was given or forgotten."""
    saved: dict[str, float | None]
    """By mode, what was stored just now. `None` is one that was forgotten."""
    unsaved: list[str]
    """The modes for which one was to be saved, and none is recommended."""

    @property
    def exit_code(self) -> int:
        return 3 if self.unsaved else 0


class Annotators(Noun):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._costs: dict[tuple[str, int], tuple[object, float | None]] = {}

    def score(
        self,
        files: Paths = (),
        *,
        threshold: Share | None = None,
        conversation: str | None = None,
        reviewer: Names = (),
        rule: Joining | None = None,
        taxonomy: int | None = None,
        export: str | Path | None = None,
    ) -> Scoreboard:
        """Measure annotators against labels: those in `files`, or else the workspace's.

        With no `threshold`, the workspace's saved ones count, and otherwise 0.5.
        """
        paths = several(files)
        for option, given in (("reviewer", reviewer), ("taxonomy", taxonomy)):
            if paths and given:
                advice = "A file brings its own. Leave out either this or the file."
                raise BadOption(
                    "it chooses among the workspace's labels.", where=option, advice=advice
                )
        if export:
            if Path(export).resolve() in [Path(path).resolve() for path in paths]:
                raise BadOption(
                    "it would replace the input.", where="export", advice="Name another file."
                )
            SCORE_EXPORT.refuse_another(Path(export))
        if paths:
            table = read_scores(paths, rule or "union", conversation)
            if rule and not any(len(row.votes) > 1 for row in table.rows):
                raise BadOption("it joins reference columns, and there is one.", where="rule")
        else:
            if conversation is not None:
                conversation = self._home.store.conversations.get(conversation).id
            table = self._stored(taxonomy, reviewer, rule)
        if conversation is not None:
            table = only(table, conversation)
        options = []
        if not paths and conversation is None:
            own = own_reviewers(table)
            options = [c for a in own for c in choices(table, a, () if reviewer else own[a])]
        if threshold is not None:
            table.rows = [replace(row, thresholds={}) for row in table.rows]
        at = THRESHOLD if threshold is None else threshold
        board = scoreboard(table, at, own_labels=bool(reviewer)).model_copy(
            update={"choices": options}
        )
        if export:
            write_scores(table, Path(export))
        return board

    def import_file(
        self,
        files: Paths,
        *,
        prices: Mapping[str, float] | None = None,
        random: bool = False,
        name: str | None = None,
        conversation: str | None = None,
    ) -> ScoreImport:
        """Store saved scores as annotators, and their reference columns as labels.

        `prices` are US dollars a conversation. With `random`, the labels correct rates.
        """
        name = printable_name(name)
        for annotator, price in (prices or {}).items():
            if not 0 <= price < inf:
                raise MulliganError(f'the price of "{annotator}" must be 0 or more US dollars.')
        paths, store = [str(path) for path in several(files)], self._home.store
        if conversation is not None:
            conversation = store.conversations.get(conversation).id
        saved = read_saved(paths, conversation, prices)
        return import_scores(store, saved, name, random=random)

    def threshold(
        self,
        annotator: str,
        *,
        mode: Names = (),
        precision: Share | None = None,
        recall: Share | None = None,
        save: bool = False,
        at: Share | None = None,
        forget: bool = False,
    ) -> Thresholds:
        """Choose each mode's threshold, by best F1 or a wanted precision or recall.

        `save` keeps what is recommended, `at` keeps that one instead, and `forget` drops it.
        """
        store, aim = self._home.store, Aim(precision, recall)
        if [at is not None, forget, aim != BEST_F1 or (save and at is None)].count(True) > 1:
            advice = "Have one chosen, give one, or forget it."
            raise MulliganError("this needs one answer.", advice=advice, code="one_threshold")
        if at == 0:
            raise BadOption("a threshold of 0 marks everything. Give a higher one.", where="at")
        _, scored = scores_of(store, frozen_taxonomy(store), annotator)
        ids = {each.mode.name: id for id, each in scored.items() if each.scores}
        wanted = [store.modes.get(name).name for name in mode] or list(ids)
        if unscored := [name for name in wanted if name not in ids]:
            problem = f'{annotator} has no scores for "{unscored[0]}".'
            raise MulliganError(problem, advice="Score the conversations.", code="mode_not_scored")
        found = []
        saved: dict[str, float | None] = dict.fromkeys(wanted, at)
        if at is None and not forget:
            table = self._stored(None, (), None)
            known = {
                c.mode: c for c in choices(table, annotator, own_reviewers(table)[annotator], aim)
            }
            found = [
                known.get(name)
                or ThresholdChoice(
                    annotator=annotator, mode=name, saved=scored[ids[name]].threshold, labels=0
                )
                for name in wanted
            ]
            saved = {each.mode: each.recommended for each in found if save and each.recommended}
        for name, value in saved.items():
            save_threshold(store, annotator, ids[name], value)
        unsaved = [name for name in wanted if save and name not in saved]
        return Thresholds(choices=found, saved=saved, unsaved=unsaved)

    def _stored(
        self, version: int | None, reviewers: Sequence[str], rule: Joining | None
    ) -> ScoreTable:
        store = self._home.store
        taxonomy = frozen_taxonomy(store, version)
        table = stored_table(store, taxonomy, reviewers, rule or "union")
        if not table.annotators:
            raise MulliganError(
                f"nothing is scored with taxonomy version {taxonomy.version}.",
                advice="Let an annotator score the conversations.",
                code="nothing_scored",
                labelled=bool(table.rows),
            )
        if not table.rows:
            left_out = [str(each) for each in table.left_out]
            raise MulliganError(
                "\n".join(["there are no labels to measure against.", *left_out]),
                advice="Have a strong model label a sample, or import labels.",
                code="nothing_labelled",
                left_out=left_out,
            )
        saved: dict[str | None, dict[str, float]] = defaultdict(dict)
        names = store.modes.names().present
        for (annotator, mode), at in saved_thresholds(store).items():
            if annotator in table.annotators:
                saved[names.get(mode)][annotator] = at
        for row in table.rows:
            row.thresholds = saved[row.mode]
        table.cost = {name: self._cost(name, taxonomy.version) for name in table.annotators}
        return table

    def _cost(self, annotator: str, version: int) -> float | None:
        """It takes every score to tell, so it is remembered until there are new ones."""
        store, key = self._home.store, (annotator, version)
        stamp = store.scores.stamp(*key), stated_price(store, annotator)
        if key not in self._costs or self._costs[key][0] != stamp:
            self._costs[key] = stamp, price_of(store, annotator, store.scores.of(*key))
        return self._costs[key][1]
