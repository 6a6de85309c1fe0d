PYTHON ?= python3
BIN := .venv/bin
FLOORS := build/floors

.PHONY: demo test test-floors lint messages

demo: .venv/installed
	$(BIN)/wenlei demo

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

# One walk through the product, on the lowest versions that pyproject.toml allows.
test-floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/python .ci/floors.py > $(FLOORS)/constraints.txt
	$(FLOORS)/bin/pip install -q --no-compile -c constraints.txt -c $(FLOORS)/constraints.txt \
		'.[llm,parquet]' babel httpx hypothesis pytest
	$(FLOORS)/bin/python -m pytest tests/deploy/test_dependencies.py tests/llm/test_failures.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Updates and compiles the Chinese catalogues, and lists what is still to translate.
messages: | $(BIN)/pybabel
	$(BIN)/python tools/catalogues.py

$(BIN)/pybabel:
	$(MAKE) .venv/installed-dev

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
