"""The depot's view: the work list, the lathe load, and what is missing."""

import polars as pl
import pytest

from railcast.errors import InputError
from railcast.wheels.fleet import assess_fleet
from tests.wheels.trains import DAY, FIRST_AXLE, FIRST_WHEEL, engine, on, shift, thinning, train

DAYS = range(0, 301, 4)


def plan(*trains, **settings):
    return assess_fleet(engine(**settings), pl.concat(trains))


def top(outputs):
    return outputs.worklist.row(0, named=True)


def test_wheelsets_are_ranked_by_the_limit_that_binds_first():
    outputs = plan(
        train(DAYS, name="healthy"),
        thinning(train(DAYS, name="later"), 0.009),
        thinning(train(DAYS, name="soon"), 0.013),
        shift(train(DAYS, name="past"), FIRST_WHEEL, qr_mm=-4),
    )
    assert outputs.worklist.head(4).select("train", "rule", "breached").rows()[:3] == [
        ("past", "qr_min", True),
        ("soon", "flange_thickness_min", False),
        ("later", "flange_thickness_min", False),
    ]
    assert outputs.worklist["rank"].to_list() == list(range(1, 17))


def test_a_job_has_its_dates_and_distances():
    job = top(plan(thinning(train(DAYS), 0.012)))
    assert job["likely_days"] == pytest.approx(5 / 0.014 - 300, abs=15)
    assert job["earliest_days"] < job["likely_days"]
    assert job["likely_date"] == on(300 + job["likely_days"])
    assert job["likely_km"] == 400 * job["likely_days"]


@pytest.mark.parametrize(("per_flange", "partners"), [(1, 0), (3, 1), (9, 3)])
def test_the_cut_restores_the_flange_and_drags_in_axles_left_too_large(per_flange, partners):
    job = top(plan(thinning(train(DAYS), 0.012), cut_per_flange_mm=per_flange))
    assert (job["action"], job["cut_mm"]) == ("turn", pytest.approx(2 * per_flange, abs=0.3))
    assert (job["partners"] or "").count("axle") == partners


def test_a_wheelset_that_the_cut_would_take_past_its_least_diameter_is_replaced():
    job = top(plan(shift(thinning(train(DAYS), 0.012), True, diameter_mm=-55)))
    assert (job["action"], job["cut_mm"], job["diameter_after_mm"]) == ("replace", None, 840)


def test_a_difference_in_a_bogie_sends_the_larger_wheelset_to_the_lathe():
    jobs = plan(shift(train(DAYS), FIRST_AXLE, diameter_mm=-5)).worklist.filter("breached")
    assert jobs.select("axle", "rule").rows() == [("2", "bogie_diameter_difference")]
    assert jobs["cut_mm"][0] == pytest.approx(3, abs=0.3)


def test_the_lathe_load_counts_each_wheelset_once_in_its_first_week():
    readings = thinning(thinning(train(DAYS), 0.012), 0.009, pl.col("axle") == "2")
    outputs = plan(readings)
    [(week, *counts)] = outputs.lathe_load.rows()
    assert counts == [1, 3, 0]
    assert week.weekday() == 0
    assert 0 <= (top(outputs)["likely_date"] - week).days < 7


def test_a_train_not_measured_for_too_long_is_listed_and_still_forecast():
    outputs = plan(train(DAYS), train(range(0, 201, 4), name="T2"))
    assert outputs.unmeasured.select("train", "days").rows() == [("T2", 100)]
    assert outputs.forecast["train"].value_counts()["count"].n_unique() == 1
    assert outputs.lathe_load.is_empty()


def test_a_fleet_of_another_wheel_size_gets_one_message():
    trains = (shift(train([0], name=name), True, diameter_mm=85) for name in "ABC")
    [note] = plan(*trains).notes
    assert note.startswith("Not assessed on 3 trains: diameter")


def test_differences_that_need_a_layout_are_listed_where_there_is_none():
    readings = shift(train(DAYS), FIRST_AXLE, diameter_mm=-9)
    outputs = plan(
        readings.with_columns(car=pl.lit(None, pl.String), bogie=pl.lit(None, pl.String))
    )
    assert not outputs.alerts
    assert outputs.not_assessed["reason"].to_list() == [
        "the readings name no bogie",
        "the readings name no car",
    ]


def test_an_as_of_before_every_reading_is_an_error():
    with pytest.raises(InputError, match="no wheel readings up to 2023-12-31"):
        assess_fleet(engine(), train([0]), on(-1))


def test_a_wheelset_that_its_trains_readings_leave_out_is_listed():
    [note] = plan(train(DAYS).remove(FIRST_AXLE & (DAY > 200))).notes
    assert note.startswith("Not assessed on T1: car 1 bogie 1 axle 1")


def test_a_train_has_the_same_forecast_alone_as_among_others():
    alone = thinning(train(DAYS), 0.012)
    others = train(range(0, 280, 3), name="T2", seed=2), train(DAYS, name="T3", cars=2, noise=3)
    assert plan(alone, *others).forecast.filter(train="T1").equals(plan(alone).forecast)
