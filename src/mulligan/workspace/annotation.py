"""`workspace.annotate`."""

from pathlib import Path
from typing import TYPE_CHECKING

from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.progress import Note, Progress
from mulligan.workspace.home import Home, batch_round, finish
from mulligan.workspace.parameters import Amount, Count, Names, Share

if TYPE_CHECKING:
    from mulligan.annotate.corpus import AnnotateReport


class Annotation(Home):
    def annotate(
        self,
        annotator: str | None = None,
        *,
        unsure_to: str | None = None,
        recall: Share | None = None,
        reviewer: Names = (),
        reviewed: bool = False,
        dry_run: bool = False,
        budget: Amount | None = None,
        batch: str | Path | None = None,
        concurrency: Count = 8,
        workers: Count | None = None,
        cluster: str | None = None,
        progress: Progress | None = None,
    ) -> "AnnotateReport":
        """Score every conversation from 0 to 1 for every failure mode of the frozen taxonomy.

        With `batch`, a model's requests go into files in that folder, and their results are read.
        """
        from mulligan.annotate import corpus
        from mulligan.annotate.annotator import Portable, Setup
        from mulligan.annotate.annotators.cascade import CascadePlan, plan_cascade
        from mulligan.annotate.annotators.paid import LOGPROBS
        from mulligan.annotate.labels import frozen_taxonomy
        from mulligan.models.batch.folder import BatchFolder
        from mulligan.models.hub import Models, is_model
        from mulligan.workers.crew import crew_for

        if not (name := annotator or self.settings.models.annotator):
            raise MulliganError(
                "name an annotator.", advice='"detectors" is a free one.', code="no_annotator_named"
            )
        if recall is not None and not unsure_to:
            raise BadOption("it is a cascade's target, so it needs a cascade.", where="recall")
        if reviewer and not unsure_to:
            raise BadOption("it chooses a cascade's labels, so it needs one.", where="reviewer")
        named = [each.removesuffix(LOGPROBS) for each in (name, unsure_to or "")]
        if batch is not None and not any(is_model(each, self.settings) for each in named):
            raise BadOption("it needs an annotator that is a provider's model.", where="batch")
        folder = None if batch is None else BatchFolder(batch, named, budget=budget)
        store, follower = self.store, progress or Progress()
        asked = cluster is not None or (workers or 1) > 1

        async def start() -> tuple[corpus.CorpusJob, CascadePlan | None, bool]:
            """It does the scoring too, unless that is left for workers."""
            async with Models(
                self.settings, budget=budget, batch=folder, dry_run=dry_run
            ) as models:
                setup = Setup(store, frozen_taxonomy(store), self.settings, models)
                stages = [await corpus.start_annotator(n, setup) for n in (name, unsure_to) if n]
                for stage in () if dry_run else stages:
                    corpus.keep_price(store, stage)
                chosen, plan = stages[0], None
                if unsure_to:
                    chosen, plan = plan_cascade(
                        chosen, stages[1], setup, recall=recall, budget=budget, reviewers=reviewer
                    )
                    follower.on_result(plan)
                job = corpus.CorpusJob(setup, chosen, reviewed=reviewed)
                follower.status = lambda: job.report.status
                spreads = isinstance(chosen, Portable) and chosen.may_spread(asked=asked)
                if not (spreads or dry_run):
                    if cluster is not None:
                        text = (
                            f"{chosen.name} calls a model, so it runs here and not on the cluster."
                        )
                        follower.on_note(Note(text=text, code="not_on_the_cluster"))
                    with batch_round(folder, store):
                        await job.run(concurrency)
                    if folder:  # An answer that led to a further request has no score to count it.
                        paid = {"batch": folder.report, "usage": models.usage}
                        job.report = job.report.model_copy(update=paid)
            return job, plan, spreads

        job, plan, spreads = finish(start())
        if spreads and not dry_run:
            with crew_for(workers, cluster) as crew:
                job.run_over(crew)
        return job.report.model_copy(update={"dry_run": dry_run, "cascade": plan})

    def score_with_detectors(
        self, *, budget: Amount | None = None, progress: Progress | None = None
    ) -> "AnnotateReport":
        """Annotate with the built-in detectors, on the modes as they stand.

        The frozen ones stay if another annotator has scored them, or its scores would go unseen.
        """
        from mulligan.store.readings import DETECTORS
        from mulligan.workspace.modes import Modes

        if self.settings.review.detectors:
            advice = "Ask whoever runs Mulligan to score with the detectors."
            raise MulliganError("your team's own detectors do not run from here.", advice=advice)
        frozen = self.store.modes.taxonomy()
        if not frozen or {*self.store.scores.annotators(frozen.version)} <= {DETECTORS}:
            Modes(self).freeze()
        return self.annotate(DETECTORS, budget=budget, workers=1, progress=progress)
