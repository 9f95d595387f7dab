import numpy as np
import pytest

from railcast.ride.engine import RideEngine
from railcast.ride.samples import Run
from railcast.ride.settings import RideSettings
from tests.ride.runs import RAILS, VERTICAL, dip, ride, toy_coach, track


def advice(result):
    return [(a.blamed_channel, a.advisory_speed_kmh) for a in result.alerts("acceleration")]


@pytest.mark.parametrize("channel", RAILS)
def test_the_channel_with_the_defect_is_blamed(engine, channel):
    (alert,) = ride(engine, dip(track(1), 500, 12, channel)).alerts("acceleration")
    assert alert.blamed_channel == channel
    assert "for that coach only" in alert.summary


def test_the_advisory_speed_is_the_highest_that_keeps_under_level_two(engine):
    run = dip(track(1, speed=250), 500, 12)
    ((_, advised),) = advice(ride(engine, run))
    for speed, level in (advised, "I"), (advised + 10, "II"):
        rerun = ride(engine, run, run=Run("car", "run", what_if_kmh=speed))
        assert [alert.level for alert in rerun.alerts("acceleration")] == [level]


def test_a_speed_that_passes_above_one_that_fails_is_not_advised(engine):
    """Waves of 2 m are within the lateral band at 60 km/h, and far above it at 150."""
    run = dip(track(1, speed=250), 500, 5, RAILS[2])
    run.channels[RAILS[2]][1880:1960] += 42 * np.sin(np.arange(80) * np.pi / 4) * np.hanning(80)
    assert ride(engine, run, run=Run("car", "run", what_if_kmh=150)).alerts("acceleration") == []
    assert advice(ride(engine, run))[0][1] == 40


def test_an_alert_says_when_no_speed_passes(engine):
    (alert,) = ride(engine, dip(track(1), 500, 60)).alerts("acceleration")
    assert alert.advisory_speed_kmh is None
    assert "no trained speed passes" in alert.summary


def test_a_long_defect_is_advised_on_at_its_peak(engine):
    run = dip(dip(track(2), 1000, 9, length_m=4000), 500, 8, RAILS[1])
    assert advice(ride(engine, *run.pieces(100))) == advice(ride(engine, run)) != [(None, None)]


def test_no_advice_is_given_for_level_one_or_for_what_was_measured(engine):
    run = dip(track(1), 500, 8)
    run.channels[VERTICAL] = run.channels[RAILS[0]] / 2
    assert advice(ride(engine, run)) == [(None, None)] * 2


def test_no_advice_is_given_at_a_speed_outside_training(engine):
    assert advice(ride(engine, dip(track(1, speed=340), 500, 12))) == [(None, None)]


def test_no_advice_is_given_by_a_model_that_reads_the_bogie(tmp_path):
    engine = RideEngine(toy_coach(tmp_path, second_input="bogie_vertical_ms2"))
    run = dip(track(1), 500, 12)
    run.channels["bogie_vertical_ms2"] = run.channels[RAILS[1]]
    assert advice(ride(engine, run)) == [(None, None)]


def test_on_track_that_alerts_all_the_way_the_worst_defects_get_advice(engine):
    rationed = RideEngine(engine.model, RideSettings(advice_ration=5))
    run = track(20)
    for n, mm in enumerate(np.random.default_rng(0).uniform(11, 19, 99), start=1):
        dip(run, 200 * n, mm)
    alerts = sorted(ride(rationed, run).alerts("acceleration"), key=lambda alert: -alert.value)
    assert len(alerts) == 99
    assert alerts[0].advisory_speed_kmh
    assert sum(bool(alert.advisory_speed_kmh) for alert in alerts) <= 15


def test_a_far_worse_defect_gets_advice_after_the_ration_is_spent(engine):
    rationed = RideEngine(engine.model, RideSettings(advice_ration=1))
    run = track(2)
    for n, mm in enumerate([12, 12.3, 12.6, 12.9, 20], start=1):
        dip(run, 300 * n, mm)
    result = ride(rationed, run)
    assert [bool(speed) for _, speed in advice(result)] == [True, True, True, False, True]
    assert "advice_ration is spent" in result.alerts("acceleration")[3].summary
