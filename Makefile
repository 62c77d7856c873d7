PYTHON ?= python3
BIN := .venv/bin
# The first free name, so that a second demo leaves the first alone.
DEMO := $(shell run=runs/demo; n=1; while [ -e $$run ]; do n=$$((n + 1)); run=runs/demo-$$n; done; echo $$run)

.PHONY: demo test lint check-wheel

demo: .venv/base
	$(BIN)/skills explore MiniGrid-KeyCorridorS4R3-v0 --layout-seed 0 --sticky 0.25 --steps 2e5 --out $(DEMO)
	$(BIN)/skills report $(DEMO)

test: .venv/dev
	$(BIN)/python -m pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Builds the wheel, and runs it from outside the checkout.
check-wheel: .venv/base
	set -e; bin="$$PWD/$(BIN)"; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; rm -rf build; \
	"$$bin/pip" wheel -q --no-deps -w "$$away" .; \
	"$$bin/pip" install -q --no-deps --target "$$away/site" "$$away"/*.whl; \
	cd "$$away"; export PYTHONPATH="$$away/site"; test -f site/skills/py.typed; \
	"$$bin/python" -c "import os, skills.envs as envs; assert os.path.samefile(envs.__path__[0], 'site/skills/envs')"; \
	site/bin/skills explore MiniGrid-Empty-5x5-v0 --steps 1000 --no-progress --out run; \
	site/bin/skills train ppo CartPole-v1 --steps 500 --gif-seconds 0 --no-progress; \
	site/bin/skills report run

.venv/base: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev: .venv/base
	$(BIN)/pip install -q -c constraints.txt -e ".[dev,atari,mujoco,ray]"
	touch $@
