"""The tour: the whole loop on the synthetic shop, one real command after another."""

import os
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import fill

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.trial import Trial
from mulligan.core.wording import counted, listed
from mulligan.demo import guest, truth, weeks
from mulligan.demo.customers import Thread, open_shop
from mulligan.demo.folder import (
    BENCHMARK,
    GUEST_BENCHMARK,
    GUEST_LOG,
    GUEST_RUN,
    LOG,
    RELEASE_RUNS,
    RUN,
    VARIANTS_BENCHMARK,
    VARIANTS_RUN,
    WEEKS_LOG,
    own_variables,
    trial_files,
    working_in,
)
from mulligan.demo.inbox import Situation
from mulligan.demo.production import write_log
from mulligan.demo.results import (
    EXPECTED,
    EXPECTED_MASKED,
    AgentResult,
    VariantResult,
    agent_results,
    variant_results,
)
from mulligan.demo.reviewer import needless_escalation
from mulligan.files import read_json
from mulligan.store import open_store

MODE = truth.FAIR_FEE.name
FAILURE_TASK = "fair-fee-stays"
GUEST_TASK = "guest-refund"
GUARD_TASKS = {
    "late-fee-returned": Situation.LATE_EXPRESS,
    "duplicate-returned": Situation.CHARGED_TWICE,
}
ANNOTATORS = ("detectors", "mulligan.demo.annotators:words", "mulligan.demo.annotators:calls")


class Report(Data):
    folder: Path
    commands: list[str]
    agents: list[AgentResult]
    variant: list[VariantResult]
    as_expected: bool


