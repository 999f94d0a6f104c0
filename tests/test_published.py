"""What is published beside the code must match it."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema

import mulligan

ROOT = Path(__file__).parents[1]
SCHEMA = ROOT / "docs/reference/benchmark.schema.json"


def test_the_json_schema_is_current():
    made = subprocess.check_output([sys.executable, "-m", "tests.benchmark_schema"], cwd=ROOT)
    assert json.loads(SCHEMA.read_text()) == json.loads(made), "run: make schema"


def test_the_json_schema_accepts_the_shared_example(shared):
    example = json.loads((shared / "examples/shipping-fee.benchmark.json").read_text())
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    assert [error.message for error in validator.iter_errors(example)] == []


def test_every_public_name_loads():
    assert all(getattr(mulligan, name).__name__ == name for name in mulligan.__all__)


def test_starting_up_loads_no_heavy_library():
    code = "import sys, mulligan.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "sqlalchemy", "fastapi", "openai", "pydantic_ai"} & set(loaded)
