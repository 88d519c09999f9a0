PYTHON ?= python3
BIN := .venv/bin
# The public corpora; docs/training.md says where they come from. Only bench and models need them.
CORPORA ?= ../shared/data

.PHONY: demo test lint soak bench models schemas

demo: .venv/has-demo
	$(BIN)/dfutag demo

test: .venv/has-test
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

soak: .venv/has-test
	$(BIN)/python -m tests.support.soak

# Quix Streams needs older versions of some libraries, so the benchmarks have an environment of their own.
bench:
	$(PYTHON) -m venv .venv/bench
	.venv/bench/bin/pip install --quiet --editable ".[bench]"
	.venv/bench/bin/python -m benchmarks $(CORPORA) $(ONLY)

models: .venv/has-models
	$(BIN)/python -m dfutag_models.english.recipe $(CORPORA)/ewt
	$(BIN)/python -m dfutag_models.email.recipe $(CORPORA)/email-acts
	$(BIN)/python -m dfutag_models.swda.recipe $(CORPORA)/swda

schemas: .venv/has-demo
	$(BIN)/python -m dfutag.schema_files schemas

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
