"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Split = Literal["train", "held_out"]

BenchmarkFile = Annotated[Path, typer.Argument(metavar="FILE", help="A benchmark file.")]
OnlyTasks = Annotated[
    list[str] | None, typer.Option("--task", metavar="SLUG", help="Only this task. Repeatable.")
]
OnlySplit = Annotated[Split | None, typer.Option("--split", help="Only this split.")]
Judge = Annotated[
    str | None, typer.Option("--judge", metavar="MODEL", help="Decides criteria with no check.")
]
Budget = Annotated[
    float | None,
    typer.Option("--budget", min=0, metavar="USD", help="Stop once models have cost this much."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        "--workers",
        min=1,
        max=61,  # As many as Windows can wait for.
        metavar="N",
        envvar="MULLIGAN_WORKERS",
        help="Processes for long work. Default: one a core, up to 8.",
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers do it."),
]
Out = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="The new run's folder.")]
Anonymise = Annotated[
    bool, typer.Option("--anonymise", help="Give customers' details realistic stand-ins.")
]
