PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/base
	$(BIN)/skills explore MiniGrid-KeyCorridorS4R3-v0 --layout-seed 0 --sticky 0.25 --steps 2e5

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
