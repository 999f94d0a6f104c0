"""Reading saved scores: spreadsheets, printed tables, and tau2's judge verdicts."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from mulligan.annotate.labels import Joining, joined_label
from mulligan.annotate.saved.cells import dollars_in, folded, is_blank, number_in, text_in, unmarked
from mulligan.annotate.saved.columns import Columns, priced, spelt
from mulligan.annotate.saved.printed import (
    LINES_SEARCHED,
    LONGEST_HEADER,
    is_figure,
    printed_records,
)
from mulligan.core.conversation import PASSING_REWARD
from mulligan.core.data import refusal
from mulligan.core.errors import MulliganError, suggest
from mulligan.core.findings import name_key
from mulligan.core.wording import counted, listed, shorten
from mulligan.records import LogFile, files_in
from mulligan.records.record import Notice, Record, Rejected, Unreadable
from mulligan.records.tables import Layout, table_records
from mulligan.records.text import TableText

JUDGED_MODE = "Task failed"
ADVICE = (
    "A score file has the columns conversation, mode and reference (1 or 0), "
    "then one for each annotator, with scores from 0 to 1."
)

_REWARD = "the benchmark's reward"
_NO_ANNOTATOR = re.compile(r"id|#|row|index|notes?|comments?|(column|unnamed:) \d+")
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_PERCENT = re.compile(r"\s*[(\[]?%[)\]]?$")


@dataclass
class SavedRow:
    """One failure mode in one conversation."""

    conversation: str
    mode: str
    label: bool | None
    """From a reference column that names no reviewer."""
    scores: dict[str, float]
    reasons: list[str] = field(default_factory=list)
    votes: dict[str, bool] = field(default_factory=dict)
    """From those that do, by reviewer."""
    place: str = ""
    labelled_in: str = ""
    """The name of the file that gave `label`."""

    def label_by(self, rule: Joining) -> bool | None:
        joined = joined_label(self.votes, rule)
        return self.label if joined is None else joined


@dataclass(frozen=True)
class SavedScores:
    annotators: list[str]
    rows: list[SavedRow]
    cost: dict[str, float | None]
    """US dollars a conversation, by annotator; `None` or missing where it is unknown."""
    warnings: list[str]


def read_saved(
    paths: Sequence[str], conversation: str | None = None, prices: Mapping[str, float] | None = None
) -> SavedScores:
    """All the files, joined. Nothing is taken from a part of a bad file.

    `conversation` is that of a table which names none, by default its file's name.
    `prices` overrule the files'.
    """
    reading = _Reading(conversation)
    for file in files_in(paths):
        records = []
        for item in _records_of(file):
            if isinstance(item, Rejected):
                raise MulliganError(item.reason, where=f"{item.file}, {item.where}", advice=ADVICE)
            if isinstance(item, Notice):
                reading.warnings.append(item.text)
            else:
                records.append(item)
        reading.add_file(records)
        if reading.problems:
            raise refusal(reading.problems, where=file.name, advice=ADVICE)
    if not reading.rows or not reading.annotators:
        missing = "annotator's column" if reading.rows else "row of scores"
        raise MulliganError(f"there is no {missing}.", where=", ".join(paths), advice=ADVICE)
    return reading.finish(prices or {})


def _records_of(file: LogFile) -> Iterator[Record | Rejected | Notice]:
    data = b""
    if file.path and file.path.suffix.lower() in (".csv", ".tsv", ".txt", ".md"):
        with suppress(OSError):  # The general reader says what is wrong.
            data = file.path.read_bytes()
    text = "".join(TableText(iter([data])))
    try:
        if layout := _layout(text):
            yield from table_records(iter([data]), file.name, layout)
        else:
            yield from printed_records(text, file.name) or file.records()
    except Unreadable as error:
        yield Rejected(file.name, "the whole file", str(error))


def _layout(text: str) -> Layout | None:
    for above, line in enumerate(text.split("\n", LINES_SEARCHED)[:LINES_SEARCHED]):
        for delimiter in ",;\t":
            cells = next(csv.reader([line[:LONGEST_HEADER]], delimiter=delimiter))
            if Columns.of(cells).is_header:
                return Layout(delimiter, above)
    return None


@dataclass(frozen=True)
class _Sheet:
    columns: Columns
    annotators: dict[str, str]
    """By heading. Where a column names each row's annotator, the one name here is empty."""
    conversation: str
    """For all of its rows, if it has no such column."""


