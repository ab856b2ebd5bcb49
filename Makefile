PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/.run
	$(BIN)/lanediff run atomics --backend auto

# The tests start many processes, which would each compile the sources where Python may not cache them.
test: .venv/.dev
	$(BIN)/python -m compileall -q backends conformance generators reference reports
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -q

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
