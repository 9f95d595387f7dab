import numpy as np
import pytest

from railcast.errors import ModelError
from railcast_training.ride import scores
from railcast_training.ride.scores import Fir, fit_fir, score


def test_scores_follow_their_definitions_and_skip_unknown_samples():
    measured = np.array([1.0, -1.0, 1.0, -1.0, np.nan, 5.0])
    predicted = np.array([0.5, -0.5, 0.5, -0.5, 9.0, np.nan])
    assert score(predicted, measured) == scores.Scores(nrmse=0.5, mse=0.25, mae=0.5, r=1.0)


def test_a_constant_measurement_has_an_error_but_no_nrmse():
    result = score(np.array([0.1, 0.2, 0.3]), np.full(3, 0.1))
    assert result.mae == pytest.approx(0.1)
    assert np.isnan([result.nrmse, result.r]).all()


def test_a_known_filter_is_recovered_across_stretches_and_pieces(monkeypatch):
    monkeypatch.setattr(scores, "PIECE", 97)
    rng = np.random.default_rng(0)
    true = Fir(rng.normal(size=(2, 3, 8)), np.array([0.5, -2.0]))
    inputs = [rng.normal(size=(3, length)) for length in (300, 5, 200)]
    fitted = fit_fir([(each, true.predict(each)) for each in inputs], taps=8)
    np.testing.assert_allclose(fitted.weights, true.weights, atol=1e-5)
    np.testing.assert_allclose(fitted.offset, true.offset, atol=1e-5)


def test_repeated_constant_and_dead_channels_do_no_harm():
    level = np.random.default_rng(0).normal(size=500)
    inputs = np.stack([level, level, np.full(500, 300.0), np.zeros(500)])
    target = np.roll(level, 3)[None]
    predicted = fit_fir([(inputs, target)], taps=8).predict(inputs)
    assert score(predicted[0, 8:], target[0, 8:]).nrmse < 1e-4


def test_stretches_shorter_than_the_filter_are_refused():
    with pytest.raises(ModelError, match="too little data"):
        fit_fir([(np.ones((1, 10)), np.ones((1, 10)))])
