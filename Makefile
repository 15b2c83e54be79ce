PYTHON ?= python3
BIN := .venv/bin
# The tested versions need Python 3.11 or later. On 3.10, pip picks from the ranges in pyproject.toml.
PINS := $(shell $(PYTHON) -c 'import sys; print("-c constraints.txt" * (sys.version_info >= (3, 11)))')

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/drivewm demo --out out/demo

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PINS) -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install $(PINS) -e ".[dev,oracles]"
	$(BIN)/pip install --no-deps nuscenes-devkit==1.2.0
	touch $@
