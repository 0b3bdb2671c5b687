PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/installed
	$(BIN)/tinygrad-hw demo

test: $(VENV)/dev-tools
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4

# mypy does not follow the package-dir mapping, so it reads the tree as pip lays it out.
lint: $(VENV)/dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --target build/typed .
	cd build/typed && $(abspath $(BIN))/mypy --config-file $(CURDIR)/pyproject.toml tinygrad_hw

bench: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m tinygrad_hw.experiments.benchmark

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/dev-tools: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
