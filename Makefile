PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -q

.PHONY: run test test-full compiled lint floors

run: .venv/.run
	$(BIN)/lanediff run atomics --backend auto

test: compiled
	$(PYTEST) -m 'not full'

# Every test, with those that run a whole corpus or take seconds.
test-full: compiled
	$(PYTEST)

# The tests start many processes, which would each compile the sources where Python may not cache them.
compiled: .venv/.dev
	$(BIN)/python -m compileall -q backends cases conformance generators reference reports tests/support

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Every dependency at its lower bound, which means CUDA 12, under a few tests that between them use each.
FLOORS := build/floors
SAMPLE := tests/api/test_strategies.py tests/own/test_narrow_floats.py tests/cli/test_browse_commands.py \
	tests/gate/test_shards_and_reports.py \
	tests/gate/test_pytest_plugin.py::test_an_unrelated_run_stays_green_and_imports_nothing \
	tests/gate/test_pytest_plugin.py::test_what_is_collected \
	tests/fuzz/test_cluster.py::test_losing_the_scheduler_ends_the_campaign \
	tests/plugins/test_opencl.py::test_a_stray_store_comes_back_in_the_guard_bytes \
	tests/plugins/test_webgpu.py::test_an_open_lane_is_skipped_and_a_stray_store_is_seen

floors:
	$(PYTHON) -m venv $(FLOORS)
	$(PYTHON) .ci/floors.py > $(FLOORS)/constraints.txt
	$(FLOORS)/bin/pip install -q --no-compile -c $(FLOORS)/constraints.txt -e '.[dask,opencl,webgpu]'
	$(FLOORS)/bin/lanediff run --help > /dev/null
	$(FLOORS)/bin/lanediff run examples/own-kernel.yaml --backend nvrtc-cpu
	$(FLOORS)/bin/pytest -q $(SAMPLE)

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
