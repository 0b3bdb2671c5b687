PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
SITE := $(CURDIR)/build/site-packages
PYTEST := PYTHONPATH="$(SITE)" "$(BIN)/pytest" -q --numprocesses auto --maxprocesses 4 --dist worksteal
SEED := $(shell date +%s)

.PHONY: demo test fuzz lint docs bench site-packages

demo: $(VENV)/installed
	"$(BIN)/tinygrad-hw" demo

test: site-packages
	$(PYTEST)

# The property tests and the random programs, on new cases.
fuzz: site-packages
	@echo "To repeat this run: make fuzz SEED=$(SEED)"
	$(PYTEST) -m hypothesis --hypothesis-seed $(SEED)

lint: site-packages
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	cd tinygrad_hw/drawing/explorer && npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings .
	"$(BIN)/python" tests/typing/pages.py "$(SITE)/pages"
	cd "$(SITE)" && "$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" tinygrad_hw pages "$(CURDIR)"/tests/typing/layers.py "$(CURDIR)"/tests/typing/ops.py
	cd "$(SITE)" && "$(BIN)/lint-imports" --config "$(CURDIR)/pyproject.toml" --no-cache

docs: $(VENV)/installed
	"$(BIN)/pip" install --quiet --editable ".[docs]"
	"$(BIN)/sphinx-build" --quiet --fail-on-warning docs build/site
	@echo "Open build/site/index.html"

bench: $(VENV)/installed
	"$(BIN)/pip" install --quiet --editable ".[bench]"
	"$(BIN)/python" -m tinygrad_hw.experiments.benchmark

# The package as pip lays it out for users, since mypy does not follow the package-dir mapping. It also keeps
# the tests seeded: Hypothesis draws from the literals of whatever code is loaded from outside site-packages.
site-packages: $(VENV)/dev-tools
	rm -rf build/lib build/bdist.* "$(SITE)"
	"$(BIN)/pip" install --quiet --no-deps --no-build-isolation --target "$(SITE)" .

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/pip" install --quiet --editable .
	touch $@

$(VENV)/dev-tools: $(VENV)/installed
	"$(BIN)/pip" install --quiet --editable ".[dev]"
	touch $@
