import numpy as np
import pytest

from railcast.ride.engine import RideEngine
from railcast.ride.samples import Run
from tests.ride.runs import VERTICAL, ride, toy_coach, track

FAULT = 12_000  # the sample at which the vehicle changes


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return RideEngine(toy_coach(tmp_path_factory.mktemp("own"), gain=3))


def measuring(own, change, until=None):
    """A run whose measured acceleration is the predicted, until `change` is made to it."""
    run = track(7)
    measured = np.nan_to_num(ride(own, run).column("vertical"))
    measured[FAULT:until] = change(measured[FAULT:until])
    noise = np.random.default_rng(0).normal(0, 0.01, len(run))
    run.channels[VERTICAL] = np.float32(measured + noise)
    return run


def disagreements(result):
    return [alert for alert in result.alerts() if alert.rule.endswith("agreement")]


def livelier(signal):
    return signal + 0.7 * signal[::-1]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (livelier, "suspension"),
        (lambda signal: (signal + livelier(signal)) / 2, "drift"),
        (lambda signal: 2 * signal, "sensor"),
        (lambda signal: -signal, "sensor"),
        (lambda signal: signal + 0.4, "sensor"),
        (np.zeros_like, "sensor"),
    ],
)
def test_a_lasting_disagreement_raises_one_alert_that_names_a_cause(own, change, kind):
    (alert,) = disagreements(ride(own, measuring(own, change)))
    assert (alert.kind, alert.axis) == (kind, "vertical")
    assert 3000 < alert.start_m < 5000


def test_a_passing_disagreement_raises_none(own):
    assert disagreements(ride(own, measuring(own, livelier, until=FAULT + 4000))) == []


def test_neither_the_reference_coach_nor_a_what_if_is_compared(own, engine):
    run = measuring(own, livelier)
    assert disagreements(ride(engine, run)) == []
    assert disagreements(ride(own, run, run=Run("car", "run", what_if_kmh=160))) == []
