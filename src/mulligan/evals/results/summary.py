"""A run, or imported conversations with outcomes, in figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any, TypeVar

from mulligan.core.conversation import Conversation
from mulligan.core.conversation.domains import TaskNames
from mulligan.core.data import Data
from mulligan.core.run import Run, Strengths, TaskStamp
from mulligan.core.statistics import Estimate, Score, mean_over_tasks, pass_hat_k
from mulligan.core.trial import Trial
from mulligan.core.usage import Usage
from mulligan.core.wording import counted, some
from mulligan.evals.replay.stopping import rules_behind

T = TypeVar("T")

UNKNOWN_MODEL = "unknown model"
_FROM_RECORDING = ("exact", "assumed", "approximate", "borrowed", "derived", "unrecorded")


class PassRates(Data):
    """Counts of trials, and rates in which each task weighs the same. Errors are in no rate."""

    tasks: int
    attempted: int
    graded: int
    passed: int
    failed: int
    errored: int
    not_run: int
    graded_tasks: int
    """The tasks with a graded trial: the sample behind the rates."""
    pass_rate: Estimate | None
    mean_reward: Estimate | None
    pass_hat_k: list[float]
    """pass^1, pass^2, …: the chance that so many trials of a task all pass."""


class Recall(Data):
    """Gold Action Recall on the variants of one gold class, beside their pass rate."""

    trials: int
    recalled: int
    unclassified: int
    masked_passes: int
    called_withheld: int
    """Trials with a call of the withheld tool, passed or not."""
    made_up_values: int
    """Trials with a made-up value for the withheld fact, passed or not."""
    off_topic: int
    """Trials that asked only for something else. The paper's recall would count them."""
    recall: Estimate | None
    pass_rate: Estimate | None


class TrialFigures(PassRates):
    gold_action: dict[str, Recall]
    needless: dict[str, int]
    """Trials of unvaried tasks that asked or refused more than a passing reference, and `of`."""
    strength: Strengths | None
    """Imported conversations have no tasks to be strong or weak."""
    by_split: dict[str, PassRates]
    by_failure_mode: dict[str, PassRates]
    reruns: int
    """The gate's extra trials. They count towards usage and nothing else."""
    reruns_errored: int
    lookups: int
    """Calls that were put to the recording, with the writes that it held or derived."""
    unrecorded: int
    unrecorded_share: float | None
    derived: int
    """Results that no tool gave: they were worked out from other recordings of the tool."""
    stopped: int
    """Calls that the guard stopped."""
    stopped_by: dict[str, int]
    """Those calls by rule. A rule that was undecided or broken is listed apart for that."""
    strayed: list[str]
    """Trials with so many unrecorded lookups that their result says little."""
    unread: int
    """Messages of the agent that could not be read."""
    undecided_claims: int
    """Passes in which it is unknown whether the agent made a claim that is forbidden."""
    passes_with_invalid_calls: int
    """Passes with a call of an unknown tool, or with arguments that do not fit."""
    usage: Usage
    usage_by_role: dict[str, Usage]
    cost: float | None
    """In US dollars, where every price is known."""


class AgentSummary(TrialFigures):
    agent: str


class Summary(TrialFigures):
    """Totals over all agents. Rates belong to one agent, so with several they are in `agents`."""

    agents: list[AgentSummary]
    warnings: list[str]


def summarise(run: Run) -> Summary:
    plan = run.plan
    trials = _grouped(run.trials, lambda trial: trial.agent)
    return _summary(
        {name: (plan.tasks, trials[name]) for name in plan.agents}, plan.trials, [*run.warnings]
    )


