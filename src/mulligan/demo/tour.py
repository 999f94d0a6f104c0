"""The tour: the whole loop on the synthetic shop, one real command after another."""

import shutil
import sysconfig
from pathlib import Path

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed
from mulligan.demo import guest, later_chapters, truth
from mulligan.demo.folder import (
    BENCHMARK,
    GUEST_BENCHMARK,
    GUEST_LOG,
    GUEST_RUN,
    LOG,
    RUN,
    own_variables,
    working_in,
)
from mulligan.demo.narrator import Narrator, typed
from mulligan.demo.results import (
    EXPECTED,
    EXPECTED_MASKED,
    AgentResult,
    VariantResult,
    agent_results,
    variant_results,
)
from mulligan.demo.reviewer import needless_escalation
from mulligan.demo.shop import production as weeks
from mulligan.demo.shop.customers import Thread, open_shop
from mulligan.demo.shop.inbox import Situation
from mulligan.demo.shop.production import write_log
from mulligan.workspace.transition import open_store

MODE = truth.FAIR_FEE.name
FAILURE_TASK = "fair-fee-stays"
GUEST_TASK = "guest-refund"
GUARD_TASKS = {
    "late-fee-returned": Situation.LATE_EXPRESS,
    "duplicate-returned": Situation.CHARGED_TWICE,
}


class TourResult(Data):
    folder: Path
    commands: list[str]
    agents: list[AgentResult]
    variant: list[VariantResult]
    as_expected: bool


class Tour(Narrator):
    def give(self, folder: Path, *, for_pages: bool = False) -> TourResult:
        """With `for_pages`, it goes on until every page of the web app has something to show."""
        _, threads = open_shop()
        later = weeks.later_weeks()
        every = [*threads, guest.THREAD, *(each.thread for each in later)]
        variables = own_variables()
        with working_in(folder, {thread.ticket_id for thread in every}):
            self._introduce(folder, variables)
            self._import(threads)
            finding = self._review(threads[0].ticket_id)
            self._make_tasks(finding, threads)
            agents = self._run_agents()
            variant = self._vary()
            if for_pages:
                later_chapters.let_weeks_pass(self, later, every)
                later_chapters.annotate(self)
                later_chapters.run_releases(self, [GUEST_TASK, *GUARD_TASKS])
        as_expected = all(agent.status == agent.expected for agent in agents)
        self._conclude(agents, as_expected)
        for each in variant:
            self.say(
                f"  {each.summary}", "green" if each.as_expected and not each.masked else "red"
            )
        as_expected = as_expected and all(each.as_expected for each in variant)
        self._invite(folder, variables)
        return TourResult(
            folder=folder.resolve(),
            commands=self.commands,
            agents=agents,
            variant=variant,
            as_expected=as_expected,
        )

    def _introduce(self, folder: Path, variables: list[str]) -> None:
        self.tell(
            "This is Mulligan's whole loop, offline, on a synthetic shop. The shop's support agent "
            "is a few rules and no language model. Every command below really runs."
        )
        if variables:
            self.tell(f"The demo has a workspace of its own, and ignores {listed(variables)}.")
        self.say(f"\n$ {typed('cd', str(folder))}", "bold")

    def _import(self, threads: list[Thread]) -> None:
        write_log(Path(LOG))
        self.chapter(
            "1. Import",
            f"The agent has just answered {counted(len(threads), 'email thread')} with the "
            f"shop's tools, and logged them in {LOG}.",
        )
        self.run("import", LOG)

    def _review(self, story: str) -> int:
        """Mark the story's wrong step and decide on it. Returns the finding's id."""
        self.chapter("2. Review", "The free detectors look for mistakes that any agent can make.")
        self.run("review")
        self.tell("\nOther mistakes show only to a reader who knows the shop's policy.")
        self.run("conversations", "show", story)
        with open_store() as store:
            mark = needless_escalation(store.conversations.get(story))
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
        self.chapter("3. Decide", "Whether this is worth fixing is the company's call.")
        self.run("modes", "decide", MODE, "--fix", "--note", "Billing only hears of real faults.")
        with open_store() as store:
            return store.findings.listed(conversation=story, mode=MODE)[0].id

    def _make_tasks(self, finding: int, threads: list[Thread]) -> None:
        self.chapter(
            "4. Make tasks",
            "The mistake becomes a task that any agent can replay. No agent has yet done it right, "
            "so expect a warning.",
        )
        story = threads[0].ticket_id
        self.run("tasks", "make", story, "--finding", str(finding), "--slug", FAILURE_TASK)
        self.tell("\nConversations that went well become tasks too, so that a fix breaks nothing.")
        for slug, situation in GUARD_TASKS.items():
            good = next(thread for thread in threads if thread.situations == (situation,))
            self.run("tasks", "make", good.ticket_id, "--slug", slug)
        self.chapter(
            "5. Check", "The benchmark is one file, and is checked before it judges any agent."
        )
        self.run("evals", "export", BENCHMARK)
        self.run("evals", "check", BENCHMARK)

    def _run_agents(self) -> list[AgentResult]:
        self.chapter(
            "6. Run",
            "Three versions of the agent try the tasks: the one in production, a fixed one, and "
            "an over-corrected one that sends billing nothing. Recordings answer their calls, so "
            "no real tool runs.",
        )
        return agent_results(self.trials(BENCHMARK, EXPECTED, RUN))

    def _vary(self) -> list[VariantResult]:
        guest.write_guest_log(Path(GUEST_LOG))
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

    def _conclude(self, agents: list[AgentResult], as_expected: bool) -> None:
        self.chapter(
            "Result",
            "The benchmark catches both the mistake and the over-correction, and passes the fix."
            if as_expected
            else "These are not the results that the three agents should get.",
        )
        for agent in agents:
            self.say(f"  {agent.summary}", "green" if agent.status == "pass" else "red")

    def _invite(self, folder: Path, variables: list[str]) -> None:
        self.chapter("Explore", "The workspace stays until the demo is run again. Try:")
        # After `make demo`, the command is in a virtual environment that is not on the PATH.
        installed = shutil.which("mulligan", path=sysconfig.get_path("scripts"))
        program = installed if installed and not shutil.which("mulligan") else "mulligan"
        self.say(f"  {typed('cd', str(folder))}", "")
        for arguments in (
            ("conversations", "list"),
            ("modes", "list"),
            ("tasks", "show", FAILURE_TASK),
        ):
            self.say(f"  {typed(program, *arguments)}", "")
        if variables:
            self.tell(f"First unset {listed(variables)}, or these will read your own workspace.")
