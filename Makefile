PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 4
KILLS ?= 1000
BIN := $(VENV)/bin
# Many tests wait, so there are more workers than cores. One that is done takes tests from another.
# Their agents run `python3`, which on the machine's own PATH may be a version manager's slow script.
PYTEST := env -u PYTHONDONTWRITEBYTECODE PATH="$(abspath $(BIN)):$$PATH" pytest -n $(WORKERS) --dist worksteal
PEERS := mitmproxy@11.0.2 inspect-ai@0.3.298

.PHONY: demo test test-slow lint clients bench bench-clock bench-scan chaos truth real-model compiled

demo: compiled
	@$(BIN)/hardknock-chaos run campaigns/quickstart.yaml

test: $(VENV)/.dev-installed compiled
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev-installed compiled
	$(PYTEST) -m slow

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clients: $(VENV)/.dev-installed
	benchmarks/clients/install.sh

bench: compiled $(PEERS:%=$(VENV)/peers/%.installed)
	@$(BIN)/python -m benchmarks.harness $(ROWS)

bench-clock: clients compiled
	@$(BIN)/python -m benchmarks.clock $(ROWS)

bench-scan: clients compiled
	@$(BIN)/python -m benchmarks.scan $(ROWS)

chaos: compiled
	@$(BIN)/python -m benchmarks.self_chaos --kills $(KILLS)

truth: compiled
	@$(BIN)/python -m benchmarks.truth

real-model: clients compiled
	benchmarks/real_model/install.sh
	@$(BIN)/python -m benchmarks.real_model

# As an installed package is. Where PYTHONDONTWRITEBYTECODE is set, every start would compile it anew.
compiled: $(VENV)/.runtime-installed
	@$(BIN)/python -m compileall -q hardknock_chaos

$(VENV)/peers/%.installed: PEER = $(@D)/$(firstword $(subst @, ,$*))
$(VENV)/peers/%.installed: | $(BIN)/pip
	$(BIN)/python -m venv $(PEER)
	$(PEER)/bin/pip install --quiet --disable-pip-version-check $(subst @,==,$*)
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.runtime-installed
