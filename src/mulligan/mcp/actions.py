"""Tools that change the workspace, spend money or run an agent. Each needs a grant."""

from dataclasses import dataclass
from itertools import count
from typing import Annotated, Any

from anyio import from_thread
from mcp.server.mcpserver import Context
from pydantic import Field

from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.findings import Wrong
from mulligan.core.progress import Progress
from mulligan.core.task import Split
from mulligan.core.usage import Usage
from mulligan.files import read_text
from mulligan.mcp.benchmarks import GateVerdict, RunLine, TrialLine
from mulligan.mcp.grants import Grants, PaidJobs
from mulligan.mcp.production import ConversationId, FindingDetail
from mulligan.mcp.results import ToolResult, Untrusted
from mulligan.workspace import Workspace
from mulligan.workspace.evals import DryRun, RunResult, masked
from mulligan.workspace.evals.shelf import RunShelf

ASSISTANT = "assistant"
"""Not a name that the client gives, which could be that of a reviewer that is being measured."""

_STEPS = (
    'From the wrong step on: {"kind": "agent", "text": …}, {"kind": "user", "text": …} or '
    '{"kind": "call", "tool": …, "arguments": {…}}. The replay supplies the results.'
)
_FAILURES_SHOWN = 10
MORE_BUDGET = "Ask the person to start the server again with --budget USD."


class PaidResult(ToolResult):
    cost: float = Field(description="In US dollars, of the model calls that Mulligan made.")
    budget_left: float
    unfinished: str | None
    notes: list[Untrusted]


class TaskMade(PaidResult):
    slug: str
    outcome: str
    split: Split
    sound: bool
    strength: str | None
    draft: Untrusted
    weakness: Untrusted
    problems: list[Untrusted]


class BenchmarkWritten(ToolResult):
    tasks: int
    drafts_left_out: list[str]
    unsound: list[str]
    hold_erased: list[str] = Field(description="These hold a deleted conversation's data.")


class SampleReviewed(PaidResult):
    reviewed: int
    unreviewed: int
    findings: int


class BenchmarkRun(PaidResult):
    run: RunLine
    all_is_well: bool = Field(description="The gate passed or, with no baseline, every trial did.")
    gate: GateVerdict | None
    first_failures: list[TrialLine]


