from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from railcast.errors import InputError
from railcast.wheels.readings import QUANTITIES
from railcast_training.simulate.depot import Depot
from railcast_training.simulate.fleet import Conditions, simulate_fleet
from railcast_training.simulate.gauge import Gauge
from railcast_training.wheels.paper import compare_wheels, repair, without_outliers

SMALL = Conditions(trains=1, cars=1, years=3, depot=Depot(schedule_km=120_000), gauge=Gauge(7))


@pytest.fixture(scope="module")
def readings():
    return simulate_fleet(SMALL, seed=0).readings


def test_an_outlier_becomes_the_size_before_it_plus_the_mean_change_of_both_months():
    day = np.arange(0.0, 100, 10)
    sizes = np.array([0.0, 50, 51, 52, 53, np.nan, 60, 63, 66, 0])
    assert repair(day, sizes)[5] == 53 + (1 + 3) / 2


def test_missing_sizes_are_repaired_in_a_row_and_at_either_end():
    sizes = np.array([np.nan, 1, 2, 3, np.nan, np.nan, 6, 7, np.nan])
    assert repair(np.arange(9.0), sizes).tolist() == [1, 1, 2, 3, 4, 5, 6, 7, 7.5]


def test_a_spike_is_an_outlier_but_a_turning_is_not():
    sizes = np.repeat([830.0, 820.0], 30) + np.random.default_rng(0).normal(0, 0.2, 60)
    sizes[12] += 3
    assert np.flatnonzero(np.isnan(without_outliers(sizes))).tolist() == [12]


def test_the_nets_learn_one_step_ahead_and_the_baselines_behave_as_they_must(readings):
    result = compare_wheels(readings, wheelsets=1, epochs=20)
    models = ["last reading", "straight line", "LSTM", "GRU", "BP"]
    assert result.one_step.select("quantity", "model").rows() == [
        (quantity, model) for quantity in QUANTITIES for model in models
    ]
    height = pl.col("quantity") == "flange_height_mm"
    step, year = (
        dict(table.filter(height).select("model", "left_rmse").rows())
        for table in (result.one_step, result.year_ahead)
    )
    assert step["last reading"] == pytest.approx(0.15 * np.sqrt(2), rel=0.3)  # two noisy readings
    assert year["straight line"] < year["last reading"]
    untrained = compare_wheels(readings, wheelsets=1, epochs=0).one_step.filter(height)
    for net, rmse in untrained.select("model", "left_rmse").rows()[2:]:
        assert step[net] < rmse / 2


def test_the_table_holds_only_what_was_measured_and_ignores_order_and_repeats(readings):
    sparse = readings.filter(side="left").with_columns(qr_mm=None, car=None).cast(readings.schema)
    result = compare_wheels(sparse, wheelsets=1, epochs=1)
    assert set(result.one_step["quantity"]) == set(QUANTITIES[:3])
    assert result.one_step["right_mae"].is_null().all()
    untidy = pl.concat([sparse.reverse(), sparse])
    assert compare_wheels(untidy, wheelsets=1, epochs=1).one_step.equals(result.one_step)


def test_a_short_history_is_refused():
    with pytest.raises(InputError, match="35 readings"):
        compare_wheels(simulate_fleet(replace(SMALL, years=0.3), seed=0).readings)
