PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-all lint bench systems

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/unicorn demo

systems: setup
	$(BIN)/python -m unicorn_systems.install $(NAMES)

test: SELECTION = -m "not slow"
# Many tests start the real command, which is much quicker once it is compiled.
test test-all: setup
	$(BIN)/python -m compileall -q unicorn
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(SELECTION)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/bench-installed: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m pip install --quiet --no-deps hebo
	touch $@

# DATA is the folder of recorded systems. ARGS goes to the first benchmark, which then runs alone.
bench: .venv/bench-installed
	$(BIN)/python -m experiments.bench $(if $(DATA),--data "$(DATA)") $(ARGS)
ifndef ARGS
	$(BIN)/python -m experiments.discovery
	$(BIN)/python -m experiments.fronts
	$(BIN)/python -m experiments.transfer experiments/results/transfer.jsonl $(if $(DATA),--recorded "$(DATA)")
endif
