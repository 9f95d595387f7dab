"""Others' files, read with the configs in examples/."""

from datetime import datetime

import polars as pl
import pytest

from railcast.config import load_config
from railcast.files.readings import read_readings
from railcast.files.run import open_run
from tests.files.exports import assert_same, samples_of
from tests.needs import ROOT, outside_data


def example(name, pattern):
    paths = sorted(outside_data(name).glob(pattern))
    return paths, load_config(ROOT / "examples" / f"{name}.toml").files


def test_the_chinese_run_falls_evenly_across_its_kilometre_post():
    samples = samples_of(open_run(*example("china-level", "*.txt"), channels=[]))
    assert samples.row(0) == pytest.approx((99_999.75, -0.48, -0.97))
    assert samples["position_m"].diff().drop_nulls().to_list() == [-0.25] * 7999


def test_the_finnish_run_reports_its_dead_sensors():
    run = open_run(*example("finland", "*.csv"))
    first = samples_of(run)["position_m", "speed_kmh", "latitude"].row(0)
    assert first == pytest.approx((130_663, 24.582, 60.97612362))
    assert "dead sensors, with no values: body_lateral_ms2, body_vertical_ms2" in run.notes[-1]


def test_krris_geometry_and_responses_are_joined():
    paths, settings = example("krri", "*.csv")
    samples, (responses, geometry) = samples_of(open_run(paths, settings)), map(pl.read_csv, paths)
    centre = (pl.col("level_left_mm") + pl.col("level_right_mm")) / 2
    assert_same(samples.select(Vertical=centre), geometry.select("Vertical"))
    assert_same(samples.select(A_M1_C_B1_Z="body_vertical_ms2"), responses.select("A_M1_C_B1_Z"))


def test_the_metro_trains_are_read_before_and_after_turning():
    readings = read_readings(*example("metro-turnings", "*.csv")).readings
    assert readings["turned"].value_counts()["count"].to_list() == [96, 96]
    first = readings["time", "car", "bogie", "axle", "qr_mm"].row(0)
    assert first == (datetime(2025, 4, 10), "3", "1", "L9-R9", 3.04)


def test_the_simulated_sets_need_no_config():
    path = outside_data("coach-sim") / "return.parquet"
    assert_same(samples_of(open_run(path)), pl.read_parquet(path))
    path = outside_data("fleet-sim") / "readings.parquet"
    assert len(read_readings(path).readings) == len(pl.read_parquet(path))
