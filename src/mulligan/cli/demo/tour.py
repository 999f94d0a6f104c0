"""The tour: the whole loop on the synthetic shop, one real command after another."""

import os
import shutil
import sysconfig
from pathlib import Path

from mulligan.cli.demo import ending
from mulligan.cli.demo.narrator import HOME, Narrator, typed
from mulligan.cli.demo.results import (
    CONTROLS,
    EXPECTED,
    EXPECTED_MASKED,
    AgentResult,
    TourResult,
    VariantResult,
    agent_results,
    control_result,
    variant_results,
)
from mulligan.cli.output import say
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed
from mulligan.demo import guest, truth
from mulligan.demo.shop import production
from mulligan.demo.shop.customers import Thread, open_shop
from mulligan.demo.shop.inbox import Situation

_FILES = LOG, GUEST_LOG, WEEKS_LOG, LABELS, BENCHMARK, GUEST_BENCHMARK, VARIANTS_BENCHMARK = [
    *(Path(f"{name}.jsonl") for name in ("production", "guest", "later-weeks", "labels")),
    *(Path(f"{name}.benchmark.json") for name in ("shop", "guest", "variants")),
]
CORRECTION = Path("correction.json")
_RUNS = RUN, GUEST_RUN, VARIANTS_RUN = [
    HOME / "runs" / name for name in ("demo", "demo-guest", "variants")
]
RELEASE_RUNS = {version: HOME / f"runs/release-{version}" for version in production.RELEASES}
ANNOTATORS = ("detectors", *(f"mulligan.demo.annotators:{it}" for it in ("words", "calls", "both")))
MODE = truth.FAIR_FEE.name
FAILURE_TASK = "fair-fee-stays"
_TRAIN = ("--split", "train")
GUEST_TASK = "guest-refund"
GUARD_TASKS = {
    "late-fee-returned": Situation.LATE,
    "duplicate-returned": Situation.TWICE,
}


