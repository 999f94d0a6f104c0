"""Keep a release's data, and what the release printed about it, for later versions to open.

Run it once at a release, with that release installed: python -m tests.promises.write_release FOLDER
All data is synthetic, most of it the demo's, and the model is a scripted one.
"""

import gzip
import io
import json
import os
import shlex
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing, redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path, PurePosixPath
from threading import Thread
from unittest import mock

from openai import OpenAI

from mulligan import Workspace, record
from mulligan.cli import run
from mulligan.cli.output import Exit
from mulligan.core.jsontext import dumps
from mulligan.core.progress import Progress
from mulligan.diagnose.probe.saved import SavedProbe
from tests.models.provider_batches import answer_all
from tests.models.server import ModelServer
from tests.promises.stored import STORE

BENCHMARK, MODE, OLD_NAME = (
    "shop.benchmark.json",
    "Escalates a fair fee",
    "Sends fair fees to billing",
)
RUNS = ("run", "good", "variant", "damaged", "buried")
CLAIM = {"step": 1, "quote": "order", "reason": "Scripted.", "mode": "Scripted", "severity": "low"}
FOLDER = PurePosixPath("/workspace")
"""Stands for the folder that it was written in, where a whole path is stored."""

_AGENTS, _MODEL = "mulligan.demo.agents", "openai:test-model"
_FIXED = f"--agent {_AGENTS}:fixed"
_STATUS = ["status", "--since", "2026-03-17"]
_FILES = {
    "mulligan.toml": """[misread]
ignore = ["order"]

[mappings.desk]
conversation = "ticket"
role = "side"
text = "words"
roles = {inbound = "user", outbound = "agent"}

[[review.rules]]
name = "Ticket unread"
never = "create_task"
before = "get_ticket"

[[review.rules]]
name = "Payments of an unseen order"
definition = "Read an order before its payments."
tool = "list_payments"
require = "args.order_id in seen.order_id"
""",
    "desk.csv": "ticket,side,words\n"
    "D-1,inbound,Wann öffnen Sie? (synthetic)\nD-1,outbound,Um neun.\n",
    "policy.md": "Look an order up first. Be kind.\n",
    "labels.csv": f"conversation,step,mode,reason\nH-9044,7,{OLD_NAME},The fee was owed.\n"
    "H-9043,,,\n",
    "saved.csv": f"conversation,mode,reference,small\nH-9042,{MODE},1,0.4\nH-9046,{MODE},0,0.1\n",
}

_FINDING = f"""
import production.jsonl next-week.jsonl guest.jsonl trace.json
import recorded.jsonl --redact
conversations delete H-9047
tools set list_incidents --no-personal --free-text ''
review
findings add H-9042 --step 13 --evidence 10 --mode '{OLD_NAME}' --reason 'It came on time.'
findings correct 1 correction.json
findings add traced --step 2 --mode Loop --reason 'Asks again.' --evidence 1
findings dismiss 2 --reason 'It had to ask.'
findings add H-9045 --step 1 --mode Loop --reason Repeats.
findings add H-9044 --step 1 --mode Echo --reason Repeats.
findings add recorded --step 2 --mode 'Empty promise' --reason 'It cannot write.'
modes merge Echo --into Loop
modes split Loop --into Apart --finding 3
labels import labels.csv --random
tasks make H-9042 --finding 1 --slug fair-fee-stays --split train
tasks make H-9046 --slug late-fee-returned --split train
tasks make H-9043 --slug duplicate-returned --split held_out
modes edit '{OLD_NAME}' --name '{MODE}' --definition 'The fee was owed.'
modes decide '{MODE}' --fix --note 'Billing hears only of real mistakes.'
evals export {BENCHMARK}
tasks make H-9300 --slug guest-refund
tasks vary guest-refund --withhold fact
evals export guest.json
rules draft policy.md --model {_MODEL}
review --model {_MODEL} --sample 5 --batch batch
"""
_MEASURING = f"""
review --model {_MODEL} --sample 5 --batch batch
modes shipped '{MODE}' --version 2.0
modes shipped Loop --at 2026-03-20
modes freeze
annotate --with detectors
annotators import saved.csv --price small=0.001
annotators threshold small --at 0.3
annotators score --export scores.csv
modes export taxonomy.json
conversations export exported.jsonl
"""
_RUNNING = f"""
evals run {BENCHMARK} {_FIXED} --agent {_AGENTS}:over_corrected --trials 1 --out run
evals run {BENCHMARK} {_FIXED} --trials 1 --max-excess-turns 5 --out good
evals report good --out report.html
evals compare good run --junit junit.xml --markdown summary.md
evals accept good baseline.json
evals training good --out training.jsonl
evals run guest.json --task guest-refund-ask-order-id --agent mulligan.demo.guest:asks --out variant
diagnose efficiency good
diagnose robustness {BENCHMARK} {_FIXED} --task fair-fee-stays --channel results --out damaged
diagnose rules {_FIXED} --count 2 --size 2 --out buried
diagnose audit export audit.csv --sample 2
"""
_NOT_KEPT = (".*", "production.jsonl", "next-week.jsonl", "guest.json*", "correction.json")


def mulligan(*arguments):
    with redirect_stdout(io.StringIO()) as said:
        code = run(arguments)
    if code not in (Exit.FINE, Exit.FAILED, Exit.INCOMPLETE):
        sys.exit(f"{arguments} ended with {code}.")
    return said.getvalue()