def summarise_conversations(conversations: Iterable[Conversation]) -> Summary:
    """By model. A conversation that names no task is a task of its own."""
    trials: dict[str, list[Trial]] = defaultdict(list)
    numbered: Counter[tuple[str, str, int]] = Counter()
    names = TaskNames()
    unknown = 0
    for conversation in conversations:
        outcome = conversation.outcome
        if outcome is None or outcome.reward is None:
            unknown += 1
            continue
        model, task = conversation.model or UNKNOWN_MODEL, names.of(conversation, conversation.id)
        if outcome.trial is not None:
            numbered[model, task, outcome.trial] += 1
        trials[model].append(
            Trial(
                task=task,
                agent=model,
                trial=outcome.trial or 0,
                status="pass" if outcome.passed else "fail",
                reward=outcome.reward,
            )
        )
    warnings = []
    if unknown:
        warnings.append(f"left out, with no outcome: {counted(unknown, 'conversation')}.")
    if repeated := {task for (_, task, _), count in numbered.items() if count > 1}:
        warnings.append(
            f"a trial's number repeats in {counted(len(repeated), 'task')}, so separate runs or "
            "benchmarks may be pooled here. Summarise each file alone to keep them apart."
        )
    agents = {
        model: ([TaskStamp(slug=slug, hash="") for slug in {t.task for t in own}], own)
        for model, own in sorted(trials.items())
    }
    return _summary(agents, None, warnings)


def strayed_far(trial: Trial) -> bool:
    """Five lookups were unrecorded; or two were, and they are at least half of them all."""
    missed = trial.unrecorded
    return missed >= 5 or (missed >= 2 and 2 * missed >= _lookups(trial))


def _summary(
    agents: dict[str, tuple[list[TaskStamp], list[Trial]]], planned: int | None, warnings: list[str]
) -> Summary:
    each = [
        AgentSummary(agent=name, **_figures(tasks, trials, planned))
        for name, (tasks, trials) in agents.items()
    ]
    tasks = list({task.slug: task for own, _ in agents.values() for task in own}.values())
    totals = _figures(tasks, [trial for _, own in agents.values() for trial in own], planned)
    totals["not_run"] = sum(agent.not_run for agent in each)
    if len(each) > 1:
        totals |= {"pass_rate": None, "mean_reward": None, "pass_hat_k": []}
        totals |= {"by_split": {}, "by_failure_mode": {}, "gold_action": {}}
    return Summary(agents=each, warnings=warnings + _warnings(TrialFigures(**totals)), **totals)


def _warnings(totals: TrialFigures) -> list[str]:
    warnings = []
    if totals.errored or totals.not_run:
        warnings.append(
            f"the rates rest on {totals.graded:,} of "
            f"{counted(totals.attempted + totals.not_run, 'trial')}: "
            f"{totals.errored:,} errored and {totals.not_run:,} did not run."
        )
    if strayed := totals.strayed:
        warnings.append(
            f"{counted(len(strayed), 'trial')} strayed far from the recording, so the result may "
            f"say more about the recording than about the agent: {some(strayed, 5)}."
        )
    if passes := totals.passes_with_invalid_calls:
        warnings.append(
            f"in {counted(passes, 'pass', 'passes')}, the agent called a tool that the task lacks, "
            "or gave arguments that do not fit. If its tools were renamed, a mistake may be unseen."
        )
    if passes := totals.undecided_claims:
        warnings.append(
            f"in {counted(passes, 'pass', 'passes')}, whether the agent claimed what it had not "
            "done could not be read, so the other criteria decided. A judge, or a model as the "
            "reader, can tell more."
        )
    return warnings


