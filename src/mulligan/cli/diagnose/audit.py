"""`mulligan diagnose audit`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mulligan.cli.options import Budget
from mulligan.cli.output import Exit, Json, result, say, table, warn
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed, shorten

if TYPE_CHECKING:
    from mulligan.diagnose.actions.audit import AuditedReply
    from mulligan.records.record import Record
    from mulligan.settings import Settings

app = typer.Typer(name="audit", help="Check the action classifier against your own reading.")

Sheet = Annotated[Path, typer.Argument(metavar="FILE", help="The audit's CSV file.")]

_COLUMNS = ("conversation", "step", "class", "correction", "reply")
_AGREES = "ok"
_CELL_CHARACTERS = 32_000  # Excel holds little more.
_MOST_SHOWN = 20


@app.command()
def export(
    file: Sheet,
    more_logs: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    sample: Annotated[int, typer.Option(min=1, metavar="N", help="How many replies.")] = 100,
    seed: Annotated[int, typer.Option(help="The same seed draws the same replies.")] = 0,
    classifier: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Audit this model, not the free rules.")
    ] = None,
    logs: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="LOG...", help="Draw from logs, not from the workspace."),
    ] = None,
    budget: Budget = None,
    as_json: Json = False,
) -> None:
    """Write a random sample of classified replies, for you to correct."""
    from mulligan.diagnose.actions.audit import CLASSES, draw
    from mulligan.diagnose.actions.classifier import classify
    from mulligan.settings import load_settings

    if more_logs and not logs:
        raise MulliganError("there is more than one FILE.", advice="Name logs after --from.")
    if file.is_file():
        raise MulliganError(
            "this file exists, and may hold corrections.",
            where=str(file),
            advice="Give another name, or delete it.",
        )
    settings = load_settings()
    drawn = draw(_replies([*(logs or ()), *(more_logs or ())], settings), sample, seed)
    if not drawn:
        raise MulliganError(
            "there are no replies to audit.", advice="Run: mulligan import PATH, or give --from."
        )
    classes = classify((reply.text for reply in drawn), settings, classifier, budget)
    kept = [reply for reply in drawn if classes[reply.text] in CLASSES]
    left_out = len(drawn) - len(kept)
    why = (
        "The model failed on them, or the budget ran out."
        if classifier
        else "They are not English, which needs --classifier MODEL."
    )
    if not kept:
        raise MulliganError("none of the replies drawn could be classified.", advice=why)
    _write(file, kept, classes)
    result({"file": str(file), "replies": len(kept), "unclassified": left_out, "seed": seed})
    if left_out:
        warn(f"left out {counted(left_out, 'unclassified reply', 'unclassified replies')}. {why}")
    say(f"Wrote {counted(len(kept), 'reply', 'replies')} to {file}.")
    say(f"Under correction, write {_AGREES} or the right class: {listed(CLASSES, 'or')}.")
    say(f"Then run: mulligan diagnose audit score {file}")
    if left_out and classifier:
        raise typer.Exit(Exit.INCOMPLETE)


@app.command()
def score(file: Sheet, as_json: Json = False) -> None:
    """Report how far the classifier agrees with your corrections."""
    from mulligan.diagnose.actions.audit import CLASSES, agreement

    pairs, rejected = _read(file)
    found = agreement(pairs)
    if not found.agreement:
        raise MulliganError(
            f"no row has been audited{f' ({rejected[0]})' if rejected else ''}.",
            where=str(file),
            advice=f"Under correction, write {_AGREES} or the right class.",
        )
    result(found.model_dump() | {"rejected": rejected})
    for line in rejected[:_MOST_SHOWN]:
        warn(line)
    share = found.agreement
    say(
        f"Agreement: {found.agreed:,} of {found.audited:,} "
        f"({share.value:.0%}, 95% interval {share.low:.0%} to {share.high:.0%})."
    )
    kappa = "none, as there is only one class" if found.kappa is None else f"{found.kappa:.2f}"
    say(f"Cohen's kappa: {kappa}.")
    if found.not_audited:
        say(f"Not audited: {counted(found.not_audited, 'row')} left blank.")
    table(
        ("classifier \\ you", *CLASSES),
        ((given, *row.values()) for given, row in found.confusion.items()),
    )
    if rejected:
        say(f"Rejected {counted(len(rejected), 'row')}; --json lists them all.")
        raise typer.Exit(Exit.FAILED)


def _replies(logs: list[str], settings: "Settings") -> Iterator["AuditedReply"]:
    from mulligan.diagnose.actions.audit import replies
    from mulligan.ingest.detection import read_items
    from mulligan.ingest.importer import Importer
    from mulligan.store import scratch_store
    from mulligan.workspace.transition import open_store

    with scratch_store() if logs else open_store() as store:
        if logs:
            importer = Importer(store, settings)
            importer.add(read_items(logs))
            importer.assemble()
            if rejected := importer.report.rejected:
                warn(f"could not read {counted(len(rejected), 'record')}, such as {rejected[0]}")
        yield from replies(store.conversations, store.tools.catalogue(settings.tools))


def _write(file: Path, replies: list["AuditedReply"], classes: dict[str, str]) -> None:
    import csv

    from mulligan.annotate.scoreboard.score_sheets import inert
    from mulligan.core.jsontext import well_formed
    from mulligan.files import replacing

    def cell(text: str) -> str:
        return inert(well_formed(text[:_CELL_CHARACTERS]).replace("\0", ""))

    with replacing(file) as out:
        out.write("\ufeff")  # Without it, Excel does not read UTF-8.
        writer = csv.writer(out)
        writer.writerow(_COLUMNS)
        for each in replies:
            writer.writerow(
                (cell(each.conversation), each.step, classes[each.text], "", cell(each.text))
            )


def _read(file: Path) -> tuple[list[tuple[str, str | None]], list[str]]:
    """Each row's class and correction, and why any row could not be used."""
    from mulligan.records import files_in
    from mulligan.records.record import Record, Rejected, Unreadable

    pairs, rejected = [], []
    for item in (item for each in files_in([file]) for item in each.records()):
        if isinstance(item, Rejected):
            rejected.append(str(item))
        elif isinstance(item, Record):
            try:
                pairs.append(_pair(item))
            except Unreadable as error:
                rejected.append(str(item.rejected(str(error))))
    return pairs, rejected


def _pair(record: "Record") -> tuple[str, str | None]:
    from mulligan.annotate.scoreboard.score_sheets import folded
    from mulligan.diagnose.actions.audit import CLASSES
    from mulligan.records.record import Unreadable

    cells: dict[str, Any] = record.value if isinstance(record.value, dict) else {}
    row = {folded(name): folded(cell) for name, cell in cells.items()}
    if not row.keys() >= {"class", "correction"}:
        raise MulliganError(
            "this is not an audit file: it needs the columns class and correction.",
            where=record.file,
            advice="Make one with: mulligan diagnose audit export FILE",
        )
    given = row["class"]
    right = given if row["correction"] == _AGREES else row["correction"]
    for name in (given, right or given):
        if name not in CLASSES:
            raise Unreadable(f'"{shorten(name, 40)}" is not {listed(CLASSES, "or")}')
    return given, right or None
