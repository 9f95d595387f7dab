import numpy as np
import polars as pl
import pytest

from railcast.errors import ModelError
from railcast.modelfile import SHIPPED
from railcast.wheels.engine import WheelEngine
from railcast.wheels.fleet import assess_fleet
from railcast.wheels.model import WheelModel
from railcast_training.shipped.wheels import simulate_examples
from railcast_training.wheels.fit import predict
from railcast_training.wheels.net import WearNet
from railcast_training.wheels.scores import in_band
from railcast_training.wheels.train import train_wheels
from tests.wheels.trains import DAY, engine, firing, forecast_of, shift, train

YEAR = 2 * np.pi / 365.25


def seasonal(days):
    """Diameter lost over and above steady wear, on a line that is hard on wheels in winter."""
    return 0.012 * (days + np.sin(YEAR * days) / YEAR)


@pytest.fixture(scope="module")
def fleet():
    trains = pl.concat(train(range(0, 1099, 6), name=f"T{n}", seed=n) for n in range(1, 5))
    return shift(trains, True, diameter_mm=-seasonal(DAY)).with_columns(
        flange_height_mm=pl.lit(None, pl.Float64)
    )


@pytest.fixture(scope="module")
def trained(fleet, tmp_path_factory):
    return train_wheels(fleet, tmp_path_factory.mktemp("model") / "wheels.onnx")


def test_a_trained_model_knows_its_fleet_better_than_the_shipped_one(fleet, trained):
    truth = 835 - 0.008 * (1098 + 90) - seasonal(1098 + 90)
    own, shipped = (
        forecast_of(assess_fleet(each, fleet.filter(train="T1")), "diameter_mm", 90)["p50"]
        for each in (WheelEngine(trained.model), engine())
    )
    assert abs(own - truth) < abs(shipped - truth) / 2
    assert trained.scores["coverage"].is_between(0.7, 0.9).all()


def test_training_names_a_quantity_that_it_could_not_learn(trained):
    assert any("flange_height_mm" in finding for finding in trained.findings)
    assert "flange_height_mm" not in trained.model.card.trained_mm_a_year


def test_a_trained_model_sees_a_whole_train_wear_faster_than_its_fleet(trained):
    readings = shift(train(range(0, 200, 2)), True, flange_thickness_mm=-0.008 * DAY)
    alerts = assess_fleet(WheelEngine(trained.model), readings).alerts
    assert firing(alerts) == {("fast_wear", "flange_thickness_rate")}


def test_a_short_history_of_one_train_is_said_to_be_so(tmp_path):
    findings = train_wheels(train(range(0, 150, 3), cars=4), tmp_path / "wheels.onnx").findings
    assert any("Too few trains" in finding for finding in findings)
    assert any("neither trained nor calibrated" in finding for finding in findings)


def test_too_little_history_is_refused_and_writes_nothing(tmp_path):
    with pytest.raises(ModelError, match="too little history"):
        train_wheels(train([0, 2, 4]), tmp_path / "wheels.onnx")
    assert not list(tmp_path.iterdir())


def test_the_shipped_model_matches_the_code_and_holds_on_unseen_fleets():
    examples = simulate_examples(range(4000, 4012))
    band = WheelModel().predict(examples.features)
    assert band == pytest.approx(predict(WearNet.load(SHIPPED / "wheels.onnx"), examples), abs=1e-3)
    known = ~np.isnan(examples.change)
    assert 0.7 < in_band(band[known], examples.change[known], 0).mean() < 0.9