class _Reading:
    def __init__(self, conversation: str | None) -> None:
        self.rows: dict[tuple[str, str], SavedRow] = {}
        self.annotators: dict[str, str] = {}
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self._conversation = conversation
        self._modes: dict[str, str] = {}
        self._judges: dict[tuple[str, str], str] = {}
        self._costs: dict[str, dict[str, set[float | None]]] = defaultdict(lambda: defaultdict(set))
        self._prices: dict[str, float] = {}
        self._repeated: list[str] = []

    def add_file(self, records: list[Record]) -> None:
        sheets: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            value = record.value
            if not isinstance(value, dict):
                self.problems.append(f"{record.where}: this is not a row of scores.")
            elif isinstance(value.get("entries"), list):
                for number, entry in enumerate(value["entries"], start=1):
                    self._add_verdict(Record(entry, record.file, f"entry {number}"))
            elif "judge_verdict" in value:
                self._add_verdict(record)
            else:
                sheets[record.file].append(record)
        for sheet in sheets.values():
            self._add_sheet(sheet)

    def finish(self, prices: Mapping[str, float]) -> SavedScores:
        if places := self._repeated:
            rows = counted(len(places), "repeated row")
            self.warnings.append(f"Counted {rows} only once; the first is {places[0]}.")
        for row in self.rows.values():
            if row.votes and row.label not in (None, any(row.votes.values())):
                self.warnings.append(
                    f"{row.place}: the reference is not the union of {listed(row.votes)}, so it is "
                    "taken as settled, and their columns were left out."
                )
                for each in self.rows.values():
                    each.votes = {}
        cost: dict[str, float | None] = {}
        for name, costs in self._costs.items():
            # A cost that stands on each row of a conversation was paid once.
            known = [sum(filter(None, parts)) for parts in costs.values() if None not in parts]
            cost[name] = fmean(known) if len(known) == len(costs) else None
        names = list(self.annotators.values())
        for name, price in (*self._prices.items(), *prices.items()):
            if folded(name) in self.annotators:
                cost[self.annotators[folded(name)]] = price
            elif name in prices:
                problem = f'there is a price for "{name}", but no such annotator in the files.'
                raise MulliganError(problem, advice=suggest(name, names))
            else:
                self.warnings.append(f'Left out the price of "{name}", which has no scores.')
        return SavedScores(names, list(self.rows.values()), cost, self.warnings)

    def _add_sheet(self, records: list[Record]) -> None:
        headings = list(dict.fromkeys(name for record in records for name in record.value))
        columns = Columns.of(headings)
        if columns.is_price_list:
            add = partial(self._add_price, columns)
        elif sheet := self._sheet(records, columns, headings):
            add = partial(self._add_cells, sheet)
        else:
            return
        for record in records:
            try:
                add(record)
            except Unreadable as error:
                self.problems.append(f"{record.where}, {error}.")

    def _sheet(self, records: list[Record], columns: Columns, headings: list[str]) -> _Sheet | None:
        roles, file = columns.roles, records[0].file
        missing = [role for role in ("conversation", "mode") if role not in roles]
        if missing == ["conversation"]:
            keys = [roles[role] for role in ("mode", "annotator") if role in roles]
            modes = [tuple(folded(r.value.get(key)) for key in keys) for r in records]
            if len(set(modes)) == len(modes):  # A row a mode: it is one conversation's table.
                missing = []
        if missing:
            there = shorten(listed(headings), 200)
            self.problems.append(f"there is no {listed(missing, 'or')} column among {there}.")
            return None
        found = {}
        for heading in columns.others:
            cells = [cell for r in records if not is_blank(cell := r.value.get(heading))]
            prose = cells and all(number_in(unmarked(cell)[0]) is None for cell in cells)
            if not text_in(heading) and cells and not prose:
                self.warnings.append(f"{file}: a column was left out, as it has no heading.")
            elif not prose and text_in(heading) and not _NO_ANNOTATOR.fullmatch(folded(heading)):
                found[heading] = _PERCENT.sub("", text_in(heading)) or heading
            elif cells:
                where = f'{file}: the column "{heading}"'
                self.warnings.append(f"{where} was left out, as it holds no annotator's scores.")
        if "annotator" in roles and len(found) != 1:
            self.problems.append("beside a column of annotators there must be one of scores.")
            return None
        found = {h: "" if "annotator" in roles else self._annotator(n) for h, n in found.items()}
        if len(set(found.values())) < len(found):
            self.problems.append(f"two of the columns {listed(found)} name the same annotator.")
            return None
        for heading, cost in columns.costs.items():
            if _payer(cost.whose, [*found.values()]) is None:
                self.warnings.append(
                    f'{file}: the column "{heading}" was left out, as it does not say whose cost '
                    'it is. Head it "NAME cost".'
                )
        return _Sheet(columns, found, self._conversation or Path(file).stem)

    def _add_price(self, columns: Columns, record: Record) -> None:
        [(heading, cost)] = columns.costs.items()
        if (dollars := _dollars(record.value, heading)) is not None:
            name = text_in(record.value.get(columns.roles["annotator"]))
            self._prices[name] = dollars / cost.conversations

    def _add_cells(self, sheet: _Sheet, record: Record) -> None:
        cells, roles = record.value, sheet.columns.roles
        named = {role: text_in(cells.get(heading)) for role, heading in roles.items()}
        if self._is_summary(sheet, record, named.get("conversation", ""), named["mode"]):
            return
        for role in ("conversation", "mode", "annotator"):
            if named.get(role) == "":
                raise Unreadable(f'column "{roles[role]}": empty')
        labels = {
            name: bool(label)
            for heading, name in {roles.get("label", ""): "", **sheet.columns.references}.items()
            if heading and (label := _score(cells, heading, label=True)) is not None
        }
        conversation, reasons = named.get("conversation", sheet.conversation), named.get("reasons")
        row = SavedRow(conversation, named["mode"], labels.pop("", None), {}, votes=labels)
        row.reasons = (reasons or "").splitlines()
        names = {
            h: name or self._annotator(named["annotator"]) for h, name in sheet.annotators.items()
        }
        for heading, name in names.items():
            if (score := _score(cells, heading)) is not None:
                row.scores[name] = score
            implied, said = unmarked(cells.get(heading))[1], {row.label, *labels.values()} - {None}
            if implied is not None and said and implied not in said:
                raise Unreadable(
                    f'column "{heading}": "{cells[heading]}" contradicts the reference'
                )
        self._add(record, row)
        for heading, cost in sheet.columns.costs.items():
            payer = _payer(cost.whose, [*names.values()])
            if payer and (dollars := _dollars(cells, heading)) is not None:
                self._costs[payer][conversation].add(dollars / cost.conversations)

    def _is_summary(self, sheet: _Sheet, record: Record, conversation: str, mode: str) -> bool:
        """Rows of totals, results and prices stand under a table. The prices are kept."""
        if conversation and mode:
            return False
        title = folded(conversation or mode).rstrip(":")
        if title in _TOTALS:
            self.warnings.append(f"{record.file}, {record.where}: left out a row of totals.")
            return True
        cost = priced(title)
        # "Wrong price" is a failure mode.
        if not cost or cost.whose not in ("", "estimated", "mean", "average"):
            return is_figure(title)
        for heading, name in sheet.annotators.items():
            if (dollars := _dollars(record.value, heading)) is not None:
                self._prices[name] = dollars / cost.conversations
        return True

    def _add_verdict(self, record: Record) -> None:
        entry = record.value if isinstance(record.value, dict) else {}
        reward = number_in(entry.get("tau2_reward"))
        reward = number_in(entry.get("tau2_success")) if reward is None else reward
        if not (conversation := text_in(entry.get("simulation_id"))):
            self.problems.append(f"{record.where}: the verdict has no simulation_id.")
            return
        name = self._judge(entry, record.file)
        self._costs[name][conversation] = {dollars_in(entry.get("judge_cost_usd"))}
        score = {"fail": 1.0, "pass": 0.0}.get(folded(entry.get("judge_verdict")))
        row = SavedRow(conversation, JUDGED_MODE, None, {} if score is None else {name: score})
        if reward is not None:
            row.votes[_REWARD] = failed = reward < PASSING_REWARD
            row.reasons = [f"{_REWARD} is {reward:g}"] if failed else []
        self._add(record, row)

    def _judge(self, entry: dict[str, Any], file: str) -> str:
        """Named by its prompt, and by its model too if another model had that prompt."""
        prompt = text_in(entry.get("judge_prompt_name")) or Path(file).stem
        model = text_in(entry.get("judge_model"))
        if (prompt, model) not in self._judges:
            taken = any(prompt == other for other, _ in self._judges)
            self._judges[prompt, model] = f"{prompt} ({model})" if taken else prompt
        return self._annotator(self._judges[prompt, model])

    def _annotator(self, name: str) -> str:
        return self.annotators.setdefault(folded(name), name)

    def _add(self, record: Record, row: SavedRow) -> None:
        row.mode = self._modes.setdefault(name_key(row.mode), row.mode)
        row.place, row.labelled_in = f"{record.file}, {record.where}", Path(record.file).stem
        if (first := self.rows.setdefault((row.conversation, row.mode), row)) is row:
            return
        both = [name for name in row.scores if name in first.scores]
        labels_differ = {row.label, first.label} == {True, False} or any(
            first.votes.get(by, vote) != vote for by, vote in row.votes.items()
        )
        differing = ["the label"] * labels_differ
        differing += [name for name in both if row.scores[name] != first.scores[name]]
        if differing:
            self.problems.append(
                f'{record.where}: "{shorten(row.mode)}" in {shorten(row.conversation)} is also at '
                f"{first.place}, and differs in {listed(differing)}. Keep one of the two."
            )
        elif both:
            self._repeated.append(row.place)
        if first.label is None:
            first.label, first.labelled_in = row.label, row.labelled_in
        first.scores |= row.scores
        first.votes |= row.votes
        first.reasons = first.reasons or row.reasons


def _payer(whose: str, annotators: list[str]) -> str | None:
    """The annotator that a cost's heading names, or else the only one."""
    named = [name for name in annotators if whose and spelt(name) == whose] or annotators
    return named[0] if len(named) == 1 else None


def _dollars(cells: dict[str, Any], heading: str) -> float | None:
    if is_blank(cell := cells.get(heading)) or folded(cell) == "unknown":
        return None
    if (dollars := dollars_in(cell)) is None:
        shown = shorten(str(cell), 40)
        raise Unreadable(f'column "{heading}": "{shown}" is not US dollars, such as 0.002 or $1200')
    return dollars


def _score(cells: dict[str, Any], heading: str, *, label: bool = False) -> float | None:
    if is_blank(cell := cells.get(heading)):
        return None
    score = number_in(unmarked(cell)[0], percent=bool(_PERCENT.search(heading)))
    if score is not None and (score in (0, 1) if label else 0 <= score <= 1):
        return score
    wanted = "1 or 0, yes or no, Present or Absent" if label else "a score from 0 to 1 (or 100%)"
    raise Unreadable(f'column "{heading}": "{shorten(str(cell), 40)}" is not {wanted}')
