"""However readings are batched, ordered and repeated, the outputs come to the same."""

from functools import cache
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from railcast.alerts import newest
from railcast.errors import StateError
from railcast.settings import Preset
from railcast.state import dump_state, load_state
from railcast.wheels.state import FORMAT, TrainState
from tests.wheels.trains import (
    DAY,
    FIRST_AXLE,
    FIRST_WHEEL,
    assess,
    engine,
    firing,
    shift,
    stream,
    thinning,
    train,
    turn,
)


@cache
def eventful():
    """Old and open breaches, a coming one, a logged and an unlogged turning, and busy days."""
    days = sorted({*range(0, 400, 6), *np.arange(330, 336, 0.25).tolist()})
    readings = thinning(train(days, cars=2), 0.01, pl.col("axle") == "3")
    readings = shift(readings, FIRST_WHEEL & DAY.is_between(60, 119), qr_mm=-4)
    readings = shift(turn(readings, 120), (pl.col("axle") == "4") & (DAY > 200), qr_mm=-4)
    readings = shift(readings, FIRST_WHEEL & DAY.is_in([180, 396]), flange_height_mm=6)
    lathe = (pl.col("axle") == "2") & (pl.col("time").rank("dense") == days.index(332.5) + 1)
    readings = readings.with_columns(turned=lathe)
    return readings.remove((pl.col("car") == "2") & FIRST_AXLE.not_() & (DAY < 150))


def lasting(alerts):
    kept = [alert for alert in newest(alerts) if alert.state == "firing"]
    return {alert.id: msgspec.structs.replace(alert, revision=0) for alert in kept}


def breaches(alerts):
    return {(alert.id, alert.state) for alert in newest(alerts) if alert.kind == "breach"}


def test_the_example_has_something_of_each_kind():
    outputs = assess(eventful())
    assert {kind for kind, _ in firing(outputs.alerts)} >= {
        "breach",
        "predicted_breach",
        "remeasure",
    }
    assert {state for _, state in breaches(outputs.alerts)} == {"firing", "resolved"}
    assert set(outputs.turnings["logged"]) == {True, False}


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 12))
def test_late_repeated_and_batched_readings_give_what_one_file_gives(seed, batches):
    rng = np.random.default_rng(seed)
    sent = pl.concat([eventful(), eventful().sample(fraction=0.3, seed=seed)])
    sent = sent.sort(DAY + pl.Series(rng.uniform(0, 60, len(sent))))
    ends = [0, *sorted(rng.integers(len(sent), size=batches - 1)), len(sent)]
    _, outputs, alerts = stream(sent[a:b] for a, b in pairwise(ends))
    whole = assess(eventful())
    assert outputs.forecast.equals(whole.forecast)
    assert outputs.worklist.equals(whole.worklist)
    assert lasting(alerts) == lasting(whole.alerts)
    assert breaches(alerts) >= breaches(whole.alerts)


def test_pass_by_pass_through_stored_state_gives_the_same_breaches_with_growing_revisions():
    wheels, alerts = engine(), []
    stored = dump_state(wheels.start("T1"))
    for batch in eventful().partition_by("time"):
        state, outputs = wheels.step(load_state(stored, TrainState, FORMAT), batch)
        stored, alerts = dump_state(state), alerts + outputs.alerts
    whole = assess(eventful())
    assert breaches(alerts) == breaches(whole.alerts)
    assert lasting(state.firing) == lasting(alerts) == lasting(whole.alerts)
    assert len({(alert.id, alert.revision) for alert in alerts}) == len(alerts)
    assert [alert.revision for alert in alerts] == sorted(alert.revision for alert in alerts)


def test_a_repeat_publishes_no_alert_and_a_step_leaves_its_state_alone():
    state, before, _ = stream([eventful()])
    stored = dump_state(state)
    _, after = engine().step(state, eventful().filter(DAY > 380))
    assert after.alerts == []
    assert after.forecast.equals(before.forecast)
    assert dump_state(state) == stored


def test_a_changed_profile_resolves_what_it_no_longer_covers():
    state, _, alerts = stream([shift(train(range(0, 200, 5)), FIRST_AXLE, diameter_mm=-5)])
    _, outputs = engine(profile=Preset("en15313")).step(state, train([]))
    assert [(alert.id, alert.state) for alert in outputs.alerts] == [(alerts[0].id, "resolved")]


def test_state_stops_growing_and_fits_a_message_even_for_a_long_train_read_often():
    often = train(np.arange(900, 970, 1 / 6).tolist(), cars=16)
    state, _, _ = stream([train(range(0, 900, 20), cars=16), often])
    size = len(dump_state(state))
    state, _ = engine().step(state, often.with_columns(pl.col("time").dt.offset_by("70d")))
    assert len(dump_state(state)) < min(1.02 * size, 700_000)


def test_the_state_alone_tells_the_last_reading_and_the_next_breach():
    state, outputs, _ = stream([thinning(train(range(0, 330, 5)), 0.012)])
    assert state.last_reading == train([325])["time"][0]
    [due] = {alert.likely_date for alert in state.firing} - {None}
    assert due == outputs.worklist["likely_date"].min()


def test_state_from_a_newer_release_is_refused():
    with pytest.raises(StateError, match="format"):
        load_state(dump_state(TrainState(train="T1", format=FORMAT + 1)), TrainState, FORMAT)
