"""`mulligan diagnose probe`."""

import sys
from collections.abc import Iterable
from enum import StrEnum
from heapq import nsmallest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mulligan.cli.diagnose.diagnosis import Html, present
from mulligan.cli.output import Exit, Json, progress, say
from mulligan.core.errors import MulliganError

if TYPE_CHECKING:
    from mulligan.diagnose.probe.labels import ProbeCase, Source
    from mulligan.diagnose.probe.study import Probed, Probing


class LabelSource(StrEnum):
    FINDINGS = "findings"
    GOLD = "gold"
    CORRUPTIONS = "corruptions"


def probe(
    model: Annotated[
        str, typer.Option("--model", metavar="NAME", help="A Hugging Face model's name or folder.")
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Logs, or BFCL results. Default: the workspace."),
    ] = None,
    labels: Annotated[
        list[LabelSource] | None,
        typer.Option(help="Whose word to take. Repeatable. Default: each."),
    ] = None,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="BFCL's task folder.")] = None,
    context: Annotated[
        int, typer.Option(min=0, metavar="N", help="Characters shown of each tool result.")
    ] = 1000,
    instructions: Annotated[
        int, typer.Option(min=0, metavar="N", help="Characters shown of the instructions.")
    ] = 2000,
    corruptions: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most calls to corrupt.")
    ] = 300,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only this many conversations.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For samples, corruptions and folds.")] = 0,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Keep the probe, as a detector.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the labels and the tokens, and stop.")
    ] = False,
    html: Html = None,
    as_json: Json = False,
) -> Exit:
    """Can a model's hidden state tell a wrong call from a right one?"""
    from mulligan.core.diagnosis import Diagnosis
    from mulligan.diagnose.probe import presentation, states
    from mulligan.diagnose.probe.study import Probing
    from mulligan.diagnose.probe.text import Context

    sources: list[Source] = [each.value for each in dict.fromkeys(labels or LabelSource)]
    if save and len(sources) > 1:
        raise MulliganError("a saved probe has one kind of labels.", advice="Add: --labels KIND")
    if save and save.suffix.lower() != ".json":
        raise MulliganError("a probe's file ends in .json.", where=str(save), advice="Rename it.")
    cases, warnings = _cases(paths or [], data, sample, seed)
    # A saved probe must find its model from any folder.
    model = str(Path(model).resolve()) if Path(model).is_dir() else model
    probing = Probing(
        cases,
        sources,
        model=model,
        reader=states.open_reader(model),
        context=Context(results=context, instructions=instructions),
        cache=states.default_cache(),
        corruptions=corruptions,
        seed=seed,
    )
    about = {"model": model, "tokens": probing.tokens}
    if dry_run:
        rows = probing.counts()
        diagnosis = Diagnosis(
            name="probe",
            sections=[presentation.labels_section(rows)],
            advice=f"The model has {probing.tokens:,} tokens left to read.",
            warnings=[*warnings, *presentation.too_few(rows)],
        )
        present(diagnosis, about | {"rows": rows}, html=html)
        return Exit.FINE
    probed = _watch(probing)
    rows = [each.row for each in probed]
    saved = _save(probed[0], save) if save else None
    if save and not saved:
        warnings.append(f"there is no probe to save in {save}.")
    present(
        presentation.describe(rows, warnings), about | {"rows": rows, "saved": saved}, html=html
    )
    if saved:
        say(f"Mark suspect calls with: mulligan review --detector probe:{saved}")
    return Exit.FINE if any(row.figures for row in rows) else Exit.INCOMPLETE


def _cases(
    paths: list[Path], data: Path | None, sample: int | None, seed: int
) -> tuple[list["ProbeCase"], list[str]]:
    from mulligan.core.jsontext import digest
    from mulligan.diagnose.bfcl import is_bfcl
    from mulligan.diagnose.bfcl.conversations import read_conversations
    from mulligan.diagnose.probe.cases import of_bfcl, of_store
    from mulligan.ingest.logs import store_of
    from mulligan.settings import load_settings
    from mulligan.workspace.transition import open_store

    def drawn(cases: Iterable["ProbeCase"]) -> list["ProbeCase"]:
        if sample:
            return nsmallest(sample, cases, key=lambda case: digest(seed, case.conversation.id))
        return list(cases)

    if any(map(is_bfcl, paths)):
        conversations, warnings = read_conversations(paths, data)
        return drawn(of_bfcl(conversations)), warnings
    with store_of(paths) if paths else open_store() as store:
        if not store.conversations.count():
            raise MulliganError("there are no conversations.", advice="Name a log, or import some.")
        return drawn(of_store(store, store.tools.catalogue(load_settings().tools))), []


def _watch(probing: "Probing") -> list["Probed"]:
    total, done = probing.tokens, 0

    def status() -> str:
        if done < total:
            return f"Read {done:,} of {total:,} tokens. If stopped, the command goes on from here."
        return "Fitting the probes."

    def advance(tokens: int) -> None:
        nonlocal done
        done += tokens
        # Reading can take hours, so a log gets a line for each tenth.
        if not sys.stderr.isatty() and 10 * done // total > 10 * (done - tokens) // total:
            print(status(), file=sys.stderr, flush=True)

    with progress(status):
        return probing.run(advance)


def _save(probed: "Probed", path: Path) -> Path | None:
    from mulligan.core.jsontext import dumps
    from mulligan.files import write_text

    if probed.probe is None:
        return None
    write_text(path, dumps(probed.probe, indent=2))
    return path
