# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.has-opencl
	$(BIN)/armdebug demo

test: .venv/.has-opencl .venv/.extra-test
	$(BIN)/pytest -n auto --dist worksteal -q

lint: .venv/.extra-test .venv/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Installs the peers; each script in benchmarks/ then runs with $(BIN)/python -m benchmarks.NAME.
bench: .venv/.has-opencl .venv/.extra-test .venv/.extra-bench
	$(BIN)/python -m benchmarks.run

.venv/.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q armdebug workloads
	touch $@

.venv/.extra-%: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

# A system driver comes first; where there is none, PoCL's wheel stands in.
FIND_DEVICE := $(BIN)/python -c "from workloads.cl.device import choose_device; choose_device()"
.venv/.has-opencl: .venv/.installed
	$(FIND_DEVICE) 2>/dev/null || $(BIN)/pip install --quiet --editable ".[pocl]" || true
	$(BIN)/armdebug devices >&2
	touch $@