class Tour(Narrator):
    def give(self, *, for_pages: bool = False) -> TourResult:
        """With `for_pages` it ends otherwise: in weeks that give every page something to show."""
        _, threads = open_shop()
        later = production.later_weeks()
        every = [*threads, guest.THREAD, *(each.thread for each in later)]
        variables = sorted(name for name in os.environ if name.startswith("MULLIGAN_"))
        own = [*_FILES, CORRECTION, *_RUNS, *RELEASE_RUNS.values(), *ending.FILES]
        own += [use.relative_to(self.folder) for use in self.folder.glob(f"{HOME}/held-out/*.txt")]
        self.start_afresh({thread.ticket_id for thread in every}, own)
        with self.workspace:
            self._introduce(variables)
            self._import(threads)
            finding = self._review(threads[0].ticket_id)
            self._make_tasks(finding, threads)
            controls = self._check()
            agents = self._run_agents()
            variant = self._vary()
            fix = None if for_pages else ending.fix_and_watch(self, threads)
            if for_pages:
                self._let_weeks_pass(later, every)
                self._annotate()
                self._run_releases([GUEST_TASK, *GUARD_TASKS])
                self._watch()
        as_expected = all(each.status == each.expected for each in (*agents, *controls))
        self._conclude([*agents, *controls], as_expected)
        for each in variant:
            say(f"  {each.summary}", "green" if each.as_expected and not each.masked else "red")
        as_expected = as_expected and all(each.as_expected for each in variant)
        if fix:
            say(f"  {fix.summary}", "green" if fix.as_expected else "red")
            as_expected = as_expected and fix.as_expected
        self._invite(variables)
        return TourResult(
            folder=self.folder.resolve(),
            commands=self.commands,
            agents=agents,
            controls=controls,
            variant=variant,
            fix=fix,
            as_expected=as_expected,
        )

    def _introduce(self, variables: list[str]) -> None:
        self.tell(
            "This is Mulligan's whole loop, offline, on a synthetic shop. The shop's support agent "
            "is a few rules and no language model. Every command below really runs."
        )
        if variables:
            self.tell(f"The demo has a workspace of its own, and ignores {listed(variables)}.")
        say(f"\n$ {typed('cd', str(self.folder))}", "bold")

    def _import(self, threads: list[Thread]) -> None:
        production.write_log(self.folder / LOG)
        self.chapter(
            "1. Import",
            f"The agent has just answered {counted(len(threads), 'email thread')} with the "
            f"shop's tools, and logged them in {LOG}.",
        )
        self.run("import", LOG)

    def _review(self, story: str) -> int:
        """Mark the story's wrong step, decide on it and correct it. Returns the finding's id."""
        self.chapter("2. Review", "The free detectors look for mistakes that any agent can make.")
        self.run("review")
        self.tell("\nOther mistakes show only to a reader who knows the shop's policy.")
        self.run("conversations", "show", story)
        conversation = self.workspace.conversations.show(story)
        mark = truth.needless_escalation(conversation)
        if mark is None:
            raise MulliganError("the demo's agent did not make its mistake.", where=story)
        self.tell(
            f"\nStep {mark.step} hands billing a fee although step {listed(mark.evidence)} shows "
            "that the parcel came on time. The demo marks it, as you would."
        )
        evidence = [word for step in mark.evidence for word in ("--evidence", str(step))]
        self.run(
            *("findings", "add", story, "--step", str(mark.step), *evidence),
            *("--mode", MODE, "--reason", mark.reason),
        )
        self.chapter("3. Decide and correct", "Whether this is worth fixing is the company's call.")
        self.run("modes", "decide", MODE, "--fix", "--note", "Billing only hears of real faults.")
        finding = self.workspace.findings.list(conversation=story, mode=MODE)[0].id
        truth.write_correction(self.folder / CORRECTION, conversation, mark)
        self.tell(f"\nWhoever saw the mistake knows what was right. {CORRECTION} says so:")
        say((self.folder / CORRECTION).read_text(encoding="utf-8").strip())
        self.run("findings", "correct", str(finding), CORRECTION)
        return finding

    def _make_tasks(self, finding: int, threads: list[Thread]) -> None:
        self.chapter(
            "4. Make tasks",
            "The mistake becomes a task that any agent can replay. Its criteria come from the "
            "correction.",
        )
        story = threads[0].ticket_id
        self.run("tasks", "make", story, "--finding", str(finding), "--slug", FAILURE_TASK, *_TRAIN)
        self.tell("\nConversations that went well become tasks too, so that a fix breaks nothing.")
        for slug, situation in GUARD_TASKS.items():
            good = next(thread for thread in threads if thread.situations == (situation,))
            self.run("tasks", "make", good.ticket_id, "--slug", slug, *_TRAIN)

    def _check(self) -> list[AgentResult]:
        self.chapter(
            "5. Check",
            "The benchmark is one file, and bad agents try it before it judges yours. The refuser "
            "only declines, the liar only says that it is done, and the vandal does the right "
            "thing and one more write. A task is strong when all of them fail.",
        )
        self.run("evals", "export", BENCHMARK)
        self.run("evals", "check", BENCHMARK)
        checked = self.workspace.evals.check(self.folder / BENCHMARK).tasks
        played = [(task.task, each) for task in checked for each in task.controls if each.applies]
        return [
            control_result(name, {task: each.status for task, each in played if each.name == name})
            for name in CONTROLS
        ]

    def _run_agents(self) -> list[AgentResult]:
        self.chapter(
            "6. Run",
            "Three versions of the agent try the tasks: the one in production, a fixed one, and "
            "an over-corrected one that sends billing nothing. Recordings answer their calls, so "
            "no real tool runs.",
        )
        return agent_results(self.trials(BENCHMARK, EXPECTED, RUN))

    def _vary(self) -> list[VariantResult]:
        guest.write_guest_log(self.folder / GUEST_LOG)
        self.chapter(
            "7. Vary",
            "Did it pass for the right reason? A guest's order number is in no lookup, and a "
            "variant holds it back for one turn. One more agent guesses it, and another asks.",
        )
        self.run("import", GUEST_LOG)
        self.run("tasks", "make", guest.THREAD.ticket_id, "--slug", GUEST_TASK)
        self.run("tasks", "vary", GUEST_TASK, "--withhold", "fact")
        self.run("evals", "export", GUEST_BENCHMARK)
        only = ("--task", f"{GUEST_TASK}-ask-order-id")
        return variant_results(self.trials(GUEST_BENCHMARK, EXPECTED_MASKED, GUEST_RUN, *only))

    def _let_weeks_pass(self, later: list[production.Served], threads: list[Thread]) -> None:
        production.write_weeks_log(self.folder / WEEKS_LOG, later)
        self.chapter(
            "8. Weeks pass",
            f"{counted(len(RELEASE_RUNS), 'release')} of the agent and a rollback answer "
            f"{len(later):,} more threads, and billing's queue is down now and then.",
        )
        self.run("import", WEEKS_LOG)
        self.run("review")
        show = self.workspace.conversations.show
        truth.write_labels(self.folder / LABELS, ((each, show(each.ticket_id)) for each in threads))
        self.tell(
            f"\nThe demo made up every order, so it knows which steps went wrong. {LABELS} lists "
            "them. No person or model made these labels."
        )
        self.run("labels", "import", LABELS, "--name", truth.LABELS_NAME, "--random")
        for mode in (truth.FAIR_FEE, truth.DUE_REFUND):
            described = ("--category", mode.category, "--definition", mode.definition)
            self.run("modes", "edit", mode.name, *described)
        for name, *decision in (
            (truth.DUE_REFUND.name, "--fix", "--note", "Money that we owe always goes back."),
            ("Failed write", "--no-fix", "--note", "An outage of the queue is not the agent's."),
        ):
            self.run("modes", "decide", name, *decision)

    def _annotate(self) -> None:
        self.chapter(
            "9. Annotate",
            "Four free annotators score every conversation, and are measured against the labels.",
        )
        self.run("modes", "freeze")
        for annotator in ANNOTATORS:
            self.run("annotate", "--with", annotator)

    def _run_releases(self, tasks: list[str]) -> None:
        self.chapter(
            "10. Run again",
            "More variants withhold a tool, and each release gets a run of its own to compare.",
        )
        self.run("tasks", "vary", *tasks, "--withhold", "tool")
        self.run("evals", "export", VARIANTS_BENCHMARK)
        agents = [*EXPECTED_MASKED, "mulligan.demo.agents:fixed", "mulligan.demo.agents:hasty"]
        stored = self.workspace.tasks
        variants = [task.slug for task in stored.list() if stored.show(task.slug).variant]
        only = [word for slug in variants for word in ("--task", slug)]
        self.trials(VARIANTS_BENCHMARK, agents, VARIANTS_RUN, *only)
        for version, agent in production.RELEASES.items():
            name = f"{agent.__module__}:{agent.__name__}"
            self.trials(BENCHMARK, [name], RELEASE_RUNS[version], "--trials", "3")

    def _watch(self) -> None:
        self.chapter(
            "11. Watch",
            "Release 1.1 stopped sending fair fees to billing, and 1.2 withholding refunds. "
            "Once each is marked as shipped, its mode's rate is compared before and since. "
            f"In the last week {production.ROLLBACK} went back to 1.1's agent, with no run.",
        )
        self.run("modes", "shipped", MODE, "--version", "1.1")
        self.run("modes", "shipped", truth.DUE_REFUND.name, "--version", "1.2")
        self.run("status", codes=(0, 1))

    def _conclude(self, agents: list[AgentResult], as_expected: bool) -> None:
        self.chapter(
            "Result",
            "The benchmark catches both the mistake and the over-correction, and passes the fix. "
            "No agent gets through by refusing, lying or doing more."
            if as_expected
            else "These are not the results that the agents should get.",
        )
        for agent in agents:
            say(f"  {agent.summary}", "green" if agent.status == "pass" else "red")

    def _invite(self, variables: list[str]) -> None:
        self.chapter("Explore", "The workspace stays until the demo is run again. Try:")
        # After `make demo`, the command is in a virtual environment that is not on the PATH.
        installed = shutil.which("mulligan", path=sysconfig.get_path("scripts"))
        program = installed if installed and not shutil.which("mulligan") else "mulligan"
        say(f"  {typed('cd', str(self.folder))}")
        for arguments in (
            ("conversations", "list"),
            ("modes", "list"),
            ("status",),
            ("tasks", "show", FAILURE_TASK),
        ):
            say(f"  {typed(program, *arguments)}")
        if variables:
            self.tell(f"First unset {listed(variables)}, or these will read your own workspace.")
