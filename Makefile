PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test stack soak bench accuracy models

demo: $(VENV)/.runtime  ## a bundled run and fleet through the shipped models
	$(BIN)/railcast demo --out out

test: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadgroup

stack: $(VENV)/.broker  ## a local broker, a worker, a simulated fleet and its live alerts
	$(BIN)/python deploy/stack.py $(ARGS)

soak: $(VENV)/.test  ## 100 seeded faults on real Kafka
	$(BIN)/python -m benchmarks.soak

bench: $(VENV)/.peers  ## speed, beside each peer
	$(BIN)/python -m benchmarks.speed

accuracy: $(VENV)/.test  ## every accuracy figure in the docs
	$(BIN)/python -m benchmarks.accuracy

models: $(VENV)/.test  ## the shipped models, their cards and the demo's data
	$(BIN)/python -m railcast_training.shipped.ride
	$(BIN)/python -m railcast_training.shipped.wheels
	$(BIN)/python -m railcast_training.shipped.demo

EXTRAS_broker := [broker]
EXTRAS_test := [train,broker,test]
EXTRAS_peers := [train,broker,test,peers]

$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS_$*)'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
