"""`mulligan evals training`."""

from pathlib import Path
from typing import Annotated

import typer

from mulligan.cli.output import Json, result, say
from mulligan.core.errors import MulliganError
from mulligan.core.wording import counted, listed


def training(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Runs' folders.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    min_reward: Annotated[
        float, typer.Option(min=0, max=1, metavar="X", help="Leave out trials that scored less.")
    ] = 0,
    agent: Annotated[str | None, typer.Option(help="Only this agent's trials.")] = None,
    as_json: Json = False,
) -> None:
    """Write the train split's trials as chat JSON Lines, with their rewards."""
    from mulligan.core.jsontext import dumps
    from mulligan.evals.results.training import REASONS, training_set
    from mulligan.files import replacing

    chosen = training_set(folders, min_reward=min_reward, agent=agent)
    examples = chosen.examples
    reasons = [f"{counted(n, 'trial')} {REASONS[why]}" for why, n in chosen.left_out.items() if n]
    left_out = f"Left out: {listed(reasons)}." if reasons else ""
    if not examples:
        raise MulliganError("there is no trial to write.", advice=left_out or "None has finished.")
    with replacing(out) as file:
        file.writelines(dumps(example) + "\n" for example in examples)
    replayed = {key: sum(each[key] for each in examples) for key in ("unrecorded", "accepted")}
    result({"file": out, "trials": len(examples), "left_out": chosen.left_out} | replayed)
    say(f"Wrote {counted(len(examples), 'trial')} to {out}. {left_out}".strip())
    if any(replayed.values()):
        say(
            f"The results of {counted(replayed['unrecorded'], 'unrecorded lookup')} and "
            f"{counted(replayed['accepted'], 'accepted write')} are the replay's, not a real "
            "tool's. Each line counts its own."
        )
