# Each target makes the virtual environment that it needs. They take only Python and a C compiler.
PYTHON ?= python3
VENV ?= .venv

bin := $(abspath $(VENV))/bin
native := CMakeLists.txt pyproject.toml $(wildcard python/fuser/runtime/native/*)

export PATH := $(bin):$(PATH)
# The tests start hundreds of processes, and each would compile all of the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long lint lit pytest clean

demo: $(VENV)/.installed
	$(bin)/python examples/rope.py

# Side by side, as mypy alone would leave a core idle.
test: $(VENV)/.installed-test
	$(MAKE) --no-print-directory --jobs 2 lint lit pytest

test-long: export PYTEST_ADDOPTS += --long
test-long: test

lint: $(VENV)/.installed-test
	$(bin)/ruff check
	$(bin)/ruff format --check
	$(bin)/mypy -p fuser

lit: $(VENV)/.installed-test
	$(bin)/lit --succinct --verbose test

pytest: $(VENV)/.installed-test
	$(bin)/pytest --numprocesses 2 --dist worksteal

clean:
	rm -rf build dist .mypy_cache .pytest_cache .ruff_cache

$(bin)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(native) | $(bin)/python
	$(bin)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-test: $(native) | $(bin)/python
	$(bin)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable '.[test]'
	touch $@ $(VENV)/.installed
