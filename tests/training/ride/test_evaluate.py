"""Evaluation of a model whose answer is known: it predicts a tenth of the left rail's shape."""

import numpy as np
import polars as pl
import pytest

from railcast.errors import InputError
from railcast.ride.model import Input, RideCard, RideModel
from railcast.ride.samples import BODY
from railcast_training.export import export
from railcast_training.graph import Graph
from railcast_training.ride.data import Recording
from railcast_training.ride.evaluate import evaluate_ride
from railcast_training.simulate.track import simulate_track

RAILS = {"vertical": "level_left_mm", "lateral": "alignment_left_mm"}
VERTICAL, LATERAL = (pl.col(BODY[axis]) for axis in RAILS)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    graph = Graph()
    samples = graph.input("samples", ["batch", 2, "sample"])
    graph.output("predicted", samples * 0.1, ["batch", 2, "sample"])
    card = RideCard(
        structure="a gain",
        trained_on="nothing",
        scores={},
        inputs=[Input(name, "mm", -50, 50) for name in RAILS.values()],
        axes={axis: [name] for axis, name in RAILS.items()},
        feedback="none",
        warm_up_m=0,
    )
    path = tmp_path_factory.mktemp("model") / "gain.onnx"
    return export(graph.model(), card, path, RideModel, lambda model: [])


@pytest.fixture(scope="module")
def run():
    track = simulate_track(12, seed=1, speed_kmh=(100, 180), defects_per_km=2)
    return track.with_columns(**{BODY[axis]: 0.1 * pl.col(name) for axis, name in RAILS.items()})


def evaluate(model, frame):
    return evaluate_ride(model, Recording.from_frame("run", frame))


def test_a_perfect_model_has_no_error_and_finds_every_alert(model, run):
    result = evaluate(model, run)
    assert result.errors["nrmse"].max() < 1e-5
    assert result.comfort["share_within_5_percent"].to_list() == [1, 1]
    alerted = result.alerts.filter(pl.col("measured") > 0)
    assert set(alerted["axis"]) == set(RAILS)
    assert set(alerted["precision"]) == set(alerted["recall"]) == {1}


def test_the_speed_bands_share_out_the_run_after_its_first_100_m(model, run):
    errors = evaluate(model, run).errors.filter(axis="vertical")
    assert errors["speed_kmh"].to_list() == ["all", "80-120", "120-160", "160-200"]
    assert errors["km"][0] == pytest.approx(errors["km"][1:].sum()) == 11.9


def test_a_model_at_half_strength_misses_alerts_and_loses_to_the_linear_filter(model, run):
    result = evaluate(model, run.with_columns(VERTICAL * 2))
    assert result.errors["nrmse"][0] == pytest.approx(0.5, rel=0.01)
    assert result.comfort.filter(index="cc_z")["median_error_percent"][0] == pytest.approx(50)
    alerts = result.alerts.row(0, named=True)
    assert alerts["recall"] < alerts["precision"] == 1
    spectrum = result.spectra.filter(pl.col("wavelength_m") > 2, axis="vertical")
    assert (spectrum["predicted"] / spectrum["measured"]).to_numpy() == pytest.approx(0.25)
    assert any("vertical prediction is no better than a linear" in f for f in result.findings)


def test_an_offset_in_curves_shows_as_bias_whichever_way_they_turn(model, run):
    leaning = run.with_columns(LATERAL + 0.05 * pl.col("curvature_per_km").sign())
    bias = dict(evaluate(model, leaning).curves.select("axis", "bias_ms2").rows())
    assert bias == pytest.approx({"vertical": 0, "lateral": 0.05}, abs=1e-5)


def test_holes_are_left_out_and_an_axis_without_a_sensor_is_named(model, run):
    hole = pl.col("position_m").is_between(3000, 4000, closed="left")
    result = evaluate(model, run.with_columns(pl.when(~hole).then(VERTICAL), LATERAL * np.nan))
    assert result.errors.row(0)[:3] == ("vertical", "all", 10.9)
    assert result.errors["linear_nrmse"][0] < 0.01
    assert any("lateral axis is not scored" in finding for finding in result.findings)


def test_a_short_straight_run_gets_what_scores_it_can(model, run):
    result = evaluate(model, run.head(600).drop("curvature_per_km"))
    assert result.errors["nrmse"][0] < 1e-5
    assert result.errors["linear_nrmse"][0] is None
    assert result.curves.is_empty()
    assert result.spectra.is_empty()


@pytest.mark.parametrize(
    ("dropped", "cause"),
    [(BODY.values(), "no live body_vertical_ms2"), (RAILS.values(), "with level_left_mm")],
)
def test_a_run_with_nothing_to_score_is_refused(model, run, dropped, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(model, run.drop(dropped, strict=False))
