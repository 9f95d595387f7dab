import polars as pl
import pytest

from railcast import load_config
from railcast.files.readings import read_readings
from railcast.wheels.fleet import assess_fleet
from railcast.wheels.readings import QUANTITIES, READINGS
from tests.needs import ROOT, outside_data
from tests.wheels.trains import (
    DAY,
    FIRST_AXLE,
    FIRST_WHEEL,
    assess,
    engine,
    firing,
    on,
    shift,
    train,
    turn,
)

WORN = {"diameter_mm": 0.8, "flange_height_mm": 8.0, "qr_mm": -6.0}


def found(readings):
    return assess(readings).turnings.select("axle", "date", "kind", "logged").rows()


def lathe_log(day):
    marks = train([day]).filter(FIRST_AXLE)
    return marks.with_columns(**dict.fromkeys(QUANTITIES), turned=True).cast(READINGS)


@pytest.mark.parametrize("every", [1, 7, 30])
def test_a_turning_is_found_on_the_first_day_that_shows_it(every):
    assert found(turn(train(range(0, 300, every)), 210)) == [("1", on(210), "turning", False)]


@pytest.mark.parametrize("only", ["diameter_mm", "flange_height_mm"])
def test_one_quantity_is_enough_to_find_a_turning(only):
    readings = turn(train(range(0, 500, 2)), 400)
    absent = {name: pl.lit(None, pl.Float64) for name in QUANTITIES if name != only}
    assert found(readings.with_columns(**absent)) == [("1", on(400), "turning", False)]


def test_a_wheelset_that_grows_has_been_exchanged():
    assert found(turn(train(range(0, 200, 2)), 100, cut=-30)) == [("1", on(100), "exchange", False)]


@pytest.mark.parametrize("after", [0, 2], ids=["same instant", "two days on"])
def test_one_reading_before_and_one_after_show_even_a_light_cut(after):
    readings = pl.concat([train([after]), shift(train([0], seed=1), True, **WORN)])
    outputs = assess(readings)
    assert len(outputs.turnings) == 4
    assert len(outputs.alerts) == 8 * 2
    assert {(alert.kind, alert.state) for alert in outputs.alerts} == {("breach", "resolved")}


def test_a_logged_turning_counts_once_though_the_readings_show_it_too():
    readings = pl.concat([turn(train(range(0, 200, 2)), 101), lathe_log(101)])
    assert found(readings) == [("1", on(101), "turning", True)]


def test_a_wheelset_not_read_since_its_logged_turning_is_listed_and_not_judged():
    outputs = assess(pl.concat([shift(train(range(5)), FIRST_AXLE, **WORN), lathe_log(6)]))
    assert not firing(outputs.alerts)
    assert outputs.not_assessed["what"].to_list() == ["car 1 bogie 1 axle 1"]


def test_a_wheel_with_every_size_spoilt_at_once_is_no_turning():
    spike = {"diameter_mm": -6, "flange_thickness_mm": 2, "flange_height_mm": -2, "qr_mm": 2}
    assert not found(shift(train(range(101)), FIRST_WHEEL & (DAY == 100), **spike))


def test_a_pass_of_another_train_under_this_name_is_no_turning():
    assert not found(shift(train(range(100)), DAY == 50, diameter_mm=-20, flange_height_mm=-1))


def test_a_long_idle_spell_is_no_turning():
    wear = DAY.clip(upper_bound=100) + (DAY - 160).clip(lower_bound=0)
    readings = train([*range(100), *range(160, 200)])
    assert not found(shift(readings, True, diameter_mm=-0.04 * wear, flange_height_mm=0.02 * wear))


@pytest.mark.parametrize("same_day", [False, True])
def test_real_turnings_are_found_without_their_marks(same_day):
    files = sorted(outside_data("metro-turnings").glob("*.csv"))
    config = load_config(ROOT / "examples" / "metro-turnings.toml")
    readings = read_readings(files, config.files).readings.with_columns(turned=False)
    if same_day:
        readings = readings.with_columns(pl.min("time").over("train"))
    outputs = assess_fleet(engine(), readings)
    assert outputs.turnings["kind"].to_list() == ["turning"] * 48
    flanges = [alert for alert in outputs.alerts if alert.quantity != "diameter_mm"]
    assert len(flanges) > 96
    assert {(alert.kind, alert.state) for alert in flanges} == {("breach", "resolved")}


@pytest.mark.parametrize("every", [90, 200, 365])
def test_rare_readings_show_the_one_turning_there_was(every):
    readings = turn(train(range(0, 5 * every, every)), 3 * every, cut=8)
    assert found(readings) == [("1", on(3 * every), "turning", False)]
