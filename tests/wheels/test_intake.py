from datetime import timedelta

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from railcast.alerts import WheelAlert
from railcast.state import dump_state, load_state
from railcast.wheels.intake import reject_future
from railcast.wheels.readings import PLAUSIBLE_MM, QUANTITIES, READINGS
from railcast.wheels.state import FORMAT, TrainState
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


ROW = st.fixed_dictionaries(
    {
        "time": st.sampled_from([-30_000, 0, 0.5, 1, 20, 90, 4000]).map(
            lambda n: START + timedelta(n)
        ),
        "car": st.sampled_from([None, "", "1"]),
        "bogie": st.sampled_from([None, "a/b"]),
        "axle": st.sampled_from(["1", "01"]),
        "side": st.sampled_from(["left", "right"]),
        **{name: st.none() | st.floats() | st.floats(*PLAUSIBLE_MM[name]) for name in QUANTITIES},
        "odometer_km": st.none() | st.floats(),
        "turned": st.sampled_from([None, False, False, True]),
    }
)


@settings(max_examples=60)
@given(st.lists(ROW, max_size=25))
def test_any_rows_give_finite_ordered_forecasts_and_alerts_that_can_be_stored(rows):
    state, outputs, alerts = stream([pl.DataFrame(rows, READINGS)])
    low, middle, high = outputs.forecast.select("p10", "p50", "p90").to_numpy().T
    assert (np.isfinite(middle) & (low <= middle) & (middle <= high)).all()
    assert msgspec.json.decode(msgspec.json.encode(alerts), type=list[WheelAlert]) == alerts
    assert load_state(dump_state(state), TrainState, FORMAT).firing == state.firing
