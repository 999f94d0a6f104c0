"""Keep a release's data, and what the release printed about it, for later versions to open.

Run it once at a release, with that release installed: python -m tests.promises.write_release FOLDER
All data is the demo's, which is synthetic, and the reviewer is a scripted one.
"""

import gzip
import io
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing, redirect_stdout
from pathlib import Path

from mulligan.cli import run
from mulligan.cli.output import Exit
from tests.models.server import ModelServer

BENCHMARK, MODE, OLD_NAME = (
    "shop.benchmark.json",
    "Escalates a fair fee",
    "Sends fair fees to billing",
)
KEPT = (BENCHMARK, "baseline.json", "taxonomy.json", "log.jsonl", "trace.json")
RUNS = ("run", "good", "variant", "damaged", "buried")
ANY_RESULT = (Exit.FINE, Exit.FAILED, Exit.INCOMPLETE)
CLAIM = {"step": 1, "quote": "order", "reason": "Scripted.", "mode": "Scripted", "severity": "low"}


def mulligan(*arguments, codes=(Exit.FINE, Exit.FAILED)):
    with redirect_stdout(io.StringIO()) as said:
        code = run(arguments)
    if code not in codes:
        sys.exit(f"{arguments} ended with {code}.")
    return said.getvalue()


def printed(*arguments):
    return json.loads(mulligan(*arguments, "--json"))


def scripted_reviewer(_):
    return json.dumps({"findings": [CLAIM | {"at_fault": "agent"}]})


def trace():
    def message(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": "traced",
        "gen_ai.input.messages": message("user", "Is the café grinder in my order?"),
        "gen_ai.output.messages": message("assistant", "Which order do you mean?"),
    }
    span = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "name": "chat",
        "startTimeUnixNano": "1773652320000000000",
        "endTimeUnixNano": "1773652321000000000",
        "attributes": [{"key": key, "value": {"stringValue": v}} for key, v in attributes.items()],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def fill_every_table():
    """From the demo's workspace, of which only a few conversations stay."""
    log = Path("production.jsonl").read_text().splitlines(keepends=True)
    Path("log.jsonl").write_text(log[0])
    mulligan("conversations", "delete", *(json.loads(line)["id"] for line in log[6:]))
    Path("trace.json").write_text(json.dumps(trace()))
    mulligan("import", "trace.json")
    mulligan("tools", "set", "list_incidents", "--no-personal", "--free-text", "")
    mulligan("modes", "edit", OLD_NAME, "--name", MODE, "--definition", "The fee was owed.")
    mulligan("modes", "decide", MODE, "--fix", "--note", "Billing hears only of real mistakes.")
    by_hand = ("--step", "2", "--mode", "Loop", "--reason", "Asks again.", "--evidence", "1")
    mulligan("findings", "dismiss", str(printed("findings", "add", "traced", *by_hand)["id"]))
    with ModelServer(scripted_reviewer) as server:
        os.environ.update(server.environment)
        # Where the quote is not in the step, the review is stored as a failed one.
        mulligan("review", "--model", "openai:test-model", "--sample", "5", codes=[Exit.INCOMPLETE])
    mulligan("modes", "freeze")
    mulligan("annotate", "--with", "detectors")
    mulligan("modes", "export", "taxonomy.json")
    shutil.move(".mulligan/runs/demo", "run")
    shutil.move(".mulligan/runs/demo-guest", "variant")
    shutil.rmtree(".mulligan/runs")
    agent = "mulligan.demo.agents:fixed"
    mulligan(
        "evals",
        "run",
        BENCHMARK,
        "--agent",
        agent,
        "--max-excess-turns",
        "5",
        "--out",
        "good",
        codes=ANY_RESULT,
    )
    mulligan("evals", "accept", "good", "baseline.json")


def diagnose():
    """Runs that hold a diagnosis, and tasks with the fields that only a diagnosis sets."""
    mulligan("diagnose", "efficiency", "good")
    agent = ("--agent", "mulligan.demo.agents:fixed")
    damaged = ("--task", "fair-fee-stays", "--channel", "results", "--out", "damaged")
    mulligan("diagnose", "robustness", BENCHMARK, *agent, *damaged)
    mulligan("diagnose", "rules", *agent, "--count", "2", "--size", "2", "--out", "buried")


def readings():
    """Commands that between them show all of the data, and change none."""
    yield from ([subject, "list"] for subject in ("conversations", "tools", "tasks"))
    yield from ([subject, "list", "--all"] for subject in ("findings", "modes"))
    yield from (["conversations", "show", row["id"]] for row in printed("conversations", "list"))
    yield from (["tasks", "show", row["slug"]] for row in printed("tasks", "list"))
    yield ["modes", "show", OLD_NAME]
    yield ["annotators", "score"]
    yield ["evals", "check", BENCHMARK]
    yield from (["evals", verb, saved] for verb in ("summary", "show") for saved in RUNS)
    yield ["evals", "compare", "baseline.json", "good"]


def main(name):
    folder = Path(name).resolve()
    if folder.exists():
        sys.exit(f"{name} exists, and a release's folder never changes.")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        mulligan("demo", "--dir", "demo")
        os.chdir("demo")
        fill_every_table()
        diagnose()
        said = [{"command": command, "printed": printed(*command)} for command in readings()]
        with closing(sqlite3.connect(".mulligan/mulligan.db")) as store:
            store.execute("VACUUM INTO 'store.db'")
        packed = {
            "store.db": Path("store.db").read_bytes(),
            "printed.json": json.dumps(said).encode(),
        }
        folder.mkdir()
        for file, data in packed.items():
            (folder / f"{file}.gz").write_bytes(gzip.compress(data, mtime=0))
        for file in KEPT:
            shutil.copy(file, folder)
        for saved in RUNS:
            shutil.copytree(saved, folder / saved)


if __name__ == "__main__":
    main(*sys.argv[1:])
