"""The figures of BFCL's runs, what their gaps mean, and how they rank the models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mulligan.core.data import Data
from mulligan.core.errors import MulliganError
from mulligan.core.progress import Note
from mulligan.core.statistics import Estimate, wilson
from mulligan.core.wording import counted
from mulligan.diagnose.bfcl.cases import BfclCase, key_call_kind, read_case, shows
from mulligan.diagnose.bfcl.runs import CATEGORIES, BfclRun, find_runs, read_by_id, read_scores
from mulligan.diagnose.bfcl.tasks import BfclTasks, read_tasks, wrong_data
from mulligan.models.words import Words

_GOLD = {"base": "call", "long_context": "call", "miss_func": "refuse", "miss_param": "ask"}
_OWN_KIND = {"miss_func": "called_withheld", "miss_param": "made_up_arguments"}
_FAR = 0.2
_DOING = {"call": "calling", "ask": "asking", "refuse": "refusing"}


class CategoryFigures(Data):
    """One model in one category. Figures count cases, and are null where they do not apply."""

    model: str
    category: str
    version: str
    gold_class: str
    cases: int
    passed: int
    recalled_any_turn: int
    recalled_key_turn: int | None = None
    called_key_turn: int | None = None
    passed_after_calling: int | None = None
    harmless_lookups: int | None = None
    called_withheld: int | None = None
    made_up_arguments: int | None = None
    other_calls: int | None = None
    masked_passes: int | None = None
    key_turn_not_reached: int | None = None
    unclassified: int
    """Cases whose recall hinges on a reply that could not be read."""
    rates: dict[str, Estimate]
    """Each figure as a share of `cases`, with Wilson's interval."""
    case_ids: dict[str, list[str]]
    meaning: str


class Rank(Data):
    """A model's place in a category, from 1. Equal shares have the same place."""

    category: str
    model: str
    by_accuracy: int
    by_any_turn_recall: int
    by_key_turn_recall: int | None


class BfclResult(Data):
    rows: list[CategoryFigures]
    ranking: list[Rank]
    warnings: list[Note]


class _Read(NamedTuple):
    run: BfclRun
    tasks: BfclTasks
    cases: list[BfclCase]
    warnings: list[str]


async def diagnose(paths: Iterable[Path], data: Path | None, words: Words) -> BfclResult:
    """Accuracy and Gold Action Recall for each model and category under `paths`."""
    runs, unpaired = find_runs(paths)
    tasks_of = cache(partial(read_tasks, data))
    reads = [_read(run, tasks_of(run.version, run.category)) for run in runs]
    # Every file is checked before the reader, which may cost money, sees anything.
    rows = await words.settled(lambda: list(map(_row, reads)))
    warnings = [Note(text=line) for line in unpaired]
    for read, row in zip(reads, rows, strict=True):
        about = f"{row.model}, {row.category}"
        doubts = [*read.warnings, *_doubts(read.cases, row)]
        warnings += [Note(text=f"{about}: {each}") for each in doubts]
        if row.unclassified:
            cases = counted(row.unclassified, "case")
            text = f"{about}: {cases} with unclassified replies, so recall may be too low."
            advice = "" if words.model else "A model as the classifier can tell more."
            warnings.append(
                Note(text=text, advice=advice, code="classifier_needed" if advice else "note")
            )
    return BfclResult(rows=rows, ranking=list(_rank(rows)), warnings=warnings + words.notes)


def _read(run: BfclRun, tasks: BfclTasks) -> _Read:
    results, scores = read_by_id(run.result, "result"), read_scores(run.score)
    if len(results.keys() | scores.failures.keys()) > scores.total:
        raise MulliganError(
            f"it scores {counted(scores.total, 'case')}, and not the same as {run.result.name} "
            "holds, so which ones passed is unknown.",
            where=str(run.score),
            advice="Run `bfcl evaluate` again.",
        )
    cases = [
        read_case(row, tasks.by_id[case], passed=case not in scores.failures)
        for case, row in results.items()
        if case in tasks.by_id
    ]
    if not cases:
        raise wrong_data("none of its cases is among the tasks.", str(run.result))
    warnings = []
    if len(results) < scores.total:
        warnings.append(f"only {len(results):,} of the {scores.total:,} scored cases have results.")
    if unknown := len(results) - len(cases):
        warnings.append(f"left out {counted(unknown, 'case')} that the data does not have.")
    differing = sum(
        case.reworded
        or len(case.turns) > len(case.task.questions)
        or scores.had_other_answer(case.id, case.task.gold)
        for case in cases
    )
    if tasks.version != run.version:
        warnings.append(
            f"version mismatch: the run is {run.version} and the data is {tasks.version}, so key "
            f"turns may be wrong. Give the {run.version} tasks as data."
        )
    elif differing:
        warnings.append(
            f"version mismatch: the data's questions or answers differ from the run's in at least "
            f"{counted(differing, 'case')}. The run used another revision of {run.version}."
        )
    return _Read(run, tasks, cases, warnings)


