PYTHON ?= python3
BIN := .venv/bin
STORE ?= crosscam-store

.PHONY: setup test lint demo

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: setup
	@test -n '$(SOURCES)' || { echo 'Name your recordings: make demo SOURCES="a.mp4 b.mp4"' >&2; exit 2; }
	$(BIN)/crosscam run $(SOURCES) --store $(STORE)
	$(BIN)/crosscam identities --store $(STORE)
	@echo 'To use crosscam directly: . $(BIN)/activate'
