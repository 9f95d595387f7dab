PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
measure = for name in $(1); do $(BIN)/python -m benchmarks.$$name || exit; done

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
	$(call measure,closed_loop levenberg_marquardt commands streaming)

accuracy: $(VENV)/.test  ## every accuracy figure in the docs
	$(call measure,ride_accuracy ride_alerts ride_paper wheel_accuracy wheel_paper simulators)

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
