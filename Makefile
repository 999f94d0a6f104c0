PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-full schema

demo: .venv/.base
	$(BIN)/mulligan demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto

test-full: .venv/.dev
	$(BIN)/pytest -m slow

schema: .venv/.base
	$(BIN)/python -c "import json; from mulligan.core.task import Benchmark; \
	print(json.dumps(Benchmark.model_json_schema(), indent=1))" > docs/benchmark.schema.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@
