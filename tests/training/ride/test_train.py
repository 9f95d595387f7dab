"""Training, on a vehicle of two axles and one spring that is quick to learn."""

import itertools

import numpy as np
import pytest
from scipy import signal

from railcast.errors import ConfigError, InputError, ModelError
from railcast_training.ride.data import Recording
from railcast_training.ride.default import fit
from railcast_training.ride.train import train_ride

VERTICAL = "body_vertical_ms2"


def two_axle_run(km=3.0, probe="level_left_mm", ahead=0, kmh=(120, 220)):
    """The leading axle runs `ahead` samples before the sensor, and the other 10 m behind it."""
    count = round(km * 4000)
    level = signal.lfilter(*signal.butter(3, 0.05), np.random.default_rng(0).normal(0, 8, count))
    speed = np.interp(np.sin(np.arange(count) / 450), (-1, 1), kmh)
    times = np.cumsum(0.9 / speed)
    ticks = np.arange(0, times[-1], 0.002)
    wheels = np.interp(ticks, times, np.roll(level, -ahead) + np.roll(level, 40 - ahead))
    body = signal.lfilter(*signal.bilinear([0.1, 0, 0], [1, 6, 90], fs=500), wheels)
    channels = {"speed_kmh": speed, probe: level, VERTICAL: np.interp(times, ticks, body)}
    channels = {name: values.astype(np.float32) for name, values in channels.items()}
    return Recording("run.csv", {"position_m": np.arange(count) * 0.25, **channels})


@pytest.fixture(autouse=True)
def steps_of_a_second(monkeypatch):
    """A clock that moves when it is read, so that a busy machine trains the same model."""
    monkeypatch.setattr(fit, "now", itertools.count().__next__)


@pytest.fixture
def train(tmp_path):
    def train(run, steps=5, **options):
        return train_ride([run], tmp_path / "ride.onnx", minutes=steps / 60, **options)

    return train


def test_at_varying_speed_the_model_leaves_a_linear_filter_far_behind(train):
    shares = []
    trained = train(two_axle_run(), steps=150, progress=shares.append)
    ((axis, nrmse, linear, *_),) = trained.table.rows()
    assert nrmse < 0.1
    assert nrmse < linear / 3
    assert trained.model.card.scores == {f"nrmse_{axis}": pytest.approx(nrmse, abs=1e-4)}
    assert trained.model.card.axes == {"vertical": ["speed_kmh", "level_left_mm"]}
    assert len(shares) <= 150
    assert shares[-1] == 1


def test_a_look_ahead_reaches_an_axle_ahead_of_the_sensor(train):
    run = two_axle_run(probe="laser", ahead=40, kmh=(200, 200))
    trained = train(run, steps=100, inputs=["laser"], look_ahead_m=11)
    assert trained.model.card.scores["nrmse_vertical"] < 0.15
    assert trained.model.card.look_ahead > 44


def test_a_model_no_better_than_a_linear_filter_says_so(train):
    findings = train(two_axle_run()).findings
    assert any("vertical axis the model is no better than a linear" in each for each in findings)


def test_a_short_run_and_a_constant_axis_are_named(train):
    run = two_axle_run(km=0.8)
    run.channels["body_lateral_ms2"] = np.zeros(len(run), np.float32)
    trained = train(run)
    assert "body_lateral_ms2 is left out: it is constant" in trained.findings[0]
    assert "Only 0.8 km is usable" in trained.findings[1]
    assert list(trained.model.card.axes) == ["vertical"]


def test_too_little_data_is_refused(train):
    with pytest.raises(ModelError, match=r"run\.csv: too little data: 0\.30 km"):
        train(two_axle_run(km=0.3))


def test_a_run_full_of_holes_is_refused_with_the_channel_to_blame(train):
    run = two_axle_run()
    run.channels["level_left_mm"][::500] = np.nan
    with pytest.raises(ModelError, match=r"level_left_mm is missing from 0\.2% of samples"):
        train(run)


def test_a_constant_target_is_refused(train):
    run = two_axle_run()
    run.channels[VERTICAL][:] = 0.1
    with pytest.raises(ModelError, match=r"run\.csv: nothing to learn: .* constant"):
        train(run)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"inputs": ["laser"]}, InputError, "there is no column laser"),
        ({"inputs": [VERTICAL]}, InputError, "is to be predicted, so it cannot be an input"),
        ({"look_ahead_m": 500}, ConfigError, "look-ahead must be from 0 to 30 m"),
    ],
)
def test_impossible_options_are_refused(train, options, error, words):
    with pytest.raises(error, match=words):
        train(two_axle_run(), **options)
