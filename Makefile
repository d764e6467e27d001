PYTHON ?= python3
SMOKE_PYTHON ?= $(PYTHON)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: run test lint smoke bench lock

run: .venv/runtime
	@$(BIN)/crewline chat

test: .venv/development
	$(BIN)/pytest --quiet --numprocesses=4 --dist=loadgroup $(ARGS)

lint: .venv/development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke: .venv/development
	tests/smoke.sh $(BIN)/uv $(SMOKE_PYTHON)

bench: .venv/development
	$(BIN)/python -m benchmarks $(ARGS)

lock: .venv/development
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("crewline needs Python 3.11 or later: make PYTHON=python3.12")'
	@$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/runtime: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing crewline into .venv. This happens once." >&2
	@$(INSTALL) --editable . </dev/null >&2
	@touch $@

.venv/development: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch .venv/runtime $@
