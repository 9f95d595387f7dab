from statistics import median

import pytest

from railcast_training.simulate.run import Failure, simulate_run
from tests.ride.runs import ride
from tests.ride.simulated import as_block, as_own_model, defective_track, try_advice


def test_the_simulator_bears_out_the_blame_and_the_advisory_speed(shipped):
    trials = [trial for seed in range(10) if (trial := try_advice(shipped, defective_track(seed)))]
    assert len(trials) >= 6
    assert [trial.blamed for trial in trials] == [trial.true_cause for trial in trials]
    assert median(abs(trial.advised_kmh - trial.true_kmh) for trial in trials) <= 10


def disagreements(engine, failure):
    run = as_block(simulate_run(6, seed=0, speed_kmh=(100, 160), failure=failure))
    return [alert for alert in ride(engine, run).alerts() if alert.rule.endswith("agreement")]


@pytest.mark.parametrize("damper", ["vertical", "lateral"])
def test_a_failed_damper_raises_an_alert_on_its_axis(damper):
    (alert,) = disagreements(as_own_model(), Failure(damper, after_m=2000))
    assert alert.axis == damper
    assert alert.kind in ("suspension", "drift")
    assert 2000 < alert.start_m < 4000


def test_a_sound_vehicle_raises_none():
    assert disagreements(as_own_model(), None) == []


def test_the_reference_coach_raises_none_since_it_is_not_the_users_vehicle(shipped):
    assert disagreements(shipped, Failure("vertical", after_m=2000)) == []
