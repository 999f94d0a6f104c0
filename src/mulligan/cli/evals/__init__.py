"""`mulligan evals`."""

from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.forecast import print_forecast
from mulligan.cli.options import (
    Agents,
    AllowHost,
    AllowProgram,
    Anonymise,
    BenchmarkFile,
    Budget,
    Cluster,
    Full,
    Judge,
    OnlyEstimate,
    OnlySplit,
    OnlyTasks,
    Out,
    Person,
    ReaderModel,
    Resume,
    RunPath,
    TrialsAtOnce,
    given,
)
from mulligan.cli.output import Json, following, result, say, warn
from mulligan.cli.surroundings import workspace
from mulligan.cli.tasks import print_soundness
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed, some

app = typer.Typer(name="evals", help="Export, check and run benchmarks.")
commands = typer.Typer()
commands.add_typer(app, no_args_is_help=True)

REMEDIES = {
    "run_unfinished": "To finish it, add to the same command: --resume --out {folder}",
    "stand_in_port_taken": "Stop that program, or choose another port with --stand-in-port.",
    "person_needed": "Have a model play the person, with --person MODEL.",
    "run_needs_judge": "Name one with --judge MODEL.",
    "host_blocked": "If that is harmless, add --allow-host {what}",
    "program_blocked": "If that is harmless, add --allow-program {what}",
    "not_a_run": "Give the folder that `evals run` said it saved.",
    "damaged_run": "Upgrade Mulligan; or remove a damaged trial's file and run with --resume.",
    "run_folder_in_use": "Give another folder with --out.",
    "run_exists": "Carry on with --resume, or give another folder with --out.",
    "cannot_resume": "Start a new run, without --resume.",
    "invalid_benchmark": "Correct the file, then run: mulligan evals check {path}",
    "no_such_recorded_agent": "Write recorded:FILE#ID, with a file from: "
    "mulligan conversations export",
    "not_a_baseline": "Give a run's folder, or a file written by: mulligan evals accept DIR FILE",
    "baseline_of_several": "Make a baseline of one: mulligan evals accept DIR FILE --agent NAME",
    "one_baseline": "Give one, as in: mulligan evals report RUN --baseline BASE",
    "run_incomplete": "Finish it with `evals run --resume`, or accept it with --allow-incomplete. "
    "Where words could not be read, start a new run with --reader MODEL.",
    "one_trial_by_default": "Add to the command that ran it: --resume --out {folder} --trials 5 "
    "(or --trials 1, if the agent always does the same).",
    "few_trials": "For a stronger one, add to the command that ran it: --resume --out {folder} "
    "--trials 5. Then accept it again.",
    "baseline_outdated": "If that is meant, make a new baseline with `evals accept`.",
    "baseline_too_old": "Run the agent that you last shipped again, then `evals accept` that run.",
    "now_passing": "Guard that with `evals accept`.",
    "weak_tasks": "See why with `evals check`.",
    "none_held_out": "Hold some out with `tasks edit SLUG`, or `tasks make --split held_out`, and "
    "export again.",
    "search_unfinished": "To go on, add --resume to the same command.",
    "no_search": "Start one, without --resume.",
    "turns_unknown": "A run saved with no counts of turns needs `evals regrade`.",
}

JunitFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
MarkdownFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")
]
OnlyAgent = Annotated[str | None, typer.Option(help="Only this one of the run's agents.")]
BaselineAgent = Annotated[
    str | None, typer.Option(help="Compare with this one of the baseline's agents.")
]
Live = Annotated[
    list[str] | None,
    typer.Option(metavar="TOOL[=MODULE:FUNCTION]", help="Run a harmless lookup for real."),
]
StandInPort = Annotated[
    int | None,
    typer.Option(min=0, max=65535, metavar="N", help="Where an agent at a URL finds its tools."),
]
Guard = Annotated[
    bool, typer.Option("--guard", help="Stop each call that breaks a rule in mulligan.toml.")
]
MaxSteps = Annotated[int | None, typer.Option(min=1, help="Steps in a trial.")]
Timeout = Annotated[float | None, typer.Option(min=0.001, help="Seconds a trial.")]
MaxExcessTurns = Annotated[
    float | None,
    typer.Option(min=0, metavar="N", help="Fail above this many extra turns a task, on average."),
]


