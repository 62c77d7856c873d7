PYTHON ?= python3
BIN := .venv/bin
# The first free name, so that a second demo leaves the first alone.
DEMO := $(shell run=runs/demo; n=1; while [ -e $$run ]; do n=$$((n + 1)); run=runs/demo-$$n; done; echo $$run)

.PHONY: demo test lint

demo: .venv/base
	$(BIN)/skills explore MiniGrid-KeyCorridorS4R3-v0 --layout-seed 0 --sticky 0.25 --steps 2e5 --out $(DEMO)
	$(BIN)/skills report $(DEMO)

test: .venv/dev
	$(BIN)/python -m pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/base: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev: .venv/base
	$(BIN)/pip install -q -c constraints.txt -e ".[dev,atari,mujoco]"
	touch $@
