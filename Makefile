# Each target sets up .venv by itself. To use an environment of your own: make VENV=/path/to/it
VENV ?= .venv
PYTHON ?= python3
SITE ?= site
BIN = $(VENV)/bin
PYTEST = -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: quickstart test test-slow test-oldest lint docs reference results

quickstart: $(VENV)/.has-fsl
	$(BIN)/fsl run quickstart

test: $(VENV)/.has-dev-tools
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) -m 'not slow'

# The tests that start other processes, read real data, train at length, or try every recipe.
test-slow: $(VENV)/.has-dev-tools
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) -m slow

# The tests with each dependency at its declared minimum, in an environment of their own.
OLDEST ?= .venv-oldest
test-oldest:
	$(PYTHON) -m venv $(OLDEST)
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml > $(OLDEST)/pins.txt
	$(OLDEST)/bin/python -m pip install --quiet -r $(OLDEST)/pins.txt -e '.[dicom,heic,onnx]' hypothesis pytest-xdist
	OMP_NUM_THREADS=1 $(OLDEST)/bin/python $(PYTEST)

lint: $(VENV)/.has-dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: $(VENV)/.has-dev-tools
	$(BIN)/mkdocs build --site-dir $(SITE)

reference: $(VENV)/.has-fsl
	$(BIN)/python docs/make_reference.py docs/reference/options.md

results: $(VENV)/.has-fsl
	$(BIN)/python benchmarks/results page

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-fsl: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-dev-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.has-fsl
