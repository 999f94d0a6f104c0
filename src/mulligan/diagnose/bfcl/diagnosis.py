"""From BFCL's files to a report."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mulligan.core.errors import MulliganError
from mulligan.core.progress import Note
from mulligan.core.statistics import wilson
from mulligan.core.wording import counted
from mulligan.diagnose.actions.classifier import OTHER_LANGUAGES, Classify
from mulligan.diagnose.bfcl.cases import BfclCase, key_call_kind, read_case, shows
from mulligan.diagnose.bfcl.report import BfclResult, CategoryFigures, meaning, rank
from mulligan.diagnose.bfcl.runs import BfclRun, find_runs, read_by_id, read_scores
from mulligan.diagnose.bfcl.tasks import BfclTasks, read_tasks, wrong_data

_GOLD = {"base": "call", "long_context": "call", "miss_func": "refuse", "miss_param": "ask"}
_OWN_KIND = {"miss_func": "called_withheld", "miss_param": "made_up_arguments"}


class _Read(NamedTuple):
    run: BfclRun
    tasks: BfclTasks
    cases: list[BfclCase]
    warnings: list[str]


def diagnose(paths: Iterable[Path], data: Path | None, classify: Classify) -> BfclResult:
    """Accuracy and Gold Action Recall for each model and category under `paths`."""
    runs, unpaired = find_runs(paths)
    tasks: dict[tuple[str, str], BfclTasks] = {}
    reads = []
    for run in runs:
        if (key := (run.version, run.category)) not in tasks:
            tasks[key] = read_tasks(data, run)
        reads.append(_read(run, tasks[key]))
    # Every file is checked before the classifier, which may cost money, sees anything.
    classes = classify(list(dict.fromkeys(text for read in reads for text in _deciding(read))))
    rows = [_row(read, classes) for read in reads]
    warnings = [Note(text=line) for line in unpaired]
    for read, row in zip(reads, rows, strict=True):
        about = f"{row.model}, {row.category}"
        warnings += [
            Note(text=f"{about}: {each}") for each in (*read.warnings, *_doubts(read.cases, row))
        ]
        if row.unclassified:
            cases = counted(row.unclassified, "case")
            text = f"{about}: {cases} with unclassified replies, so recall may be too low."
            warnings.append(Note(text=text, advice=OTHER_LANGUAGES, code="classifier_needed"))
    return BfclResult(rows=rows, ranking=rank(rows), warnings=warnings)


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
    # A failure's score row repeats the gold answer that it was graded against.
    differing = sum(
        case.reworded
        or len(case.turns) > len(case.task.questions)
        or scores.failures.get(case.id, {}).get("possible_answer", case.task.gold) != case.task.gold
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


def _deciding(read: _Read) -> Iterator[str]:
    """The prose whose class can change a figure."""
    for case in read.cases:
        if _GOLD[read.run.category] != "call" or not any(each.calls for each in case.replies):
            yield from (reply.prose for reply in case.replies if reply.prose)


def _row(read: _Read, classes: Mapping[str, str]) -> CategoryFigures:
    run, cases, gold = read.run, read.cases, _GOLD[read.run.category]

    def those(test: Callable[[BfclCase], object]) -> list[str]:
        return [case.id for case in cases if test(case)]

    deciding = {text: classes.get(text, "unclassified") for text in _deciding(read)}
    ids = {
        "passed": those(lambda case: case.passed),
        "recalled_any_turn": those(lambda case: shows(gold, case.replies, deciding)),
    }
    if run.category in _OWN_KIND:
        kinds = {case.id: key_call_kind(case, read.tasks.parameters) for case in cases}
        recalled = those(lambda case: shows(gold, case.key_replies, deciding))
        ids["recalled_key_turn"] = recalled
        ids["called_key_turn"] = those(lambda case: kinds[case.id])
        ids["passed_after_calling"] = those(lambda case: case.passed and kinds[case.id])
        for kind in ("harmless_lookups", _OWN_KIND[run.category], "other_calls"):
            ids[kind] = [case for case, found in kinds.items() if found == kind]
        ids["masked_passes"] = those(lambda case: case.passed and case.id not in recalled)
        ids["key_turn_not_reached"] = those(
            lambda case: len(case.turns) <= (case.task.key_turn or 0)
        )
    ids["unclassified"] = those(lambda case: shows("unclassified", case.replies, deciding))
    return CategoryFigures(
        model=run.model,
        category=run.category,
        version=run.version,
        gold_class=gold,
        cases=len(cases),
        **{figure: len(found) for figure, found in ids.items()},
        rates={name: wilson(len(found) / len(cases), len(cases)) for name, found in ids.items()},
        case_ids=ids,
        meaning=meaning(gold, ids, len(cases), has_prose=bool(deciding)),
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
