# `make demo` and `make test` set up all they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin
BENCH_DIR ?= build/bench
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
BUILD_INPUTS := pyproject.toml setup.py $(shell find compiler -name '*.pyx')

# Packages are installed without bytecode, and compiled when first used. It must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-installs lint bench clean

demo: .venv/core
	$(BIN)/python examples/demo.py

test: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(ONE_THREAD) $(BIN)/pytest -n auto --dist worksteal

# Installs the wheel, the sdist and a git URL into fresh environments, on Python 3.11 to 3.13.
test-installs: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest tests/deploy/installs.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev .venv-peers/peers
	$(BIN)/python -m benchmarks.forests.prepare $(BENCH_DIR) reference
	$(ONE_THREAD) $(PEERS)/python -m benchmarks.forests.compare $(BENCH_DIR) reference --sizes 1,100,10000

clean:
	rm -rf .venv .venv-peers build dist

$(BIN)/python $(PEERS)/python:
	$(PYTHON) -m venv $(@:/bin/python=)

.venv/core: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/dev: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/core

# The peers read our pickles, so they get the same scikit-learn.
.venv-peers/peers: benchmarks/requirements.txt .venv/dev | $(PEERS)/python
	$(PEERS)/pip install --quiet -r $< $$($(BIN)/pip freeze | grep '^scikit-learn==')
	touch $@
