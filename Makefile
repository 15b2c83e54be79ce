PYTHON ?= python3
BIN := .venv/bin
# From another folder, since pyenv starts no Python here if it lacks the one in .python-version.
ENVIRONMENTS := cd / && $(PYTHON) "$(CURDIR)/tools/environments.py"
IN_3_12 := [ ! -x .venv-3.12/bin/python ] || .venv-3.12/bin/python
# Two processes of one thread each are quicker than one of two.
PYTEST := -m pytest --numprocesses 2 --dist loadfile
test test-slow: export OMP_NUM_THREADS = 1

.PHONY: demo test test-slow lint pins environments

demo:
	@$(ENVIRONMENTS) demo
	$(BIN)/drivewm demo --out out/demo

environments:
	@$(ENVIRONMENTS) test

test: environments
	$(BIN)/python $(PYTEST) -m "not needs and not slow"
	$(IN_3_12) $(PYTEST) -m "needs and not slow"

test-slow: environments
	$(BIN)/python $(PYTEST) -m "slow and not needs"
	$(IN_3_12) $(PYTEST) -m "slow and needs"

lint: environments
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins:
	@$(ENVIRONMENTS) pins
