from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from railcast.errors import ConfigError
from railcast.wheels.readings import QUANTITIES, READINGS, WHEEL
from railcast_training.simulate.depot import Depot
from railcast_training.simulate.fleet import Conditions, simulate_fleet
from railcast_training.simulate.gauge import Gauge
from railcast_training.simulate.wear import DIAMETER, HEIGHT, THICKNESS, Wear

SMALL = Conditions(trains=4, cars=2, years=3)
NEVER_TURNS = Depot(margin_mm=-np.inf, flats_per_year=0)


@pytest.fixture(scope="module")
def fleet():
    return simulate_fleet(SMALL, seed=0)


def history(fleet):
    """True [wheel, day, quantity]."""
    return fleet.sizes(np.arange(len(fleet.wheels))[:, None], np.arange(fleet.conditions.days))


def test_a_fleet_depends_on_its_seed_alone(fleet):
    assert fleet.readings.equals(simulate_fleet(SMALL, seed=0).readings)
    assert not fleet.readings.equals(simulate_fleet(SMALL, seed=1).readings)


def test_wheels_wear_at_the_stated_rate_and_the_flange_rises_by_half_of_it():
    wear = Wear(idle_spells_per_year=0, drift=0, bedding_tread_mm=0, fast_share=0)
    sizes = history(simulate_fleet(Conditions(years=1, wear=wear, depot=NEVER_TURNS), seed=0))
    change = sizes[:, -1] - sizes[:, 0]
    assert -change[:, DIAMETER].mean() == pytest.approx(0.3 * 400 * 365 / 10_000, rel=0.15)
    assert change[:, HEIGHT] == pytest.approx(-change[:, DIAMETER] / 2)


def test_a_flange_thickens_where_the_tread_wears_faster():
    wear = Wear(flange_rate=0.01, bedding_flange_mm=0, thickening=0.2)
    sizes = history(simulate_fleet(replace(SMALL, wear=wear, depot=NEVER_TURNS), seed=0))
    assert (sizes[:, -1, THICKNESS] > sizes[:, 0, THICKNESS]).all()


def test_every_step_in_diameter_is_a_listed_turning_or_exchange(fleet):
    steps = np.diff(history(fleet)[::2, :, DIAMETER], axis=1)
    turnings = fleet.turnings.filter(pl.col("date") > SMALL.start.date())
    listed = turnings["diameter_after_mm"] - turnings["diameter_before_mm"]
    assert steps[np.abs(steps) > 0.5] == pytest.approx(listed.to_numpy(), abs=0.2)
    assert set(turnings["kind"]) == {"turning", "exchange"}
    assert (listed > 0).equals(turnings["kind"] == "exchange")


def test_the_future_without_turning_is_the_true_one_until_the_next_turning(fleet):
    actual = history(fleet)[:, 100:466, DIAMETER]
    unturned = fleet.sizes(np.arange(64)[:, None], 100, np.arange(366))[..., DIAMETER]
    turned = np.cumsum(np.abs(np.diff(actual, prepend=actual[:, :1])) > 0.5, axis=1) > 0
    assert turned.any()
    assert np.array_equal(unturned == actual, ~turned)
    assert (np.diff(unturned) <= 0).all()


@pytest.mark.parametrize(("margin_mm", "breaches"), [(0.3, False), (-0.5, True)])
def test_only_a_late_depot_lets_wheels_pass_their_limits(margin_mm, breaches):
    depot = Depot(margin_mm=margin_mm, wait_days=1)
    sizes = history(simulate_fleet(replace(SMALL, depot=depot), seed=0))
    assert (sizes[..., HEIGHT].max() > 34) == breaches


def test_a_schedule_turns_whole_trains_on_one_day():
    depot = replace(NEVER_TURNS, schedule_km=100_000)
    turnings = simulate_fleet(replace(SMALL, depot=depot), seed=0).turnings
    assert set(turnings.group_by("train", "date").len()["len"]) == {8}
    assert len(turnings) / 32 == pytest.approx(3 * 365 * 400 / 100_000, abs=1)


def test_readings_are_the_truth_with_noise_spikes_zeros_and_blanks(fleet):
    read = fleet.readings["flange_height_mm"]
    error = (read - fleet.truth(fleet.readings)["flange_height_mm"]).filter(read > 0).abs()
    assert error.median() == pytest.approx(0.6745 * 0.15, rel=0.05)
    shares = ((error > 0.9).mean(), (read == 0).mean(), read.is_null().mean())
    assert shares == pytest.approx((0.005, 0.002, 0.01), rel=0.3)


def test_hand_readings_are_monthly_rounded_and_may_come_with_a_lathe_log():
    gauge = Gauge(30, True, 0, QUANTITIES[:2], odometer=False, lathe_log=True, resolution_mm=0.5)
    fleet = simulate_fleet(replace(SMALL, gauge=gauge), seed=0)
    readings = fleet.readings.filter(~pl.col("turned"))
    assert readings.group_by(WHEEL).len()["len"].mean() == pytest.approx(36, abs=2)
    assert (readings["diameter_mm"] % 0.5 == 0).all()
    assert readings["qr_mm"].is_null().all()
    assert readings["odometer_km"].is_null().all()
    assert fleet.readings["turned"].sum() == 2 * len(fleet.turnings)


@pytest.mark.parametrize("seed", range(8))
def test_any_drawn_conditions_give_sound_readings_and_a_finite_truth(seed):
    fleet = simulate_fleet(replace(Conditions.draw(seed), years=1), seed=seed)
    assert fleet.readings.schema == READINGS
    assert fleet.readings["time"].is_between(datetime(2020, 1, 1), datetime(2021, 1, 1)).all()
    assert np.isfinite(fleet.truth(fleet.readings, 365).select(QUANTITIES).to_numpy()).all()


@pytest.mark.parametrize("trains", [0, 100_000])
def test_an_empty_or_enormous_fleet_is_refused(trains):
    with pytest.raises(ConfigError, match="a fleet needs"):
        simulate_fleet(Conditions(trains=trains), seed=0)
