"""`mulligan review`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mulligan.cli.options import Budget, Cluster, Workers
from mulligan.cli.output import Exit, Json, plain, progress, result, say, table, warn
from mulligan.cli.review.findings import WITHOUT_FINDINGS
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted

if TYPE_CHECKING:
    from mulligan.review.detection import ReviewReport
    from mulligan.review.detector import Detector
    from mulligan.review.model.review import ModelReport, ReviewerReport
    from mulligan.settings import Settings
    from mulligan.store import Store

_DRAWN = {
    "all": "",
    "random": ", drawn at random",
    "suspects": ", suspects first, which cannot estimate a rate",
}


def review(
    hints: Annotated[bool, typer.Option("--hints", help="Weak signals are findings too.")] = False,
    detector: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:NAME", help="Your own detector, or probe:FILE. Repeatable."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="A model that reads them too. Repeatable."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The model reads only this many.")
    ] = None,
    sample_by: Annotated[
        Literal["random", "suspects"], typer.Option(help="How the sample is drawn.")
    ] = "random",
    seed: Annotated[int, typer.Option(help="Another seed draws another sample.")] = 0,
    budget: Budget = None,
    concurrency: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Model calls at once.")
    ] = 8,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Run the detectors, and stop at the cost estimate.")
    ] = False,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> Exit:
    """Look for wrong steps with the free detectors, and with models if you name any."""
    from mulligan.review.selection import detectors
    from mulligan.settings import load_settings
    from mulligan.workspace.transition import open_store

    settings = load_settings()
    model_names = model or list(filter(None, [settings.models.reviewer]))
    if not model_names and (sample or dry_run):
        raise MulliganError(
            "--sample and --dry-run are for a model's review, and no model is named.",
            advice="Add --model MODEL, or set models.reviewer in mulligan.toml.",
        )
    if sample_by == "suspects" and not sample:
        raise MulliganError("--sample-by needs a sample.", advice="Add: --sample N")
    chosen = detectors(settings, hints=hints, extra=detector or [])
    with open_store() as store:
        if not store.conversations.count():
            raise MulliganError("there is nothing to review.", advice="Run: mulligan import PATH")
        detected = _detect(store, settings, chosen, workers, cluster)
        _say_detected(detected)
        for doubt in (doubt for each in chosen for doubt in getattr(each, "warnings", ())):
            warn(doubt)
        if not model_names:
            result(detected)
            _say_next(bool(detected.flagged))
            return Exit.FINE

        import asyncio

        from mulligan.review.model.review import ModelReview
        from mulligan.review.model.sample import draw

        drawn = draw(store, sample, sample_by, seed, remember=not dry_run)
        job = ModelReview(store, settings, model_names, drawn)
        report = job.report
        _say_estimate(report, as_json)
        if not dry_run:
            with progress(lambda: _status(report)):
                asyncio.run(job.run(budget=budget, concurrency=concurrency))
    result(vars(detected) | {"models": report})
    return Exit.FINE if dry_run else _conclude(report, bool(detected.flagged))


def _detect(
    store: "Store",
    settings: "Settings",
    chosen: list["Detector"],
    workers: int | None,
    cluster: str | None,
) -> "ReviewReport":
    from mulligan.review import detection
    from mulligan.review.selection import may_spread
    from mulligan.workers.selection import crew_for

    asked = cluster is not None or (workers or 1) > 1
    if not may_spread(chosen, asked=asked):
        workers, cluster = 1, None
        if asked:
            warn("a probe holds a language model, so this review runs in one process.")
    report, total = detection.ReviewReport(), store.conversations.count()
    with (
        crew_for(workers, cluster) as crew,
        progress(lambda: f"{report.conversations:,} of {total:,} read, {report.flagged:,} flagged"),
    ):
        return detection.review(store, store.tools.catalogue(settings.tools), chosen, report, crew)


def _say_detected(report: "ReviewReport") -> None:
    withdrawn = f", {report.withdrawn:,} withdrawn" if report.withdrawn else ""
    say(
        f"Reviewed {counted(report.conversations, 'conversation')}: {report.flagged:,} flagged, "
        f"{counted(report.new, 'new finding')}{withdrawn}."
    )
    if report.flagged:
        table(("failure mode", "steps marked"), (+report.by_mode).most_common())
    if report.changed:
        changed = counted(report.changed, "conversation")
        warn(f"left out {changed} that changed or went while being read. Run this again.")


def _say_next(found: bool) -> None:
    say("Read them with: mulligan findings list" if found else WITHOUT_FINDINGS)


def _say_estimate(report: "ModelReport", as_json: bool) -> None:
    population = counted(report.population, "conversation")
    lines = [f"Model review of {report.drawn:,} of {population}{_DRAWN[report.sample]}."]
    for reviewer in report.reviewers:
        estimate = reviewer.estimate
        cost = estimate.cost
        price = "price unknown" if cost is None else f"about ${cost:.{2 if cost >= 1 else 4}f}"
        lines.append(
            f"Estimate for {reviewer.model}: {estimate.conversations:,} to read "
            f"({reviewer.already_reviewed:,} read already), "
            f"{estimate.input_tokens + estimate.output_tokens:,} tokens, {price}."
        )
    if as_json:  # The JSON value comes only after the spending.
        print(plain("\n".join(lines)), file=sys.stderr, flush=True)
    say("\n".join(lines))
    if report.modes_left_out:
        warn(f"the prompt has no room for {counted(report.modes_left_out, 'failure mode')}.")


def _status(report: "ModelReport") -> str:
    return "; ".join(
        f"{plain(r.model)}: {r.reviewed + r.failures.total():,} of {r.estimate.conversations:,}, "
        f"{r.usage.describe_cost()}"
        for r in report.reviewers
    )


def _conclude(report: "ModelReport", detected: bool) -> Exit:
    for reviewer in report.reviewers:
        _say_reviewer(reviewer)
    if agreed := report.agreement:
        say(
            f"Of {counted(agreed.conversations, 'conversation')} that every model read, all flag "
            f"{agreed.all_flag:,}, none flags {agreed.none_flag:,}, and they differ on "
            f"{agreed.differ:,}. All mark {agreed.steps_by_all:,} of the "
            f"{counted(agreed.steps_by_any, 'step')} that any marks."
        )
    _say_next(detected or any(reviewer.findings for reviewer in report.reviewers))
    if not (owed := sum(reviewer.unreviewed for reviewer in report.reviewers)):
        return Exit.FINE
    why = "the budget is spent, with " * report.budget_spent
    warn(f"{why}{counted(owed, 'review')} still to do. Run the same command again to go on.")
    return Exit.INCOMPLETE


def _say_reviewer(report: "ReviewerReport") -> None:
    say(
        f"{report.model} reviewed {report.reviewed:,}: {report.flagged:,} flagged, "
        f"{counted(report.findings, 'finding')}, {report.usage.describe_cost()}."
    )
    counts = {
        "Findings voided, for a quote or step that is not there, or no reason": report.voided,
        "Findings listed again": report.duplicates,
        "Findings in a mode that is fine or retired": report.not_raised,
        "Conversations compressed": report.compressed,
        "Conversations read in parts": report.in_parts,
        "Conversations unreviewed": report.unreviewed,
    }
    for what, count in counts.items():
        if count:
            say(f"  {what}: {count:,}")
    for failure, count in report.failures.most_common(3):
        say(f"    {count:,}: {failure}")
