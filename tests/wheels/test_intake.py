import polars as pl
import pytest

from railcast.wheels.intake import reject_future
from tests.wheels.trains import FIRST_WHEEL, START, assess, stream, train


def test_a_reading_may_be_sixty_days_late_and_no_more():
    _, outputs, _ = stream([train([100]), train([39, 40])])
    assert outputs.rejected["time"].unique().equals(train([39])["time"].unique())
    assert "more than 60 days older" in outputs.rejected["reason"][0]


def test_a_reading_from_the_future_is_rejected():
    kept, rejected = reject_future(train([0, 0.5, 400]), now=START)
    assert kept.equals(train([0, 0.5, 400]).head(16))
    assert set(rejected["reason"]) == {"dated in the future"}


@pytest.mark.parametrize("size", [0.0, -999.0, 9999.0, float("inf")])
def test_an_impossible_size_is_listed_and_costs_the_row_nothing_else(size):
    outputs = assess(
        train([0]).with_columns(qr_mm=pl.when(FIRST_WHEEL).then(size).otherwise("qr_mm"))
    )
    assert outputs.rejected["reason"].to_list() == ["qr_mm is outside 0.3 to 25; left out"]
    assert outputs.forecast.filter(FIRST_WHEEL)["quantity"].n_unique() == 3
    assert not outputs.alerts


@pytest.mark.parametrize("column", ["time", "axle", "side"])
def test_a_row_that_names_no_wheel_or_time_is_rejected(column):
    outputs = assess(train([0]).with_columns(pl.when(~FIRST_WHEEL).then(column)))
    assert len(outputs.rejected) == 1


def test_no_readings_give_empty_outputs():
    outputs = assess(train([]))
    assert outputs.forecast.is_empty()
    assert outputs.worklist.is_empty()