@app.command()
def export(
    command: typer.Context,
    file: BenchmarkFile,
    split: OnlySplit = None,
    drafts: Annotated[
        bool,
        typer.Option(
            "--drafts", help="Include drafts and unsound tasks, marked so that they do not run."
        ),
    ] = False,
    anonymise: Anonymise = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard tasks and edits that only the file has.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the workspace's tasks to a benchmark file, which runs with nothing else."""
    done = result(workspace().tasks.export(**given(command)))
    say(f"Wrote {counted(done.tasks - len(done.retired), 'task')} to {file}.")
    if whole := [slug for slug in done.retired if slug not in done.emptied]:
        say(f"Also in it, marked as retired so that they do not run: {listed(whole)}.")
    if done.emptied:
        say(f"Only the slug, marked as retired, is written of: {listed(done.emptied)}.")
    if done.hold_erased:
        warn(
            f"these hold a deleted conversation's data: {listed(done.hold_erased)}. "
            "Retire or delete them, and export again."
        )
    if done.drafts_left_out:
        say(f"Left out as drafts: {listed(done.drafts_left_out)}. --drafts includes them.")
    if done.copy_kept:
        warn(f"the file may have held edits of its own, so a copy is in {done.copy_kept}")
    if done.unsound:
        fate = "marked as drafts, which do not run" if drafts else "left out"
        warn(f"unsound, so {fate}: {listed(done.unsound)}. See why with: mulligan tasks show SLUG")
    if done.undecided:
        warn(
            f"not shown to be sound, so their trials may not be graded: {listed(done.undecided)}. "
            f'See why with: mulligan evals check "{file}"'
        )


@app.command()
def check(
    file: BenchmarkFile,
    tasks: OnlyTasks = None,
    judge: Judge = None,
    reader: ReaderModel = None,
    budget: Budget = None,
    as_json: Json = False,
) -> int:
    """Check that each task grades its references as expected, and that bad agents fail it."""
    checkup = result(
        workspace().evals.check(file, tasks=tasks or (), judge=judge, reader=reader, budget=budget)
    )
    for soundness in checkup.tasks:
        print_soundness(soundness)
    sound, usage = sum(soundness.sound for soundness in checkup.tasks), checkup.usage
    cost = f" Models: {counted(usage.calls, 'call')}, {usage.describe_cost()}." * bool(usage.calls)
    strong, weak = (sum(each.strength == s for each in checkup.tasks) for s in ("strong", "weak"))
    tasks_sound = f"{sound} of {counted(len(checkup.tasks), 'task')} sound"
    say(f"\n{tasks_sound}. {strong:,} strong, {weak:,} weak.{cost}")
    return checkup.exit_code


@app.command()
def run(
    command: typer.Context,
    file: BenchmarkFile,
    agent: Agents,
    tasks: OnlyTasks = None,
    split: OnlySplit = None,
    trials: Annotated[
        int | None,
        typer.Option(
            min=1, help="Trials for each task and agent. Default: 1; with --baseline, as needed."
        ),
    ] = None,
    concurrency: TrialsAtOnce = 4,
    cluster: Cluster = None,
    judge: Judge = None,
    person: Person = None,
    reader: ReaderModel = None,
    instructions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A system prompt in place of the tasks'.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="BASE", help="Fail only on what got worse than this.")
    ] = None,
    max_excess_turns: MaxExcessTurns = None,
    live: Live = None,
    allow_host: AllowHost = None,
    allow_program: AllowProgram = None,
    stand_in_port: StandInPort = None,
    guard: Guard = False,
    fail_masked: Annotated[
        bool, typer.Option("--fail-masked", help="On a variant, a masked pass is a fail.")
    ] = False,
    budget: Budget = None,
    max_steps: MaxSteps = None,
    timeout: Timeout = None,
    out: Out = None,
    resume: Resume = False,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    dry_run: OnlyEstimate = False,
    as_json: Json = False,
) -> int:
    """Run agents on a benchmark."""
    from mulligan.cli.evals.printing import print_run, print_trial
    from mulligan.files import read_text
    from mulligan.workspace.evals import DryRun

    text = read_text(instructions) if instructions else None
    with following(print_trial) as progress:
        ended = workspace().evals.run(
            file, **given(command, "file", "instructions"), instructions=text, progress=progress
        )
    result(ended)
    if isinstance(ended, DryRun):
        print_forecast(ended)
        return 0
    print_run(ended, to_go_on=f"--resume --out {ended.folder}")
    return ended.exit_code


