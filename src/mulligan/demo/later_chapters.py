"""The chapters after the tour proper, which give every page of the web app something to show."""

from pathlib import Path

from mulligan.core.wording import counted
from mulligan.demo import truth
from mulligan.demo.folder import (
    BENCHMARK,
    RELEASE_RUNS,
    VARIANTS_BENCHMARK,
    VARIANTS_RUN,
    WEEKS_LOG,
)
from mulligan.demo.narrator import Narrator
from mulligan.demo.results import (
    EXPECTED_MASKED,
)
from mulligan.demo.shop import production
from mulligan.demo.shop.customers import Thread
from mulligan.workspace.transition import open_store

ANNOTATORS = ("detectors", "mulligan.demo.annotators:words", "mulligan.demo.annotators:calls")


def let_weeks_pass(
    narrator: Narrator, later: list[production.Served], threads: list[Thread]
) -> None:
    production.write_weeks_log(Path(WEEKS_LOG), later)
    narrator.chapter(
        "8. Weeks pass",
        f"{counted(len(RELEASE_RUNS), 'release')} of the agent answer "
        f"{len(later):,} more threads, and billing's queue is down now and then.",
    )
    narrator.run("import", WEEKS_LOG)
    narrator.run("review")
    with open_store() as store:
        labels = truth.file_labels(store, threads)
    narrator.tell(
        f"\nThe demo made up every order, so it knows which steps went wrong. It files "
        f"{counted(labels, 'label')} as {truth.AUTHOR}. No person or model made them."
    )
    for mode in (truth.FAIR_FEE, truth.DUE_REFUND):
        described = ("--category", mode.category, "--definition", mode.definition)
        narrator.run("modes", "edit", mode.name, *described)
    for name, *decision in (
        (truth.DUE_REFUND.name, "--fix", "--note", "Money that we owe always goes back."),
        ("Failed write", "--no-fix", "--note", "An outage of the queue is not the agent's."),
    ):
        narrator.run("modes", "decide", name, *decision)


def annotate(narrator: Narrator) -> None:
    narrator.chapter(
        "9. Annotate",
        "Three free annotators score every conversation, and are measured against the labels.",
    )
    narrator.run("modes", "freeze")
    for annotator in ANNOTATORS:
        narrator.run("annotate", "--with", annotator)


def run_releases(narrator: Narrator, tasks: list[str]) -> None:
    narrator.chapter(
        "10. Run again",
        "More variants withhold a tool, and each release gets a run of its own to compare.",
    )
    narrator.run("tasks", "vary", *tasks, "--withhold", "tool")
    narrator.run("evals", "export", VARIANTS_BENCHMARK)
    agents = [*EXPECTED_MASKED, "mulligan.demo.agents:fixed", "mulligan.demo.agents:hasty"]
    with open_store() as store:
        variants = [task.slug for task in store.tasks if task.variant]
    only = [word for slug in variants for word in ("--task", slug)]
    narrator.trials(VARIANTS_BENCHMARK, agents, VARIANTS_RUN, *only)
    for version, agent in production.RELEASES.items():
        name = f"{agent.__module__}:{agent.__name__}"
        narrator.trials(BENCHMARK, [name], RELEASE_RUNS[version], "--trials", "3")
