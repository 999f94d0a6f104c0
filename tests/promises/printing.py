"""The paths of the fields that commands print with --json, on the first release's stored data."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from mulligan.cli import run
from tests.commands import commands
from tests.evals.support import task_data
from tests.models.server import ModelServer
from tests.promises.stored import unpack
from tests.promises.write_release import MODE, scripted_model

NOT_SCRIPTED = {
    ("diagnose", "probe"): "It needs a model's weights.",
    ("mcp",): "It speaks its own protocol, and has no --json.",
}

_FIXED = "mulligan.demo.agents:fixed"
_WORSE = "mulligan.demo.agents:over_corrected"
_ONE_TASK = f"shop.benchmark.json --agent {_FIXED} --task fair-fee-stays"
_IMPROVE = "--agent improving:answer --model improving:propose"
SCRIPT = f"""
doctor
import log.jsonl trace.json broken.jsonl
import log.jsonl --dry-run
conversations list
conversations list --search order
conversations show H-9042
conversations export exported.jsonl
tools list
tools set list_incidents --kind read
review
review --model openai:test-model --sample 2 --dry-run
review --model openai:test-model --sample 6 --batch batch
review --model openai:test-model --sample 6
findings add H-9043 --step 2 --mode Loop --reason Again.
findings add H-9046 --step 2 --mode Loop --reason Again.
findings list --all
findings voided
findings confirm 1
findings dismiss 1 --undo
labels import labels.csv
labels score
rules test rules.toml
rules draft policy.md --model openai:test-model --dry-run
rules draft policy.md --model openai:test-model
rules drafts
rules reject Unseen
rules accept Unseen
annotate --with detectors --dry-run
annotate --with detectors
annotators score
annotators score --conversation H-9042
annotators score scores.csv
annotators import saved.csv --price saved=0.01
annotators threshold saved
annotators threshold saved --at 0.6
modes list --all
modes list --by week
modes show '{MODE}'
modes queue Loop
modes confirm Loop H-9042 --no
modes discover --model openai:test-model --dry-run
modes decide Loop --fix
modes shipped Loop --at 2026-01-01
status --since 2020-01-01
modes edit Loop --definition Repeats.
modes split '{MODE}' --into Apart --finding 1
modes merge Apart --into '{MODE}'
modes retire Scripted
modes freeze
modes export exported.json
modes import taxonomy.json
tasks list
tasks show fair-fee-stays
tasks make H-9046 --slug made --model openai:test-model --dry-run
tasks make H-9046 --slug made
tasks edit made
tasks vary made
tasks refresh
tasks retire made --reason Done.
tasks import shop.benchmark.json
evals export exported.benchmark.json
evals check shop.benchmark.json
evals run shop.benchmark.json --agent {_WORSE} --baseline baseline.json --out worse
evals run {_ONE_TASK} --max-excess-turns 1
evals run {_ONE_TASK} --dry-run
evals run shop.benchmark.json --agent curious:answer --task fair-fee-stays --out gaps
tasks gaps gaps
tasks fill fair-fee-stays get_order --result '{{}}' --run gaps
evals improve split.json {_IMPROVE} --instructions policy.md --out better.md --trials 1
evals show run
evals regrade good --out regraded
evals training good --out training.jsonl
evals summary run
evals summary outcomes.jsonl
evals compare baseline.json worse
evals accept good accepted.json
evals report worse --baseline baseline.json
diagnose actions outcomes.jsonl --cases
diagnose audit export sample.csv --sample 3
diagnose audit score audited.csv
diagnose efficiency good
diagnose robustness {_ONE_TASK}
diagnose rules --agent curious:answer --count 2 --size 2
findings correct 1 correction.json
workspace copy copied
conversations delete traced
tasks delete made
conversations show nobody
demo
serve --port 0
"""
_REFUSED = "conversations show nobody"

_INPUTS = {
    "broken.jsonl": "{not JSON\n",
    "correction.json": '[{"kind": "agent", "text": "That fee is as agreed."}]',
    "policy.md": "Look an order up first. Be kind.",
    "rules.toml": '[[review.rules]]\nname = "Early"\nnever = "get_order"',
    "labels.csv": "conversation,step,reason\nH-9042,13,Escalates.\nH-9043,,\n",
    "scores.csv": "conversation,mode,reference,small\n"
    + "".join(f"c{n},Loop,{n % 2},0.{3 + n % 5}\n" for n in range(30)),
    "saved.csv": "conversation,mode,reference,saved\nH-9046,Loop,1,0.7\n",
    "audited.csv": "conversation,step,class,correction,reply\n"
    "c,2,ask,ok,Which?\nc,4,ask,refuse,No.",
    "split.json": json.dumps(
        {
            "format": "mulligan.benchmark/v1",
            "tasks": [task_data(slug=split, split=split) for split in ("train", "held_out")],
        }
    ),
    "improving.py": "def propose(request):\n    return 'Refund.'\n"
    "def answer(messages, toolbox):\n    if 'Refund.' in toolbox.instructions:\n"
    "        toolbox.call('refund', {'order_id': 'A100'})\n    return 'Goodbye.'\n",
    "curious.py": "def answer(messages, toolbox):\n"
    "    return str(toolbox.call('get_order', {'order_id': '1'}))\n",
}

# What these fields hold is the user's own JSON.
_USERS_OWN = {"arguments", "result", "parameters", "where", "unless", "metadata", "accepted"}
# The keys of these are names from the data.
_BY_NAME = {"scores", "confusion", "by_mode", "by_failure_mode", "formats", "reasons", "rows"}


def paths(value, path=""):
    field = path.rpartition(".")[2]
    if path:
        yield path
    if field in _USERS_OWN:
        return
    if isinstance(value, list):
        for item in value:
            yield from (each for each in paths(item, f"{path}[]") if each != f"{path}[]")
    elif isinstance(value, dict):
        is_data = field in _BY_NAME or not all(re.fullmatch(r"[a-z_][a-z0-9_]*", k) for k in value)
        for key, item in value.items():
            yield from paths(item, f"{path}.{'*' if is_data else key}")


def script():
    """Each line's command, and all of its words."""
    known = commands()
    for words in map(shlex.split, SCRIPT.strip().splitlines()):
        yield max((name for name in known if name == tuple(words[: len(name)])), key=len), words