@app.command()
def improve(
    command: typer.Context,
    file: BenchmarkFile,
    agent: Annotated[str, typer.Option(help="module:function, provider:model or a URL.")],
    instructions: Annotated[
        Path, typer.Option(metavar="FILE", help="Today's system prompt. It is never changed.")
    ],
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="Proposes changes. Or module:function.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The new prompt, if one is kept, and FILE.diff.")
    ],
    rounds: Annotated[int, typer.Option(min=1, help="The most proposals to ask for.")] = 6,
    trials: Annotated[int, typer.Option(min=1, help="Trials for each task and prompt.")] = 3,
    concurrency: TrialsAtOnce = 4,
    judge: Judge = None,
    person: Person = None,
    reader: ReaderModel = None,
    live: Live = None,
    allow_host: AllowHost = None,
    allow_program: AllowProgram = None,
    stand_in_port: StandInPort = None,
    guard: Guard = False,
    budget: Budget = None,
    max_steps: MaxSteps = None,
    timeout: Timeout = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the latest search of these inputs.")
    ] = False,
    dry_run: OnlyEstimate = False,
    as_json: Json = False,
) -> int:
    """Search for better instructions on the train split, and prove them on the held-out tasks."""
    from mulligan.cli.evals.improving import print_improvement, print_proposal
    from mulligan.workspace.evals import DryRun

    with following(print_proposal) as progress:
        ended = workspace().evals.improve(file, **given(command, "file"), progress=progress)
    result(ended)
    if isinstance(ended, DryRun):
        print_forecast(ended)
        return 0
    print_improvement(ended)
    return ended.exit_code


@app.command()
def show(
    folder: RunPath,
    task: Annotated[str | None, typer.Option(metavar="SLUG")] = None,
    agent: Annotated[str | None, typer.Option()] = None,
    trial: Annotated[int | None, typer.Option(metavar="N")] = None,
    full: Full = False,
    as_json: Json = False,
) -> None:
    """Show one trial, step by step: of those that fit, the first that did not pass."""
    from mulligan.cli.evals.printing import print_whole_trial

    shown = result(workspace().evals.show(folder, task=task, agent=agent, trial=trial))
    print_whole_trial(shown, full=full)
    if shown.among > 1:
        say(f"\nOne of {shown.among}. Choose another with --task, --agent and --trial.", "dim")


@app.command()
def regrade(
    command: typer.Context,
    folder: RunPath,
    benchmark: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the criteria from here. Default: the run's own."),
    ] = None,
    judge: Judge = None,
    reader: ReaderModel = None,
    budget: Budget = None,
    out: Out = None,
    as_json: Json = False,
) -> int:
    """Grade a run's saved trials again, into a new folder, without running the agent."""
    from mulligan.cli.evals.printing import print_run, print_trial

    with following(print_trial) as progress:
        ended = workspace().evals.regrade(**given(command), progress=progress)
    result(ended)
    print_run(ended, to_go_on="a higher --budget. Verdicts so far are cached.")
    return ended.exit_code


