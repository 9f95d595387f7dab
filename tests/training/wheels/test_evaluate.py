import polars as pl
import pytest

from railcast.errors import InputError
from railcast.wheels.layout import Place
from railcast_training.wheels.evaluate import evaluate_wheels
from railcast_training.wheels.lead_time import Subject, Timeline, summarise
from tests.wheels.trains import DAY, engine, thinning, train

WHEEL = Subject("qr_min", Place("1", "1", "1", "left"))


def test_a_backtest_gives_errors_beside_baselines_and_the_lead_time():
    result = evaluate_wheels(engine(), thinning(train(range(0, 600, 3)), 0.009))
    year = result.errors.row(
        by_predicate=(pl.col("horizon_days") == 365) & (pl.col("quantity") == "diameter_mm"),
        named=True,
    )
    assert year["last_reading_mm"] == pytest.approx(0.008 * 365, abs=0.1)
    assert year["model_mm"] < year["last_reading_mm"] / 5
    assert len(result.errors) == 16
    assert result.errors["coverage"].mean() > 0.7
    assert result.warnings.select("breaches", "missed", "false").row(0) == (1, 0, 0)
    assert 45 < result.warnings["median_lead_days"][0] < 150


def test_a_history_too_short_to_backtest_is_refused():
    with pytest.raises(InputError, match="too little history"):
        evaluate_wheels(engine(), train([0, 1]))


@pytest.mark.parametrize(
    ("warned", "breach", "turned", "expected"),
    [
        (100, 190, 200, {"missed": 0, "median_lead_days": 90, "false": 0, "unknown": 0}),
        (180, 190, 200, {"missed": 1}),
        (None, 190, 200, {"missed": 1}),
        (None, 210, 200, {"missed": 0, "sudden": 1}),
        (100, None, 150, {"false": 0, "unknown": 1}),
        (100, None, 400, {"false": 1, "unknown": 0}),
        (950, None, 400, {"false": 0, "unknown": 1}),
    ],
    ids=["in time", "late", "never", "just after the lathe", "turned first", "false", "too recent"],
)
def test_warnings_are_judged_by_what_followed(warned, breach, turned, expected):
    timeline = Timeline(0, 1000, turnings=[(Place("1", "1", "1"), turned)])
    timeline.warnings = {"w": (WHEEL, warned, 1000)} if warned else {}
    timeline.breaches = {"b": (WHEEL, breach)} if breach else {}
    assert summarise([timeline], horizon_days=90).row(0, named=True).items() >= expected.items()


def test_a_warning_runs_on_in_the_breach_that_it_gave_way_to():
    readings = thinning(train(range(0, 500, 4)), 0.009)
    timeline, wheels = Timeline(0, 10**6), engine()
    state = wheels.start("T1")
    for day, batch in ((400, readings.filter(DAY <= 400)), (500, readings.filter(DAY > 400))):
        state, outputs = wheels.step(state, batch)
        timeline.note(day, outputs.alerts)
    assert [span for _, *span in timeline.warnings.values()] == [[400, timeline.last]]