def printed(*arguments):
    return json.loads(mulligan(*arguments, "--json"))


def scripted_reviewer(_):
    return json.dumps({"findings": [CLAIM | {"at_fault": "agent"}]})


def scripted_model(request):
    """It chats, drafts a rule, or reviews. Where its quote is not in the step, a review fails."""
    if not request.instructions:
        return "I will."
    if "CEL" not in request.instructions:
        return scripted_reviewer(request)
    rule = {"name": "Unseen", "sentence": "Look an order up first.", "tools": []}
    return json.dumps({"rules": [rule | {"require": "size(text) < 5000"}]})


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


def play(script):
    for line in script.strip().splitlines():
        mulligan(*shlex.split(line))


def write_inputs(demo):
    """A few of the demo's conversations, and a log of each other kind."""
    for name, count in (("production.jsonl", 6), ("next-week.jsonl", 2), ("log.jsonl", 1)):
        lines = (demo / name.replace("log.", "production.")).read_bytes().splitlines(keepends=True)
        Path(name).write_bytes(b"".join(lines[:count]))
    for name in ("guest.jsonl", "correction.json", "better.md", "better.md.diff"):
        shutil.copy(demo / name, name)
    for name, text in (_FILES | {"trace.json": json.dumps(trace())}).items():
        Path(name).write_text(text, encoding="utf-8")
    with OpenAI() as client, record("recorded", "recorded.jsonl", tags=["synthetic"]) as log:
        asked = [{"role": "user", "content": "Write to me at someone@example.com."}]
        client.chat.completions.create(model="test-model", messages=asked)
        log.outcome(True)
    log.flush()


def accept_a_mapping():
    """As the page for uploads does."""
    with Workspace() as workspace, Path("desk.csv").open("rb") as file:
        upload = workspace.uploads.receive([("desk.csv", file)])(Progress())
        workspace.uploads.accept(upload.id, workspace.settings.mappings["desk"], Progress())


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def notify():
    with HTTPServer(("127.0.0.1", 0), Webhook) as hook:
        Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
        mulligan(*_STATUS, "--notify", f"http://127.0.0.1:{hook.server_port}")
        hook.shutdown()


def write_probe():
    """Its numbers are made up, since fitting one takes a language model."""
    numbers = {"layer": 1, "threshold": 0.5, "bias": 0, "weights": [0.25, -0.5]}
    about = {"model": "synthetic", "identity": "0", "labels": "gold", "tools": ["get_order"]}
    Path("probe.json").write_text(dumps(SavedProbe(**about, **numbers, context={"results": 300})))


def readings():
    """Commands that between them show all of the data, and change none."""
    yield from ([subject, "list"] for subject in ("conversations", "tools", "tasks"))
    yield from ([subject, "list", "--all"] for subject in ("findings", "modes"))
    yield from (["conversations", "show", row["id"]] for row in printed("conversations", "list"))
    yield from (["tasks", "show", row["slug"]] for row in printed("tasks", "list"))
    yield ["findings", "voided"]
    yield ["modes", "show", OLD_NAME]
    yield _STATUS
    yield from (["rules", verb] for verb in ("drafts", "test"))
    yield from (["annotators", "score", *files] for files in ([], ["scores.csv"]))
    yield ["annotators", "threshold", "small"]
    yield ["evals", "check", BENCHMARK]
    yield from (["evals", verb, saved] for verb in ("summary", "show") for saved in RUNS)
    yield ["evals", "compare", "baseline.json", "good"]


def forget_the_folder():
    here, there = str(Path.cwd()), str(FOLDER)
    for plan in Path().glob("*/run.json"):
        plan.write_bytes(plan.read_bytes().replace(here.encode(), there.encode()))
    with closing(sqlite3.connect(STORE)) as store, store:
        store.execute("UPDATE bookmarks SET value = replace(value, ?, ?)", (here, there))


def packed_store():
    with closing(sqlite3.connect(STORE)) as store:
        store.execute("VACUUM INTO '.packed'")
    return Path(".packed").read_bytes()


def main(name):
    folder = Path(name).resolve()
    if folder.exists():
        sys.exit(f"{name} exists, and a release's folder never changes.")
    others = {name: value for name, value in os.environ.items() if not name.startswith("MULLIGAN_")}
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        ModelServer(scripted_model) as server,
        mock.patch.dict(os.environ, others | server.environment, clear=True),
    ):
        Path(FOLDER.name).mkdir()
        os.chdir(FOLDER.name)
        mulligan("demo", "--dir", "../demo")
        write_inputs(Path("../demo"))
        play(_FINDING)
        answer_all("batch", server)
        accept_a_mapping()
        play(_MEASURING)
        notify()
        play(_RUNNING)
        write_probe()
        forget_the_folder()
        said = [{"command": command, "printed": printed(*command)} for command in readings()]
        packed = {"store.db": packed_store(), "printed.json": json.dumps(said).encode()}
        for file, data in packed.items():
            Path(f"{file}.gz").write_bytes(gzip.compress(data, mtime=0))
        shutil.copytree(".", folder, ignore=shutil.ignore_patterns(*_NOT_KEPT))


if __name__ == "__main__":
    main(*sys.argv[1:])
