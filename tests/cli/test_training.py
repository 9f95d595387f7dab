"""From simulated data to a model and its scores, through the command line."""

import json

import pytest
from typer.testing import CliRunner

from railcast.cli import app


@pytest.fixture
def railcast(tmp_path, monkeypatch):
    """In this process, so that torch is imported once."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        done = CliRunner().invoke(app, command, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    return run


def tables(done):
    return {json.loads(line)["table"] for line in done.stdout.splitlines()}


def test_a_simulated_run_is_trained_on_evaluated_and_compared(railcast, tmp_path):
    railcast("simulate ride --km 2 --speed 150 200 --out run.csv")

    trained = railcast("train ride run.csv --minutes 0.05 --speed 100 --out coach.onnx")
    assert "Wrote coach.onnx, trained on 2.0 km" in trained.stdout
    assert "--speed was not used" in trained.stderr

    scored = railcast("evaluate ride run.csv --model coach.onnx --out scores --json")
    assert {"Errors", "Comfort"} <= tables(scored)
    assert (tmp_path / "scores" / "evaluation.html").exists()

    compared = railcast("compare ride run.csv --minutes 0.02 --input level_left_mm --json")
    assert "Ranked on validation data" in tables(compared)


def test_a_simulated_fleet_is_planned_and_backtested(railcast):
    railcast("simulate wheels --trains 1 --cars 1 --years 2 --out fleet.csv")

    planned = railcast("wheels fleet.csv --out plan").stdout
    assert "Due within a year" in planned
    assert "resolved" not in planned

    assert tables(railcast("evaluate wheels fleet.csv --json")) == {"Errors in mm", "Warnings"}
