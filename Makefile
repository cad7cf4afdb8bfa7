PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin

.PHONY: demo test test-slow test-platforms lint bench bench-env

demo: .venv/demo
	$(BIN)/recsys demo
	@echo "The recsys command is in $(BIN). To put it on your PATH: . $(BIN)/activate"

test: .venv/dev
	$(BIN)/pytest -n 2 -m "not slow and not node"

test-slow: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile -m slow

test-platforms: .venv/dev
	$(BIN)/pytest -m node

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint sql recsys

bench: .venv/bench
	$(BIN)/python -m benchmarks.performance.rebuild $(DATA) $(OPTIONS)

bench-env: .venv/bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.venv/demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[demo]'
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[demo,django,evaluate,native,parquet,spark]' --group dev
	touch $@

# implicit has no wheel for Python 3.15, and its source builds only without CUDA.
.venv/bench: pyproject.toml constraints.txt | $(BIN)/python
	IMPLICIT_DISABLE_CUDA=1 $(INSTALL) --editable '.[demo,evaluate,native,parquet]' --group bench
	touch $@
