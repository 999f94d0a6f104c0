"""How `mulligan modes list` shows rates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mulligan.cli.output import say, table, warn
from mulligan.core.wording import percent

if TYPE_CHECKING:
    from mulligan.annotate.prevalence import Prevalence
    from mulligan.annotate.rates import Rates

Annotator = Annotated[
    str | None, typer.Option(metavar="A", help="Whose scores. Default: the one with the most.")
]

_METHODS = {
    "corrected": "corrected: the scores, with their errors measured on the random reference.",
    "sample": "sample: the random reference's own rate, where scores are missing or add nothing.",
    "uncorrected": "uncorrected: the share scoring 0.5 or more. Its interval leaves out the "
    "annotator's errors; to correct it, have a model review a random sample.",
}


def rate_fields(rates: "Rates", name: str, *, grouped: bool) -> dict[str, Any]:
    """A mode's part of the JSON."""

    def described(rate: "Prevalence | None") -> dict[str, Any] | None:
        if rate is None:
            return None
        return dict(rate) | {"annotator": rates.annotator, "taxonomy": rates.taxonomy}

    own = rates.modes.get(name)
    fields: dict[str, Any] = {"rate": described(own.overall if own else None)}
    if grouped:
        groups = own.groups if own else {}
        fields["groups"] = [{"group": g, "rate": described(rate)} for g, rate in groups.items()]
    return fields


def show_rates(rates: "Rates", names: Sequence[str], by: str | None) -> None:
    if rates.after_cascade:
        warn(
            f"a cascade sent {rates.annotator} only the unsure conversations, so its scores are no "
            "random sample and these rates are biased. Name the cascade with --annotator instead."
        )
    rows: list[tuple[str, str, Prevalence | None]] = []
    for name in names:
        if own := rates.modes.get(name):
            rows.append((name, "(all)", own.overall))
            rows += [(name, group or f"(no {by})", rate) for group, rate in own.groups.items()]
    if not rows:
        if by:
            say("There are no rates yet. They need `mulligan annotate` or a model's random review.")
        return
    say()
    if rates.annotator:
        say(f"Rates from the scores of {rates.annotator}, taxonomy version {rates.taxonomy}:")
    else:
        say("Rates from the random reference, with no annotator:")
    basis = ("rate", "95% interval", "method", "scored", "unscored", "reference")
    table(
        ("failure mode", *([by] if by else []), *basis),
        ((name, *([group] if by else []), *_cells(rate)) for name, group, rate in rows),
    )
    used = {rate.method for _, _, rate in rows if rate}
    for method, meaning in _METHODS.items():
        if method in used:
            say(meaning, "dim")
    if any(name not in rates.modes for name in names):
        say("The other modes have no scores or reference as they stand now.", "dim")


def _cells(rate: "Prevalence | None") -> tuple[object, ...]:
    if rate is None:
        return ("unknown", None, None, 0, None, 0)
    interval = f"{percent(rate.low)} to {percent(rate.high)}"
    return (percent(rate.value), interval, rate.method, rate.scored, rate.unscored, rate.reference)
