"""Finding and reading BFCL's result and score files."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from mulligan.core.errors import MulliganError
from mulligan.core.jsontext import loads
from mulligan.files import read_text

CATEGORIES = ("base", "long_context", "miss_func", "miss_param")

_NAME = re.compile(rf"BFCL_(v\d+)_multi_turn_({'|'.join(CATEGORIES)})_(result|score)\.jsonl?")
_OTHER = {"result": "score", "score": "result"}


class BfclRun(NamedTuple):
    """One model's files for one category."""

    model: str
    category: str
    version: str
    result: Path
    score: Path


class BfclScores(NamedTuple):
    total: int
    failures: dict[str, dict[str, Any]]

    def had_other_answer(self, case: str, gold: list[list[str]]) -> bool:
        """A failure's row repeats the gold answer that it was graded against."""
        return bool(self.failures.get(case, {}).get("possible_answer", gold) != gold)


def is_bfcl(path: Path) -> bool:
    """Whether `path` is a multi-turn result or score file, or a folder that holds one."""
    return bool(_files(path))


def find_runs(paths: Iterable[Path]) -> tuple[list[BfclRun], list[str]]:
    """Each result file with its score file, and a warning for each file that has no partner."""
    given: dict[Path, None] = {}
    for path in paths:
        if not (found := _files(path)):
            raise MulliganError(
                "there is no BFCL multi-turn result or score file here.",
                where=str(path),
                advice="Keep BFCL's own file names, such as BFCL_v4_multi_turn_base_result.json.",
            )
        # The file itself may be a link into a cache, which has neither its name nor its model's.
        given.update(dict.fromkeys(file.parent.resolve() / file.name for file in found))
    runs: dict[Path, BfclRun] = {}
    alone = []
    for file in given:
        version, category, kind = _parts(file)
        name = file.name.replace(f"_{kind}.", f"_{_OTHER[kind]}.")
        if partner := _partner(file, name, given):
            result, score = (file, partner) if kind == "result" else (partner, file)
            runs.setdefault(result, BfclRun(_model(result), category, version, result, score))
        else:
            alone.append(f"{file} needs its {_OTHER[kind]} file, {name}")
    if not runs:
        raise MulliganError(
            f"{alone[0]}." if alone else "no BFCL file was given.",
            advice="`bfcl generate` writes results and `bfcl evaluate` writes scores. "
            "Put the two side by side, or name both folders.",
        )
    named = sorted(_told_apart(list(runs.values())))
    return named, [f"{line}, and is left out." for line in alone]


def read_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a JSON Lines file, each with its place."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}:{number}"
        try:
            row = loads(line)
        except ValueError as error:
            raise damaged(f"this is not valid JSON: {error}", where) from None
        if not isinstance(row, dict):
            raise damaged("this is not a JSON object", where)
        yield where, row


def read_by_id(path: Path, field: str) -> dict[str, dict[str, Any]]:
    """The rows of a file, each of which must have an id of its own and `field`."""
    rows: dict[str, dict[str, Any]] = {}
    for where, row in read_rows(path):
        if not isinstance(row.get("id"), str) or field not in row:
            raise damaged(f'this row needs "id" and "{field}"', where)
        if rows.setdefault(row["id"], row) is not row:
            raise damaged(f"{row['id']} is here twice", where)
    if not rows:
        raise damaged("this file is empty", str(path))
    return rows


def read_scores(path: Path) -> BfclScores:
    rows = read_rows(path)
    where, summary = next(rows, (str(path), {}))
    total, correct = summary.get("total_count"), summary.get("correct_count")
    if not isinstance(total, int) or not isinstance(correct, int):
        raise damaged('a score file starts with "correct_count" and "total_count"', where)
    failures = {}
    for where, row in rows:
        if not isinstance(row.get("id"), str):
            raise damaged('this row needs "id"', where)
        if row.get("valid") is not True:
            failures[row["id"]] = row
    # A case that is not listed has passed, so a file cut short would invent passes.
    if len(failures) != total - correct:
        problem = f"the summary counts {total - correct} failed, but {len(failures)} are listed"
        raise damaged(problem, str(path))
    return BfclScores(total, failures)


def damaged(problem: str, where: str) -> MulliganError:
    return MulliganError(f"{problem}.", where=where, advice="Use the file as BFCL wrote it.")


def _files(path: Path) -> list[Path]:
    found = path.rglob("BFCL_*") if path.is_dir() else [path]
    return sorted(file for file in found if _parts(file) and file.is_file())


def _parts(file: Path) -> tuple[str, ...]:
    match = _NAME.fullmatch(file.name)
    return match.groups() if match else ()


def _model(file: Path) -> str:
    # Version 4 puts a folder for the group of categories under the model's.
    return file.parent.parent.name if file.parent.name == "multi_turn" else file.parent.name


def _partner(file: Path, name: str, given: Iterable[Path]) -> Path | None:
    kind, folders = _parts(file)[2], file.parent.parts
    places = [file.with_name(name)] + [
        Path(*folders[:depth], _OTHER[kind], *folders[depth + 1 :], name)
        for depth in reversed(range(len(folders)))
        if folders[depth] == kind
    ]
    if near := next((place for place in places if place.is_file()), None):
        return near
    # Elsewhere only if there is no doubt: it must not have a partner of its own.
    named = [
        other
        for other in given
        if other.name == name
        and _model(other) == _model(file)
        and not _partner(other, file.name, ())
    ]
    return named[0] if len(named) == 1 else None


def _told_apart(runs: list[BfclRun]) -> Iterator[BfclRun]:
    """Runs of one name from several folders or versions get longer names."""
    for run in runs:
        alike = [other for other in runs if other.model == run.model]
        model = run.model
        if len({(other.category, other.version) for other in alike}) < len(alike):
            levels = zip(*(other.result.parent.parts for other in alike), strict=False)
            shared = list(takewhile(lambda names: len(set(names)) == 1, levels))
            model = "/".join(run.result.parent.parts[len(shared) :]) or model
        if len({other.version for other in alike}) > 1:
            model += f" ({run.version})"
        yield run._replace(model=model)
