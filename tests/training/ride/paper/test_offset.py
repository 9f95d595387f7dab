import numpy as np
import pytest

from railcast_training.ride.paper.offset import WINDOW, FeedForward

NAMES = ["speed_kmh", "cant_mm", "curvature_per_km"]


def curving(speed_kmh, cant_mm, curvature_per_km):
    inputs = np.tile([[speed_kmh], [cant_mm], [curvature_per_km]], 4 * WINDOW)
    unbalanced = (speed_kmh / 3.6) ** 2 * curvature_per_km / 1000 - 9.81 * cant_mm / 1500
    return inputs, np.full((1, 4 * WINDOW), unbalanced)


def test_the_offset_in_an_unseen_curve_goes_and_the_sway_stays():
    seen = np.random.default_rng(0).uniform([60, -100, -1], [160, 100, 1], (12, 3))
    path = FeedForward.fit([curving(*curve) for curve in seen], NAMES)
    inputs, steady = curving(200.0, 120.0, 0.4)
    truth = steady + 0.2 * np.sin(2 * np.pi * np.arange(4 * WINDOW) / 50)

    corrected = path.correct(inputs, truth + 0.5)
    assert corrected[:, WINDOW:] == pytest.approx(truth[:, WINDOW:], abs=1e-3)
