# Needs only Python 3.11 or later, pip, git and make. Everything is installed under .venv/.
PYTHON ?= python3
# To test on another Python: make test PYTHON=python3.15 VENV=.venv/3.15 [TESTS=tests/facts/test_facts.py]
VENV := .venv
BIN := $(VENV)/bin
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: demo test setup lint rule-index pins

demo: $(VENV)/.product
	$(BIN)/smellscan check fixtures/demo --python $(VENV) --fail-on never

# The tests start the command hundreds of times, which is slow without bytecode.
test: setup
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest $(TESTS)

setup: $(VENV)/.development .venv/libraries/.installed .venv/older-libraries/.installed

lint: $(VENV)/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/smellscan check --python $(VENV) --fail-on note

# Rewrites docs/rules.md from the rule book.
rule-index: $(VENV)/.product
	$(BIN)/python tests/rule_index.py

# Rewrites requirements-dev.txt and .ci/managers.txt from pyproject.toml, keeping the pins that
# still fit. Needs uv.
pins:
	uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements-dev.txt
	uv pip compile --quiet --group managers --universal --python-version 3.11 \
		--no-header --no-annotate --output-file .ci/managers.txt

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml requirements-dev.txt | $(VENV)/pyvenv.cfg
	$(BIN)/python $(INSTALL) --constraint requirements-dev.txt --editable .
	$(BIN)/python -m compileall -q smellscan
	@touch $@

$(VENV)/.development: $(VENV)/.product
	$(BIN)/python $(INSTALL) --requirement requirements-dev.txt
	@touch $@

# The third-party packages that fixtures are checked against, and earlier major versions of some.
.venv/%/.installed: fixtures/%.txt | $(VENV)/pyvenv.cfg
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --no-compile --no-deps --requirement $<
	@touch $@
