from itertools import groupby

import polars as pl
import pytest

from railcast.alerts import newest
from tests.wheels.trains import (
    DAY,
    FIRST_AXLE,
    FIRST_WHEEL,
    assess,
    firing,
    on,
    shift,
    stream,
    thinning,
    train,
    turn,
)

THIN = "flange_thickness_min"


@pytest.fixture(scope="module")
def life():
    """All flanges thin alike. One, 1.5 mm ahead, passes 26 mm on day 250 and is turned on 300."""
    readings = thinning(train(range(0, 330, 3)), 0.012, where=True)
    readings = shift(readings, FIRST_WHEEL, flange_thickness_mm=-1.5)
    readings = shift(
        readings, True, flange_thickness_mm=pl.when(~FIRST_WHEEL).then(1.5).otherwise(0)
    )
    readings = shift(turn(readings, 300), FIRST_WHEEL & (DAY >= 300), flange_thickness_mm=4)
    return stream(readings.partition_by("time"))[2]


def course(alerts, kind):
    steps = ((a.state, a.severity) for a in alerts if (a.kind, a.rule) == (kind, THIN))
    return [step for step, _ in groupby(steps)]


def test_healthy_wheels_raise_nothing():
    assert assess(train(range(0, 400, 2), cars=2)).alerts == []


def test_a_predicted_breach_escalates_without_flapping_and_gives_way_to_the_breach(life):
    assert course(life, "predicted_breach") == [
        ("firing", "warning"),
        ("firing", "critical"),
        ("resolved", "critical"),
    ]


def test_the_warning_comes_months_ahead_and_names_the_date(life):
    first = next(alert for alert in life if alert.kind == "predicted_breach")
    assert on(140) < first.time.date() < on(200)
    assert first.earliest_date <= first.likely_date
    assert abs(first.likely_date - on(250)).days < 30


def test_a_breach_fires_once_and_resolves_at_the_lathe(life):
    assert course(life, "breach") == [("firing", "critical"), ("resolved", "critical")]
    [breach] = [alert for alert in newest(life) if alert.kind == "breach" and alert.rule == THIN]
    assert (breach.axle, breach.side, breach.limit, breach.time.date()) == (
        "1",
        "left",
        26,
        on(300),
    )
    assert not firing(life)


def test_one_odd_reading_asks_for_another_which_clears_it():
    readings = shift(train(range(42)), FIRST_WHEEL & (DAY == 40), flange_thickness_mm=-6)
    _, _, alerts = stream([readings.filter(DAY <= 40), readings.filter(DAY > 40)])
    assert [(a.kind, a.state) for a in alerts] == [
        ("remeasure", "firing"),
        ("remeasure", "resolved"),
    ]


def test_a_second_reading_that_agrees_makes_it_a_breach():
    readings = shift(train(range(42)), FIRST_WHEEL & (DAY >= 40), flange_thickness_mm=-6)
    assert firing(assess(readings).alerts) == {("breach", THIN)}


def test_an_only_reading_past_a_limit_is_a_breach():
    readings = shift(train([0], noise=0), FIRST_WHEEL, flange_thickness_mm=-5.05)
    assert ("breach", THIN) in firing(assess(readings).alerts)


def test_a_reading_on_its_limit_is_not_past_it():
    readings = shift(train([0], noise=0), FIRST_WHEEL, flange_thickness_mm=-5, diameter_mm=-2)
    assert {alert.kind for alert in assess(readings).alerts} <= {"predicted_breach"}


def test_the_same_fault_after_a_turning_is_a_new_alert():
    readings = shift(train(range(60)), FIRST_WHEEL & ~DAY.is_between(20, 39), qr_mm=-4)
    ids = [alert.id for alert in assess(turn(readings, 20)).alerts if alert.rule == "qr_min"]
    assert ids == [
        "wheel/T1/1/1/1/left/breach/qr_min/",
        "wheel/T1/1/1/1/left/breach/qr_min/2024-01-21",
    ]


@pytest.mark.parametrize(
    ("where", "mm", "rule"),
    [
        (FIRST_WHEEL, 3, "axle_diameter_difference"),
        (FIRST_AXLE, 5, "bogie_diameter_difference"),
        (pl.col("bogie") == "1", 8, "car_diameter_difference"),
    ],
)
def test_diameters_too_far_apart_are_a_breach(where, mm, rule):
    readings = shift(train(range(0, 300, 5)), where, diameter_mm=-mm)
    assert firing(assess(readings).alerts) == {("breach", rule)}


def test_the_flange_difference_is_assessed_once_it_is_set():
    readings = shift(train(range(0, 200, 5)), FIRST_WHEEL, flange_thickness_mm=-2)
    assert not assess(readings).alerts
    alerts = assess(readings, flange_difference_mm=1.5).alerts
    assert firing(alerts) == {("breach", "axle_flange_thickness_difference")}


def test_a_wheel_that_wears_much_faster_than_the_others_is_named():
    [alert] = assess(thinning(train(range(0, 150, 2)), 0.01)).alerts
    assert (alert.kind, alert.axle, alert.side) == ("fast_wear", "1", "left")
    assert alert.value == pytest.approx(0.012 * 365, rel=0.15)


def test_wheels_larger_than_new_raise_nothing():
    assert not assess(shift(train(range(0, 200, 5)), True, diameter_mm=16)).alerts


@pytest.mark.parametrize("mm", [85, -160])
def test_another_type_of_wheel_is_said_so_once_and_its_flanges_are_still_assessed(mm):
    readings = shift(train(range(0, 200, 5)), True, diameter_mm=mm)
    outputs = assess(shift(readings, FIRST_WHEEL, qr_mm=-4))
    assert sorted(alert.kind for alert in outputs.alerts) == ["breach", "not_assessed"]
    assert outputs.not_assessed["what"].to_list() == ["diameter"]