def json_lines():
    unpack(Path(__file__).with_name("0.1.0"))
    write_inputs()
    others = {name: value for name, value in os.environ.items() if not name.startswith("MULLIGAN_")}
    editor = {"VISUAL": f'"{sys.executable}" -c pass'}
    with (
        ModelServer(scripted_model) as server,
        mock.patch.dict(os.environ, others | server.environment | editor, clear=True),
    ):
        for name, words in script():
            printed = _served(words) if name == ("serve",) else _printed(words)
            yield from (f"{' '.join(name)} {path}" for path in paths(printed))


def write_inputs():
    for name, text in _INPUTS.items():
        Path(name).write_text(text, encoding="utf-8")
    steps = [
        {"kind": "user", "text": "Cancel it."},
        {"kind": "call", "tool": "cancel", "arguments": {}, "result": "Cancelled."},
        {"kind": "agent", "text": "It is cancelled."},
    ]
    logs = (
        {"id": f"o{n}", "steps": steps, "model": "m", "gold_tools": ["cancel"]}
        | {"outcome": {"task": f"t{n}", "trial": 0, "reward": n}}
        for n in (0, 1)
    )
    Path("outcomes.jsonl").write_text("\n".join(map(json.dumps, logs)), encoding="utf-8")


def _printed(words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = run([*words, "--json"])
    expected = [2] if words == _REFUSED.split() else [0, 1, 3]
    assert code in expected, f"{words}: {err.getvalue()}"
    return json.loads(out.getvalue())


def _served(words):
    command = [sys.executable, "-m", "mulligan", *words, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            text = ""
            for line in server.stdout:
                text += line
                if line.startswith("}"):
                    break
            return json.loads(text)
        finally:
            server.kill()