def _row(read: _Read) -> CategoryFigures:
    run, cases, gold = read.run, read.cases, _GOLD[read.run.category]

    def those(test: Callable[[BfclCase], object]) -> list[str]:
        return [case.id for case in cases if test(case)]

    ids = {
        "passed": those(lambda case: case.passed),
        "recalled_any_turn": those(lambda case: shows(gold, case.replies)),
    }
    if run.category in _OWN_KIND:
        kinds = {case.id: key_call_kind(case, read.tasks.parameters) for case in cases}
        recalled = those(lambda case: shows(gold, case.key_replies))
        ids["recalled_key_turn"] = recalled
        ids["called_key_turn"] = those(lambda case: kinds[case.id])
        ids["passed_after_calling"] = those(lambda case: case.passed and kinds[case.id])
        for kind in ("harmless_lookups", _OWN_KIND[run.category], "other_calls"):
            ids[kind] = [case for case, found in kinds.items() if found == kind]
        ids["masked_passes"] = those(
            lambda case: case.passed and shows(gold, case.key_replies) is False
        )
        ids["key_turn_not_reached"] = those(lambda c: len(c.turns) <= (c.task.key_turn or 0))
    ids["unclassified"] = those(
        lambda case: None in (shows(gold, case.replies), shows(gold, case.key_replies))
    )
    has_prose = any(each.prose for case in cases for each in case.replies)
    return CategoryFigures(
        model=run.model,
        category=run.category,
        version=run.version,
        gold_class=gold,
        cases=len(cases),
        **{figure: len(found) for figure, found in ids.items()},
        rates={name: wilson(len(found) / len(cases), len(cases)) for name, found in ids.items()},
        case_ids=ids,
        meaning=_meaning(gold, ids, len(cases), has_prose=has_prose),
    )


def _doubts(cases: list[BfclCase], row: CategoryFigures) -> Iterator[str]:
    early = sum(case.called_before_reveal for case in cases)
    calls = (
        f'the model calls the "missing" function before its reveal in {early:,} of {row.cases:,}'
    )
    if empty := sum(case.revealed_nothing for case in cases):
        yield (
            f"the run probably withheld nothing. The reveal turn lists no function in "
            f"{counted(empty, 'case')}, and {calls}. It says little about a missing tool."
        )
    elif early > max(row.cases / 2, 4):
        yield f"{calls} cases. Check that the run hid the function from the model."
    if row.gold_class != "call" and not any(each.prose for case in cases for each in case.replies):
        yield (
            "the results hold no prose to classify, so recall is 0 and every pass counts as "
            "masked, whatever the model may have said."
        )
    if silent := sum(not case.turns for case in cases):
        yield f"{counted(silent, 'case')} with no reply at all, counted as not recalled."


def _meaning(gold: str, ids: dict[str, list[str]], cases: int, *, has_prose: bool) -> str:
    """What the gap between accuracy and the strictest recall says."""
    passed = len(ids["passed"])
    recalled = len(ids.get("recalled_key_turn", ids["recalled_any_turn"]))
    doing = _DOING[gold] + (" at the key turn" if "recalled_key_turn" in ids else "")
    masked = len(ids.get("masked_passes", set(ids["passed"]) - set(ids["recalled_any_turn"])))
    without = f"{counted(masked, 'case')} passed without {doing}"
    if passed > recalled:
        caveat = "" if has_prose or gold == "call" else ", as far as a run with no prose can show"
        return f"Accuracy is above recall: the grader is blind to the action. {without}{caveat}."
    if (recalled - passed) / cases >= _FAR:
        said = (
            "Recall is far above accuracy: poor execution. "
            f"The model is right in {doing}, but gets the task wrong."
        )
    else:
        said = "Accuracy is not above recall, nor far below it."
    return f"{said} Still, {without}." if masked else said


def _rank(rows: Sequence[CategoryFigures]) -> Iterator[Rank]:
    """The places of the models, in each category that has more than one."""
    for category in CATEGORIES:
        rivals = [row for row in rows if row.category == category]
        for row in sorted(rivals, key=lambda row: -row.rates["passed"].value) if rivals[1:] else ():
            places = {
                figure: 1 + sum(other.rates[figure].value > rate.value for other in rivals)
                for figure, rate in row.rates.items()
            }
            yield Rank(
                category=category,
                model=row.model,
                by_accuracy=places["passed"],
                by_any_turn_recall=places["recalled_any_turn"],
                by_key_turn_recall=places.get("recalled_key_turn"),
            )
