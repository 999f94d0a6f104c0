"""`mulligan.run`: a benchmark from Python, as in a pytest test."""

import asyncio
import sys
import warnings
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mulligan.core.errors import MulliganError
from mulligan.core.progress import Progress
from mulligan.evals.agents import AgentChoice
from mulligan.evals.run.job import RunRequest, RunResult, run_job
from mulligan.settings import load_settings


def run(
    benchmark: str | Path,
    agent: AgentChoice | Sequence[AgentChoice],
    *,
    tasks: Sequence[str] = (),
    split: str | None = None,
    trials: int = 1,
    concurrency: int = 4,
    judge: str | None = None,
    person: str | None = None,
    instructions: str | None = None,
    live: Sequence[str] = (),
    fail_masked: bool = False,
    budget: float | None = None,
    baseline: str | Path | None = None,
    max_excess_turns: float | None = None,
    out: str | Path | None = None,
) -> RunResult:
    """Run a benchmark as `mulligan evals run` does. The result is true where that would exit 0.

    `agent` is a function, anything that `--agent` takes, or a list of those. `instructions` is the
    text itself. Unusable input raises `MulliganError`.
    """
    agents = [agent] if isinstance(agent, str) or callable(agent) else list(agent)
    if min(trials, concurrency, len(agents)) < 1:
        raise MulliganError("a run needs an agent, and trials and concurrency of at least 1.")
    request = RunRequest(
        Path(benchmark),
        agents,
        tasks=[tasks] if isinstance(tasks, str) else tasks,
        split=split,
        trials=trials,
        concurrency=concurrency,
        judge=judge,
        person=person,
        instructions=instructions,
        live=[live] if isinstance(live, str) else live,
        fail_masked=fail_masked,
        budget=budget,
        baseline=Path(baseline) if baseline else None,
        max_excess_turns=max_excess_turns,
        out=Path(out) if out else None,
    )
    running = run_job(
        request,
        load_settings(),
        Progress(on_note=lambda note: warnings.warn(str(note), stacklevel=1)),
    )
    if not _in_event_loop():
        return _finish(running)
    with ThreadPoolExecutor(1) as thread:  # A notebook or an async test owns this thread's loop.
        return thread.submit(_finish, running).result()


def _finish(running: Coroutine[Any, Any, RunResult]) -> RunResult:
    if sys.platform != "win32":
        return asyncio.run(running)
    # Jupyter there chooses a kind of loop that cannot start the agent's process.
    with asyncio.Runner(loop_factory=asyncio.ProactorEventLoop) as runner:
        return runner.run(running)


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False
