"""`workspace.review`: looking for mistakes, with detectors and with models."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.progress import Note, Progress
from mulligan.core.usage import Purse
from mulligan.core.wording import counted
from mulligan.models.batch.report import BatchReport as BatchReport
from mulligan.models.forecast import ModelForecast as ModelForecast
from mulligan.review.result import ModelReport as ModelReport
from mulligan.review.result import ReviewResult as ReviewResult
from mulligan.workspace.home import Home, batch_round, finish
from mulligan.workspace.parameters import Amount, Count, Names, several

if TYPE_CHECKING:
    from mulligan.review.detectors import Detector
    from mulligan.store import Store

_SAMPLE_FOR_A_FORECAST = 20


class Reviews(Home):
    def review(
        self,
        *,
        hints: bool = False,
        detector: Names = (),
        again: bool = False,
        model: Names | None = None,
        sample: Count | None = None,
        sample_by: Literal["random", "suspects"] = "random",
        seed: int = 0,
        budget: Amount | None = None,
        batch: str | Path | None = None,
        concurrency: Count = 8,
        dry_run: bool = False,
        workers: Count | None = None,
        cluster: str | None = None,
        only: Literal["built_in", "models"] | None = None,
        progress: Progress | None = None,
    ) -> ReviewResult:
        """Look for wrong steps with the detectors, then with `model`: by default, the settings'.

        The detectors read only what is new or changed or, with `again`, everything.
        `only="built_in"` runs the built-in detectors and the rules, and imports no module.
        The settings' reader, if any, reads for the detectors within `budget`, but not in a dry run.
        With `batch`, the models' requests go into files in that folder, and their results are read.
        `progress` is given the detectors' result, and then the models' estimate, before any call.
        """
        from mulligan.review.selection import detectors, without_own
        from mulligan.store import rehearsal_store

        progress = progress or Progress()
        named = several((self.settings.models.reviewer or ()) if model is None else model)
        models = [] if only == "built_in" else named
        if not models and (sample or batch is not None or only == "models"):
            advice = "Name one, or set models.reviewer in mulligan.toml."
            raise MulliganError("no model is named to review.", advice=advice, code="no_reviewer")
        if sample_by == "suspects" and not sample:
            raise BadOption("it needs a sample.", where="sample_by", code="no_sample_size")
        settings = without_own(self.settings) if only else self.settings
        chosen = detectors(settings, hints=hints, extra=detector)
        self.check_reviewable()

        # The estimate depends on what the detectors find, so a dry run stores it and takes it back.
        rehearsing = dry_run and only != "models"
        with rehearsal_store(self.place) if rehearsing else nullcontext(self.store) as store:
            done, report, folder = ReviewResult(), None, None
            if only != "models":
                if self.settings.models.reader and not dry_run:
                    done = self._detect_with_reader(
                        chosen, again, budget, concurrency, cluster, progress
                    )
                else:
                    done = self._detect(store, chosen, again, workers, cluster, progress)
                _pass_on(done, chosen, progress)
            if done.reader:
                budget = Purse(budget, done.reader.usage).left
            if models:
                from mulligan.models.batch.folder import BatchFolder
                from mulligan.review.model.review import ModelReview
                from mulligan.review.model.sample import draw
                from mulligan.tasks.draft.tryouts import Tryouts

                drawn = draw(store, sample, sample_by, seed, remember=not dry_run)
                replay = Tryouts(store, self.settings, drawn.steps)
                if batch is not None:
                    folder = BatchFolder(batch, models, budget=budget, keep_instructions=True)
                job = ModelReview(store, self.settings, models, drawn, replay, folder)
                progress.on_result(report := job.report)
                if report.modes_left_out:
                    left_out = counted(report.modes_left_out, "failure mode")
                    text = f"the prompt has no room for {left_out}."
                    progress.on_note(Note(text=text, code="modes_left_out"))
                if not dry_run:
                    progress.status = job.status
                    with batch_round(folder, store):
                        finish(job.run(budget=budget, concurrency=concurrency))
            now = store.findings.count_mistakes()
        modelled = {"models": report, "batch": folder and folder.report}
        return done.model_copy(update={**modelled, "mistakes": now, "dry_run": dry_run})

    def forecast_reading(self) -> list[ModelForecast]:
        """What the settings' reader would spend: from nothing, up to reading every message."""
        from mulligan.models.forecast import Bounds, Forecaster
        from mulligan.models.words import reader_calls
        from mulligan.review.model.sample import draw

        store, forecaster = self.store, Forecaster(self.settings)
        if reader := self.settings.models.reader:
            ids = list(draw(store, _SAMPLE_FOR_A_FORECAST, remember=False).steps)
            steps = [step for id in ids for step in store.conversations.get(id).steps]
            times = Bounds(most=-(-store.conversations.count() // (len(ids) or 1)))
            forecaster.add("reader", reader, [], reader_calls(steps, []), times)
            catalogue = store.tools.catalogue(self.settings.tools)
            tools = list(map(catalogue.tool, catalogue.names))
            forecaster.add("reader", reader, [], reader_calls([], tools))
        return forecaster.result(tasks=0).models

    def check_reviewable(self) -> None:
        """Refuse a workspace with no conversations, as before a review in the background."""
        if not self.store.conversations.count():
            advice = "Import some logs first."
            raise MulliganError("there is nothing to review.", advice=advice, code="none_to_review")

    def _detect(
        self,
        store: "Store",
        chosen: "list[Detector]",
        again: bool,
        workers: int | None,
        cluster: str | None,
        progress: Progress,
    ) -> ReviewResult:
        from mulligan.review.detection import review
        from mulligan.review.selection import may_spread
        from mulligan.workers.crew import crew_for

        if reader := self.settings.models.reader:
            text = f"a dry run pays nothing, so the built-in reader stands in for {reader}."
            progress.on_note(Note(text=text, code="reader_not_called"))
        asked = cluster is not None or (workers or 1) > 1
        if not may_spread(chosen, asked=asked):
            workers, cluster = 1, None
            if asked:
                text = "a probe holds a language model, so this review runs in one process."
                progress.on_note(Note(text=text, code="one_process"))
        with crew_for(workers, cluster) as crew:
            catalogue = store.tools.catalogue(self.settings.tools)
            return review(store, catalogue, chosen, progress, crew, again=again)

    def _detect_with_reader(
        self,
        chosen: "list[Detector]",
        again: bool,
        budget: float | None,
        concurrency: int,
        cluster: str | None,
        progress: Progress,
    ) -> ReviewResult:
        from mulligan.review.detection import review_with_reader

        if cluster is not None:
            text = "a model reads for the detectors, so they run here and not on the cluster."
            progress.on_note(Note(text=text, code="not_on_the_cluster"))
        return finish(
            review_with_reader(
                self.store,
                self.settings,
                chosen,
                progress,
                budget=budget,
                concurrency=concurrency,
                again=again,
            )
        )


def _pass_on(done: ReviewResult, chosen: "list[Detector]", progress: Progress) -> None:
    progress.on_result(done)
    if done.changed:
        text = f"left out {counted(done.changed, 'conversation')} that changed or went meanwhile."
        progress.on_note(Note(text=text, advice="Review again.", code="changed_while_read"))
    for doubt in (doubt for each in chosen for doubt in getattr(each, "warnings", ())):
        progress.on_note(Note.model_validate(doubt))