@dataclass
class Tour:
    run_command: Callable[[list[str]], int]
    """Runs one `mulligan` command, and gives its exit code."""
    say: Callable[[str, str], None]
    """Prints a text in a style."""
    _commands: list[str] = field(default_factory=list, init=False)

    def give(self, folder: Path, *, for_pages: bool = False) -> Report:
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
                self._let_weeks_pass(later, every)
                self._annotate()
                self._run_releases()
        as_expected = all(agent.status == agent.expected for agent in agents)
        self._conclude(agents, as_expected)
        for each in variant:
            self.say(
                f"  {each.summary}", "green" if each.as_expected and not each.masked else "red"
            )
        as_expected = as_expected and all(each.as_expected for each in variant)
        self._invite(folder, variables)
        return Report(
            folder=folder.resolve(),
            commands=self._commands,
            agents=agents,
            variant=variant,
            as_expected=as_expected,
        )

    def _introduce(self, folder: Path, variables: list[str]) -> None:
        self._tell(
            "This is Mulligan's whole loop, offline, on a synthetic shop. The shop's support agent "
            "is a few rules and no language model. Every command below really runs."
        )
        if variables:
            self._tell(f"The demo has a workspace of its own, and ignores {listed(variables)}.")
        self.say(f"\n$ {_typed('cd', str(folder))}", "bold")

    def _import(self, threads: list[Thread]) -> None:
        write_log(Path(LOG))
        self._chapter(
            "1. Import",
            f"The agent has just answered {counted(len(threads), 'email thread')} with the "
            f"shop's tools, and logged them in {LOG}.",
        )
        self._run("import", LOG)

    def _review(self, story: str) -> int:
        """Mark the story's wrong step and decide on it. Returns the finding's id."""
        self._chapter("2. Review", "The free detectors look for mistakes that any agent can make.")
        self._run("review")
        self._tell("\nOther mistakes show only to a reader who knows the shop's policy.")
        self._run("conversations", "show", story)
        with open_store() as store:
            mark = needless_escalation(store.conversations.get(story))
        if mark is None:
            raise MulliganError("the demo's agent did not make its mistake.", where=story)
        self._tell(
            f"\nStep {mark.step} hands billing a fee although step {listed(mark.evidence)} shows "
            "that the parcel came on time. The demo marks it, as you would."
        )
        evidence = [word for step in mark.evidence for word in ("--evidence", str(step))]
        self._run(
            *("findings", "add", story, "--step", str(mark.step), *evidence),
            *("--mode", MODE, "--reason", mark.reason),
        )
        self._chapter("3. Decide", "Whether this is worth fixing is the company's call.")
        self._run("modes", "decide", MODE, "--fix", "--note", "Billing only hears of real faults.")
        with open_store() as store:
            return store.findings.listed(conversation=story, mode=MODE)[0].id

    def _make_tasks(self, finding: int, threads: list[Thread]) -> None:
        self._chapter(
            "4. Make tasks",
            "The mistake becomes a task that any agent can replay. No agent has yet done it right, "
            "so expect a warning.",
        )
        story = threads[0].ticket_id
        self._run("tasks", "make", story, "--finding", str(finding), "--slug", FAILURE_TASK)
        self._tell("\nConversations that went well become tasks too, so that a fix breaks nothing.")
        for slug, situation in GUARD_TASKS.items():
            good = next(thread for thread in threads if thread.situations == (situation,))
            self._run("tasks", "make", good.ticket_id, "--slug", slug)
        self._chapter(
            "5. Check", "The benchmark is one file, and is checked before it judges any agent."
        )
        self._run("evals", "export", BENCHMARK)
        self._run("evals", "check", BENCHMARK)

    def _run_agents(self) -> list[AgentResult]:
        self._chapter(
            "6. Run",
            "Three versions of the agent try the tasks: the one in production, a fixed one, and "
            "an over-corrected one that sends billing nothing. Recordings answer their calls, so "
            "no real tool runs.",
        )
        return agent_results(self._trials(BENCHMARK, EXPECTED, RUN))

    def _vary(self) -> list[VariantResult]:
        guest.write_guest_log(Path(GUEST_LOG))
        self._chapter(
            "7. Vary",
            "Did it pass for the right reason? A guest's order number is in no lookup, and a "
            "variant holds it back for one turn. One more agent guesses it, and another asks.",
        )
        self._run("import", GUEST_LOG)
        self._run("tasks", "make", guest.THREAD.ticket_id, "--slug", GUEST_TASK)
        self._run("tasks", "vary", GUEST_TASK, "--withhold", "fact")
        self._run("evals", "export", GUEST_BENCHMARK)
        only = ("--task", f"{GUEST_TASK}-ask-order-id")
        return variant_results(self._trials(GUEST_BENCHMARK, EXPECTED_MASKED, GUEST_RUN, *only))

    def _let_weeks_pass(self, later: list[weeks.Served], threads: list[Thread]) -> None:
        weeks.write_weeks_log(Path(WEEKS_LOG), later)
        self._chapter(
            "8. Weeks pass",
            f"{counted(len(RELEASE_RUNS), 'release')} of the agent answer "
            f"{len(later):,} more threads, and billing's queue is down now and then.",
        )
        self._run("import", WEEKS_LOG)
        self._run("review")
        with open_store() as store:
            labels = truth.file_labels(store, threads)
        self._tell(
            f"\nThe demo made up every order, so it knows which steps went wrong. It files "
            f"{counted(labels, 'label')} as {truth.AUTHOR}. No person or model made them."
        )
        for mode in (truth.FAIR_FEE, truth.DUE_REFUND):
            described = ("--category", mode.category, "--definition", mode.definition)
            self._run("modes", "edit", mode.name, *described)
        for name, *decision in (
            (truth.DUE_REFUND.name, "--fix", "--note", "Money that we owe always goes back."),
            ("Failed write", "--no-fix", "--note", "An outage of the queue is not the agent's."),
        ):
            self._run("modes", "decide", name, *decision)

    def _annotate(self) -> None:
        self._chapter(
            "9. Annotate",
            "Three free annotators score every conversation, and are measured against the labels.",
        )
        self._run("modes", "freeze")
        for annotator in ANNOTATORS:
            self._run("annotate", "--with", annotator)

    def _run_releases(self) -> None:
        self._chapter(
            "10. Run again",
            "More variants withhold a tool, and each release gets a run of its own to compare.",
        )
        self._run("tasks", "vary", GUEST_TASK, *GUARD_TASKS, "--withhold", "tool")
        self._run("evals", "export", VARIANTS_BENCHMARK)
        agents = [*EXPECTED_MASKED, "mulligan.demo.agents:fixed", "mulligan.demo.agents:hasty"]
        with open_store() as store:
            variants = [task.slug for task in store.tasks if task.variant]
        only = [word for slug in variants for word in ("--task", slug)]
        self._trials(VARIANTS_BENCHMARK, agents, VARIANTS_RUN, *only)
        for version, agent in weeks.RELEASES.items():
            name = f"{agent.__module__}:{agent.__name__}"
            self._trials(BENCHMARK, [name], RELEASE_RUNS[version], "--trials", "3")

    def _trials(self, benchmark: str, names: Iterable[str], run: str, *more: str) -> list[Trial]:
        agents = [word for agent in names for word in ("--agent", agent)]
        # One trial at a time keeps their order. Failed trials exit 1, and errors 3.
        arguments = ("evals", "run", benchmark, *more, *agents, "--concurrency", "1", "--out", run)
        self._run(*arguments, codes=(0, 1, 3))
        return [Trial.model_validate(read_json(path)) for path in trial_files(run)]

    def _conclude(self, agents: list[AgentResult], as_expected: bool) -> None:
        self._chapter(
            "Result",
            "The benchmark catches both the mistake and the over-correction, and passes the fix."
            if as_expected
            else "These are not the results that the three agents should get.",
        )
        for agent in agents:
            self.say(f"  {agent.summary}", "green" if agent.status == "pass" else "red")

    def _invite(self, folder: Path, variables: list[str]) -> None:
        self._chapter("Explore", "The workspace stays until the demo is run again. Try:")
        # After `make demo`, the command is in a virtual environment that is not on the PATH.
        installed = shutil.which("mulligan", path=sysconfig.get_path("scripts"))
        program = installed if installed and not shutil.which("mulligan") else "mulligan"
        self.say(f"  {_typed('cd', str(folder))}", "")
        for arguments in (
            ("conversations", "list"),
            ("modes", "list"),
            ("tasks", "show", FAILURE_TASK),
        ):
            self.say(f"  {_typed(program, *arguments)}", "")
        if variables:
            self._tell(f"First unset {listed(variables)}, or these will read your own workspace.")

    def _run(self, *arguments: str, codes: tuple[int, ...] = (0,)) -> None:
        command = _typed("mulligan", *arguments)
        self._commands.append(command)
        self.say(f"\n$ {command}", "bold")
        if (code := self.run_command(list(arguments))) not in codes:
            raise MulliganError(f"the demo stopped, as this exited with {code}: {command}")

    def _chapter(self, title: str, text: str) -> None:
        self.say(f"\n== {title} ==", "bold cyan")
        self._tell(text)

    def _tell(self, text: str) -> None:
        self.say(fill(text, 96, replace_whitespace=False, break_on_hyphens=False), "cyan")


def _typed(*words: str) -> str:
    """A command as it would be typed into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
