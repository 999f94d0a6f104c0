PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
AXE_VERSION := 4.14.1
INSPECT_VERSION := 0.3.298
SCOUT_VERSION := 0.7.1
INSPECT := build/inspect-$(INSPECT_VERSION)-scout-$(SCOUT_VERSION)
DATA ?= ../shared/data

.PHONY: demo test test-full bench schema docs

demo: .venv/.base
	$(BIN)/mulligan demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto

test-full: .venv/.local-model build/axe-core
	tests/install-programs
	$(BIN)/pytest -m slow --numprocesses auto --dist loadfile
	$(BIN)/pytest --database postgres --numprocesses auto -m ""

# Each one runs, even after another has missed a target.
bench: .venv/.dev $(INSPECT)/.installed
	missed=0; for benchmark in \
		"start_up.py $(INSPECT)/bin/python" \
		"scale.py $(DATA) $(INSPECT)/bin/python" \
		"growth.py" \
		"large_tasks.py" \
		"fence_cost.py" \
		"rules_cost.py $(DATA)" \
		"guard_cost.py $(DATA)" \
		"harness_cost.py $(INSPECT)/bin/python" \
		"kills.py $(DATA)"; \
	do $(BIN)/python benchmarks/$$benchmark || missed=1; done; exit $$missed

schema: .venv/.base
	$(BIN)/python -m tests.benchmark_schema > docs/reference/benchmark.schema.json

docs: .venv/.dev
	$(BIN)/python -m tests.manual.write_commands

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@

.venv/.local-model: .venv/.dev
	$(INSTALL) --editable '.[dev,local-model,probe]'
	touch $@

build/axe-core:
	mkdir -p build
	cd build && tar -xzf "$$(npm pack --silent axe-core@$(AXE_VERSION))" && mv package axe-core

# Apart from .venv, so that Inspect's dependencies cannot change Mulligan's. Both get the same
# version of the OpenAI client.
$(INSPECT)/.installed: | .venv/.dev
	$(PYTHON) -m venv $(INSPECT)
	$(INSPECT)/bin/python -m pip install --quiet inspect-ai==$(INSPECT_VERSION) \
		inspect-scout==$(SCOUT_VERSION) openai==$$($(BIN)/python -c "import openai; print(openai.__version__)")
	touch $@
