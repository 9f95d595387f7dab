from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import railcast
from railcast import demo
from railcast.wheels.readings import QUANTITIES
from tests.needs import ROOT, outside_data

FLEET = pl.read_parquet(demo.FLEET).filter(train="T01")


def assess(readings, folder, as_of=None):
    folder.mkdir(exist_ok=True)
    readings.write_parquet(folder / "fleet.parquet")
    return railcast.assess_wheels(*railcast.open_wheels(folder / "fleet.parquet"), folder, as_of)


def test_every_wheel_has_a_forecast_of_every_quantity(tmp_path):
    assess(FLEET, tmp_path)

    forecast = pl.read_csv(tmp_path / "forecast.csv").filter(horizon_days=365)
    assert len(forecast) == FLEET.n_unique(["car", "axle", "side"]) * len(QUANTITIES)
    assert forecast.select(pl.col("p50").is_between("p10", "p90").all()).item()


def test_readings_after_the_as_of_date_are_not_used(tmp_path):
    as_of = date(2021, 6, 30)
    whole = assess(FLEET, tmp_path / "whole", as_of)
    past = assess(FLEET.filter(pl.col("time").dt.date() <= as_of), tmp_path / "past", as_of)

    assert_frame_equal(whole.fleet.forecast, past.fleet.forecast)


@pytest.mark.parametrize(
    ("time", "reason"),
    [(datetime(2202, 1, 1), "future"), (FLEET["time"].max() + timedelta(365), "mistyped")],
)
def test_a_reading_with_a_slip_in_its_year_is_listed_and_changes_nothing(tmp_path, time, reason):
    slip = FLEET.tail(1).with_columns(time=time)
    clean = assess(FLEET, tmp_path / "clean")
    slipped = assess(pl.concat([FLEET, slip]), tmp_path / "slipped")

    assert_frame_equal(slipped.fleet.forecast, clean.fleet.forecast)
    assert reason in (tmp_path / "slipped" / "set_aside.csv").read_text()


def test_a_lone_last_reading_is_used_once_its_date_is_given(tmp_path):
    late = FLEET["time"].max() + timedelta(365)
    readings = pl.concat([FLEET, FLEET.tail(1).with_columns(time=late)])
    assess(readings, tmp_path, as_of=late.date())

    assert "mistyped" not in (tmp_path / "set_aside.csv").read_text()


def test_real_readings_show_flange_breaches_that_turning_resolved(tmp_path):
    config = railcast.load_config(ROOT / "examples" / "metro-turnings.toml")
    files = sorted(outside_data("metro-turnings").glob("*.csv"))
    result = railcast.assess_wheels(*railcast.open_wheels(files, config), tmp_path)

    breached = {alert.quantity for alert in result.alerts if alert.state == "resolved"}
    assert breached >= {"flange_height_mm", "qr_mm"}
    assert len(result.fleet.turnings) == len(result.fleet.worklist) == 48
    assert not [alert for alert in result.alerts if alert.rule.startswith("diameter_m")]