@app.command()
def training(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Runs' folders.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    min_reward: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            metavar="X",
            help="Leave out trials that scored less. Default: 1, or 0 with --rewards.",
        ),
    ] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's trials.")] = None,
    rewards: Annotated[
        bool,
        typer.Option("--rewards", help="Add each trial's reward and ids, for your own trainer."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the train split's trials as chat JSON Lines for fine-tuning."""
    written = workspace().evals.training(
        *folders, out=out, min_reward=min_reward, agent=agent, rewards=rewards
    )
    result(written)
    say(f"Wrote {counted(written.trials, 'trial')} to {out}. {written.omissions}".strip())
    counts = {
        "unrecorded lookup": written.unrecorded,
        "accepted write": written.accepted,
        "derived call": written.derived,
    }
    if replayed := [counted(count, noun) for noun, count in counts.items() if count]:
        say(
            f"The results of {listed(replayed)} are the replay's, not a real tool's."
            + " Each line counts its own." * rewards
        )


@app.command()
def summary(
    path: Annotated[
        Path | None,
        typer.Argument(help="A run's folder, or logs. Without it, the imported conversations."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Pass rate, mean reward and pass^k of a run, or of conversations that have outcomes."""
    from mulligan.cli.evals.printing import print_summary

    figures = result(workspace().evals.summary(path))
    print_summary(figures)


@app.command()
def compare(
    command: typer.Context,
    base: Annotated[Path, typer.Argument(help="A run's folder, or a file from `evals accept`.")],
    new_dir: Annotated[Path, typer.Argument(help="The new run's folder.")],
    agent: OnlyAgent = None,
    baseline_agent: BaselineAgent = None,
    max_excess_turns: MaxExcessTurns = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    as_json: Json = False,
) -> int:
    """Compare a run with a baseline: over all tasks, and for each one."""
    from mulligan.cli.evals.printing import print_comparison

    comparison = workspace().evals.compare(base, new_dir, **given(command, "base", "new_dir"))
    result(comparison)
    print_comparison(comparison)
    return comparison.exit_code


@app.command()
def accept(
    folder: RunPath,
    file: Annotated[Path, typer.Argument(help="The baseline to write, and then commit.")],
    agent: OnlyAgent = None,
    allow_incomplete: Annotated[
        bool, typer.Option("--allow-incomplete", help="Though trials errored or did not run.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a run's counts and hashes to a small baseline file."""
    written = workspace().evals.accept(folder, file, agent=agent, allow_incomplete=allow_incomplete)
    result(written)
    say(f"Wrote the results of {counted(written.tasks, 'task')} to {file}. Commit it.")
    if written.known_failing:
        say(f"Known to fail, so blocking only if they get worse: {some(written.known_failing)}.")
    warn(*written.notes)


@app.command()
def report(
    command: typer.Context,
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[[BASE] RUN]",
            help="A run's folder, after its baseline if any. Default: the latest run.",
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="BASE", help="A run's folder, or a file from `evals accept`."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "report.html"
    ),
    agent: OnlyAgent = None,
    baseline_agent: BaselineAgent = None,
    max_excess_turns: MaxExcessTurns = None,
    as_json: Json = False,
) -> None:
    """Write a run, or its comparison with a baseline, as one HTML file."""
    from mulligan.report.wording import headline

    paths = folders or []
    bases = [*paths[:-1], *([baseline] if baseline else [])]
    if len(bases) > 1:
        raise MulliganError("there is more than one baseline.", code="one_baseline")
    folder, base = paths[-1] if paths else None, bases[0] if bases else None
    written = workspace().evals.report(
        folder, baseline=base, **given(command, "folders", "baseline")
    )
    result(written)
    warn(*written.warnings)
    if written.comparison:
        say(headline(written.comparison))
    say(f"Wrote {out}, with the whole text of {counted(written.trials_shown, 'trial')}.")
