from datetime import datetime

import polars as pl
import pytest

from railcast.wheels.forecast import FORECAST
from railcast.wheels.model import HORIZONS_DAYS
from railcast.wheels.readings import QUANTITIES
from tests.wheels.trains import (
    DAY,
    FIRST_AXLE,
    FIRST_WHEEL,
    NEW,
    WEAR,
    assess,
    forecast_of,
    on,
    shift,
    train,
    turn,
)


def true_size(quantity, day):
    return NEW[quantity] + WEAR[quantity] * day


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_steady_wear_is_carried_forward_a_year(quantity):
    row = forecast_of(assess(train(range(0, 501, 2))), quantity, 365)
    assert row["p10"] < true_size(quantity, 865) < row["p90"]
    assert row["p50"] == pytest.approx(true_size(quantity, 865), abs=0.3)


def test_monthly_readings_rounded_to_half_a_millimetre_still_give_the_trend():
    readings = train(range(0, 721, 30)).with_columns((pl.col(QUANTITIES) * 2).round() / 2)
    row = forecast_of(assess(readings), "diameter_mm", 365)
    assert row["p50"] == pytest.approx(true_size("diameter_mm", 1085), abs=0.6)


def test_a_flange_that_thickens_is_forecast_to_go_on():
    readings = shift(train(range(0, 401, 4)), True, flange_thickness_mm=0.005 * DAY)
    row = forecast_of(assess(readings), "flange_thickness_mm", 365)
    assert row["p50"] == pytest.approx(31 + 0.003 * 765, abs=0.35)


def test_a_turning_is_not_taken_for_wear():
    row = forecast_of(assess(turn(train(range(0, 441, 2)), 400, cut=8)), "diameter_mm", 180)
    assert row["p50"] == pytest.approx(true_size("diameter_mm", 620) - 8, abs=0.5)


def test_spikes_and_zeros_hardly_move_a_forecast():
    clean = train(range(0, 301, 2))
    spoilt = shift(clean, FIRST_WHEEL & DAY.is_in([100, 280, 300]), diameter_mm=6)
    spoilt = shift(spoilt, FIRST_WHEEL & (DAY == 290), diameter_mm=-pl.col("diameter_mm"))
    a, b = (forecast_of(assess(each), "diameter_mm", 90)["p50"] for each in (clean, spoilt))
    assert a == pytest.approx(b, abs=0.06)


def test_one_reading_gives_a_wider_band_than_a_history():
    one, many = (forecast_of(assess(train(days)), "diameter_mm", 365) for days in ([0], range(300)))
    assert one["p50"] < NEW["diameter_mm"]
    assert one["p90"] - one["p10"] > 2 * (many["p90"] - many["p10"])


def test_every_size_that_was_read_has_ordered_rows_and_no_other_has_any():
    readings = train(range(0, 90, 9)).with_columns(
        qr_mm=pl.lit(None, pl.Float64), odometer_km=pl.lit(None, pl.Float64)
    )
    forecast = assess(readings.remove(FIRST_WHEEL)).forecast
    assert forecast.schema == FORECAST
    assert len(forecast) == 7 * 3 * len(HORIZONS_DAYS)
    assert ((forecast["p10"] <= forecast["p50"]) & (forecast["p50"] <= forecast["p90"])).all()


def test_horizons_count_from_as_of_however_stale_the_readings():
    readings = train(range(0, 301, 3))
    fresh, stale = assess(readings), assess(readings, on(390))
    assert (
        forecast_of(stale, "diameter_mm", 90)["p50"]
        == forecast_of(fresh, "diameter_mm", 180)["p50"]
    )
    assert stale.forecast["as_of"].unique().to_list() == [on(390)]


def test_a_wheelset_unread_for_years_keeps_its_rows():
    row = forecast_of(
        assess(train(range(0, 1200, 20)).remove(FIRST_AXLE & (DAY > 100))), "diameter_mm", 30
    )
    assert row["p10"] < true_size("diameter_mm", 1210) < row["p90"]


@pytest.mark.parametrize("as_of", [on(100), datetime.combine(on(100), datetime.min.time())])
def test_readings_after_as_of_are_not_used(as_of):
    readings = train(range(0, 200, 5))
    assert assess(readings, as_of).forecast.equals(assess(readings.filter(DAY <= 100)).forecast)


def test_a_new_odometer_changes_no_forecast():
    readings = train(range(0, 301, 3))
    reset = shift(readings, DAY > 200, odometer_km=-80_000)
    assert assess(reset).forecast.equals(assess(readings).forecast)
