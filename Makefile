PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.runtime
	$(BIN)/python examples/write_diabetes.py build/diabetes.csv
	$(BIN)/priorfit fit build/diabetes.csv progression --report build/diabetes.html

test: .venv/.development
	$(BIN)/pytest -q -n auto

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.benchmarks
	$(BIN)/python -m benchmarks $(SUITES)
	$(BIN)/python -m benchmarks.publish

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv/.benchmarks: .venv/.development $(wildcard benchmarks/requirements/*.txt)
	$(BIN)/python -m pip install --quiet $(addprefix -r ,$(filter %.txt,$^))
	touch $@
