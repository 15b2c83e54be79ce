PYTHON ?= python3
BIN := .venv/bin
# From another folder, since pyenv starts no Python here if it lacks the one in .python-version.
ENVIRONMENTS := cd / && $(PYTHON) "$(CURDIR)/tools/environments.py"
# Two processes of one thread each are quicker than one of two.
PYTEST := -m pytest --numprocesses 2 --dist loadfile
test sweep: export OMP_NUM_THREADS = 1

.PHONY: demo test sweep lint pins environments

demo:
	@$(ENVIRONMENTS) demo
	$(BIN)/drivewm demo --out out/demo

environments:
	@$(ENVIRONMENTS) test

test: environments
	$(BIN)/python $(PYTEST) -m "not needs and not pretend_cuda"
	[ ! -x .venv-3.12/bin/python ] || .venv-3.12/bin/python $(PYTEST) -m needs

sweep: environments
	$(BIN)/python $(PYTEST) -m pretend_cuda

lint: environments
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins:
	@$(ENVIRONMENTS) pins
