"""`mulligan annotators import`."""

from typing import Annotated

import typer

from mulligan.cli.annotate.labels import how_drawn
from mulligan.cli.options import RandomSample, given
from mulligan.cli.output import Json, result, say, table, warn
from mulligan.cli.surroundings import workspace
from mulligan.core.errors import BadOption
from mulligan.core.wording import counted, dollars


def import_scores(
    command: typer.Context,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Scores, labels and prices, as tables.")
    ],
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=USD", help="What a conversation costs with it. Repeatable."),
    ] = None,
    random: RandomSample = False,
    name: Annotated[
        str | None, typer.Option(help="The reference column's set of labels. Default: the file's.")
    ] = None,
    conversation: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="That of a table which names none. Default: the file's name."
        ),
    ] = None,
    as_json: Json = False,
) -> int:
    """Store saved scores as annotators, with their prices and any reference labels."""
    prices = dict(map(_price, price or ()))
    report = result(workspace().annotators.import_file(**given(command, "price"), prices=prices))
    warn(*report.notes)
    say(f"Scores for {counted(len(report.modes), 'failure mode')} of taxonomy {report.taxonomy}:")
    table(
        ("annotator", "conversations", "cost per 10,000"),
        (
            (each.name, each.conversations, "unknown" if cost is None else dollars(cost))
            for each in report.annotators
            for cost in [each.cost_per_10k]
        ),
    )
    for set_name, count in report.labels.items():
        say(f"{set_name}: labels on {counted(count, 'conversation')}.")
    if report.labels:
        say(how_drawn(report.random))
    elif random:
        warn("the files hold no labels, so --random changed nothing.")
    say("Compare them with: mulligan annotators score")
    return report.exit_code


def _price(written: str) -> tuple[str, float]:
    name, _, amount = written.rpartition("=")
    try:
        return name.strip(), float(amount.strip().removeprefix("$"))
    except ValueError:
        raise BadOption(f'"{written}" is not like small=0.002.', where="price") from None