@dataclass(frozen=True)
class ActionTools:
    workspace: Workspace
    shelf: RunShelf
    grants: Grants
    jobs: PaidJobs

    def mark_step(
        self,
        conversation: ConversationId,
        step: int,
        mode: Annotated[str, Field(max_length=200, description="A new name proposes a mode.")],
        reason: Annotated[str, Field(max_length=4000)],
        evidence: Annotated[tuple[int, ...], Field(description="Other steps that show it.")] = (),
        wrong: Wrong | None = None,
    ) -> FindingDetail:
        """Mark a step wrong. It is stored as a model's finding, for a person to confirm."""
        return FindingDetail.whole(
            self.workspace.findings.add(
                conversation,
                step=step,
                mode=mode,
                reason=reason,
                evidence=evidence,
                wrong=wrong,
                by_model=ASSISTANT,
            )
        )

    def correct_finding(
        self, id: int, steps: Annotated[list[dict[str, Any]], Field(description=_STEPS)]
    ) -> FindingDetail:
        """Say what should have happened. It is replayed, then stored as a model's correction."""
        return FindingDetail.whole(self.workspace.findings.correct(id, steps, by_model=ASSISTANT))

    def make_task(self, finding: int) -> TaskMade:
        """Make a replayable task of a finding. Correct it first, or the task may be weak."""
        with self.jobs.next() as job:
            made = self.workspace.tasks.make(
                finding=finding, budget=job.budget, progress=job.progress
            )
            assert not isinstance(made, DryRun)
            job.usage = made.usage
        if not made:
            problem = "the settings have a model draft or read tasks, and no budget is left for it."
            raise MulliganError(problem, code="no_budget_left")
        task = masked(made[0])
        return TaskMade(
            **task.model_dump(include={"slug", "outcome", "split", "sound", "strength"}),
            draft=task.draft or "",
            weakness=str(task.weakness or ""),
            problems=[*task.problems, *task.warnings],
            **self._bill(made.usage, [*task.notes, *job.notes]),
        )

    def export_tasks(self) -> BenchmarkWritten:
        """Write the tasks to the benchmark file that the person named. People's edits are kept."""
        assert self.grants.benchmark
        written = self.workspace.tasks.export(self.grants.benchmark)
        names = BenchmarkWritten.model_fields.keys() - ToolResult.model_fields.keys()
        return BenchmarkWritten(**{name: getattr(written, name) for name in names})

    def review_sample(self, sample: Annotated[int, Field(ge=1)] = 20) -> SampleReviewed:
        """Have the settings' reviewer look for mistakes in a random sample. It costs money."""
        with self.jobs.next() as job:
            report = self.workspace.review(
                only="models", sample=sample, budget=job.budget, progress=job.progress
            ).models
            assert report
            job.usage = usage = sum((each.usage for each in report.reviewers), Usage())
        failures = [why for each in report.reviewers for why in each.failures]
        return SampleReviewed(
            reviewed=sum(each.reviewed for each in report.reviewers),
            unreviewed=sum(each.unreviewed for each in report.reviewers),
            findings=sum(each.findings for each in report.reviewers),
            **self._bill(usage, [*job.notes, *failures], stopped=report.budget_spent),
        )

    def run_benchmark(
        self,
        context: Context,
        agent: Annotated[str | None, Field(description="One that the person named.")] = None,
        tasks: Annotated[tuple[str, ...], Field(description="Slugs. By default, all.")] = (),
        split: Split | None = None,
        trials: Annotated[int | None, Field(ge=1, le=20)] = None,
    ) -> BenchmarkRun:
        """Run the agent, with its code and instructions as they are now, on the benchmark.

        Its tools answer from recordings. Iterate on the train split, and run all tasks at the end.
        """
        grants = self.grants
        assert grants.benchmark
        if agent is not None and agent not in grants.agents:
            raise BadOption("the person did not name this agent.", where="agent", code="ungranted")
        with self.jobs.next() as job:
            _follow(job.progress, context)
            ended = self.workspace.evals.run(
                grants.benchmark,
                agent or grants.agents,
                tasks=tasks,
                split=split,
                trials=trials,
                instructions=read_text(grants.instructions) if grants.instructions else None,
                baseline=grants.baseline,
                budget=job.budget,
                progress=job.progress,
            )
            assert isinstance(ended, RunResult)
            job.usage = ended.summary.usage
        run = self.shelf.get(ended.folder.name)
        failures = [each for each in run.run().trials if each.status != "pass"]
        return BenchmarkRun(
            run=RunLine.of(run),
            all_is_well=bool(ended),
            gate=GateVerdict.of(ended.comparison) if ended.comparison else None,
            first_failures=[TrialLine.of(run, each) for each in failures[:_FAILURES_SHOWN]],
            **self._bill(ended.summary.usage, job.notes, stopped=ended.budget_spent),
        )

    def _bill(self, usage: Usage, notes: list[Any], *, stopped: bool = False) -> dict[str, Any]:
        return {
            "cost": usage.known_cost,
            "budget_left": self.jobs.purse.left,
            "unfinished": f"It stopped for want of a budget. {MORE_BUDGET}" if stopped else None,
            "notes": masked([*map(str, notes)]),
        }


def _follow(progress: Progress, context: Context) -> None:
    """After each trial: show the client that the run is alive, and stop if it has given up."""
    ended = count(1)

    def tell(_: object) -> None:
        from_thread.check_cancelled()
        from_thread.run(context.report_progress, next(ended), None, str(progress.status()))

    progress.on_result = tell