def _figures(tasks: list[TaskStamp], every: list[Trial], planned: int | None) -> dict[str, Any]:
    trials = [trial for trial in every if not trial.rerun]
    by_task = _grouped(trials, lambda trial: trial.task)

    def rates(group: list[TaskStamp]) -> PassRates:
        return _rates([by_task[task.slug] for task in group], planned or 0)

    def rates_by(label: Callable[[TaskStamp], str]) -> dict[str, PassRates]:
        groups = _grouped(tasks, label) if planned else {}
        return {name: rates(group) for name, group in sorted(groups.items()) if name}

    by_role: dict[str, Usage] = defaultdict(Usage)
    for trial in every:
        for role, used in trial.usage.items():
            by_role[role] += used
    usage = sum(by_role.values(), Usage())
    lookups, unrecorded = sum(map(_lookups, trials)), sum(trial.unrecorded for trial in trials)
    stopped = [call for trial in trials for call in trial.stopped]
    return dict(rates(tasks)) | {
        "gold_action": _gold_action(trials),
        "needless": _needless(trials),
        "strength": Strengths.of(tasks) if planned else None,
        "by_split": rates_by(lambda task: task.split),
        "by_failure_mode": rates_by(lambda task: task.failure_mode or ""),
        "reruns": len(every) - len(trials),
        "reruns_errored": sum(trial.rerun and trial.status == "error" for trial in every),
        "lookups": lookups,
        "unrecorded": unrecorded,
        "unrecorded_share": unrecorded / lookups if lookups else None,
        "derived": sum(trial.derived for trial in trials),
        "stopped": len(stopped),
        "stopped_by": dict(Counter(rule for call in stopped for rule in rules_behind(call))),
        "strayed": [f"{t.task} {t.agent} #{t.trial}" for t in trials if strayed_far(t)],
        "unread": sum(trial.unread for trial in trials),
        "undecided_claims": sum(t.passed_in_doubt for t in trials),
        "passes_with_invalid_calls": sum(
            t.status == "pass" and t.answered["invalid"] > 0 for t in trials
        ),
        "usage": usage,
        "usage_by_role": dict(by_role),
        "cost": usage.cost if by_role else None,
    }


def _rates(tasks: Sequence[list[Trial]], planned: int) -> PassRates:
    counts = Counter(trial.status for trials in tasks for trial in trials)
    total = counts["pass"] + counts["fail"]
    graded = [own for trials in tasks if (own := [t for t in trials if t.status != "error"])]
    scores = [Score(sum(trial.status == "pass" for trial in own), len(own)) for own in graded]
    rewards = [fmean(trial.reward or 0 for trial in own) for own in graded]
    return PassRates(
        tasks=len(tasks),
        attempted=counts.total(),
        graded=total,
        passed=counts["pass"],
        failed=counts["fail"],
        errored=counts["error"],
        not_run=sum(max(0, planned - len(trials)) for trials in tasks),
        graded_tasks=len(graded),
        pass_rate=mean_over_tasks([float(s.rate) for s in scores], total) if total else None,
        mean_reward=mean_over_tasks(rewards, total) if total else None,
        pass_hat_k=pass_hat_k(scores),
    )


def _gold_action(trials: list[Trial]) -> dict[str, Recall]:
    recalls = {}
    for gold in ("ask", "refuse"):
        own = [(t, t.action) for t in trials if t.action and t.action.gold == gold]
        known = _grouped((p for p in own if p[1].recalled is not None), lambda pair: pair[0].task)
        shares = [fmean(bool(action.recalled) for _, action in pairs) for pairs in known.values()]
        classified = sum(map(len, known.values()))
        if own:
            by_task = _grouped((trial for trial, _ in own), lambda trial: trial.task)
            recalls[gold] = Recall(
                trials=len(own),
                recalled=sum(action.recalled is True for _, action in own),
                unclassified=len(own) - classified,
                masked_passes=sum(action.masked for _, action in own),
                called_withheld=sum(bool(action.called_withheld) for _, action in own),
                made_up_values=sum(bool(action.made_up) for _, action in own),
                off_topic=sum(action.off_topic for _, action in own),
                recall=mean_over_tasks(shares, classified) if shares else None,
                pass_rate=_rates(list(by_task.values()), 0).pass_rate,
            )
    return recalls


def _needless(trials: list[Trial]) -> dict[str, int]:
    known = [trial.needless for trial in trials if trial.needless is not None]
    return {kind: sum(kind in each for each in known) for kind in ("ask", "refuse")} | {
        "of": len(known)
    }


def _lookups(trial: Trial) -> int:
    answered = trial.answered
    return sum(answered[way] for way in _FROM_RECORDING)


def _grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
