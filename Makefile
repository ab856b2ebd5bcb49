PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -q

.PHONY: run test test-full compiled lint

run: .venv/.run
	$(BIN)/lanediff run atomics --backend auto

test: compiled
	$(PYTEST) -m 'not full'

# Every test, with those that run a whole corpus.
test-full: compiled
	$(PYTEST)

# The tests start many processes, which would each compile the sources where Python may not cache them.
compiled: .venv/.dev
	$(BIN)/python -m compileall -q backends cases conformance generators reference reports tests/support

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
