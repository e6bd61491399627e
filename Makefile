PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint pytest

run: .venv/installed
	$(BIN)/yoto run

# mypy uses one core, so it runs beside the tests.
test: .venv/installed
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/installed
	$(BIN)/pytest -q -n 2

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[hf,probes,bo,tensorboard,wandb,mlflow,ray,slurm,bench,dev]'
	touch $@
