import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from railcast.ride.engine import RideEngine
from railcast.ride.samples import AXES
from railcast.ride.settings import RideSettings
from railcast.ride.state import STATE_FORMAT, RideState
from railcast.settings import Preset
from railcast.state import dump_state, load_state
from tests.ride.runs import (
    LATERAL,
    RAILS,
    TOY_WARM_UP,
    VERTICAL,
    dip,
    gentle,
    ride,
    toy_coach,
    track,
)

SAMPLES = 12_000


def eventful_run():
    """Defects, a stop, a reversal, and sensors that fail."""
    index = np.arange(SAMPLES)
    speed = np.minimum(abs(index - 9000) / 12, 220)
    run = track(3, speed, position_m=(9000 - abs(index - 9000)) / 4, cant_mm=0, curvature_per_km=0)
    for at_m, mm, channel in (300, 25, 0), (420, 15, 2), (900, 12, 1), (1100, 30, 0), (1700, 20, 3):
        dip(run, at_m, mm, RAILS[channel])
    run.channels[VERTICAL] = run.channels[RAILS[0]] / 8
    run.channels[LATERAL] = run.channels[RAILS[2]] / 8
    run.channels[RAILS[3]][2100:2700] = np.nan
    run.channels[RAILS[1]][5000:5600] = 0.1
    run.channels[VERTICAL][::301] = np.inf
    return run


@pytest.fixture(scope="module", params=["shipped", "own model", "peak to peak"])
def uncut(request, shipped, tmp_path_factory):
    toy = toy_coach(tmp_path_factory.mktemp("toy"), look_ahead=30, gain=2)
    engines = {
        "shipped": shipped,
        "own model": RideEngine(toy, RideSettings(advice_ration=1)),
        "peak to peak": RideEngine(toy, RideSettings(profile=Preset("ride-cfr-299"))),
    }
    return ride(engines[request.param], eventful_run())


def assert_alike(found, expected, tolerance):
    assert [asdict(x) for x in found] == [pytest.approx(asdict(x), abs=tolerance) for x in expected]


@settings(max_examples=12)
@given(cuts=st.lists(st.integers(0, SAMPLES), max_size=30))
@example(cuts=[*range(12), *range(1180, 1260), *range(8995, 9010)])
@example(cuts=[*range(0, SAMPLES, 83)])
def test_how_a_run_is_cut_into_blocks_changes_nothing(uncut, cuts):
    run, result = eventful_run(), ride(uncut.engine)
    for begin, end in pairwise([0, *sorted(cuts), SAMPLES]):
        result.then(run.cut(begin, end))
        result.state = load_state(dump_state(result.state), RideState, STATE_FORMAT)

    for name in *AXES, "position_m", "flags":
        np.testing.assert_allclose(result.column(name), uncut.column(name), rtol=0, atol=1e-5)
    for source in "predicted", "measured":
        assert_alike(result.comfort(source), uncut.comfort(source), 1e-4)
    assert result.alerts() == uncut.alerts()
    assert {"acceleration", "sensor"} <= {alert.kind for alert in uncut.alerts()}


def test_a_step_leaves_its_state_and_its_block_as_they_were(engine):
    run = eventful_run()
    for values in run.channels.values():
        values.flags.writeable = False
    state = ride(engine, run.cut(0, 1210)).state
    before = dump_state(state)
    engine.step(state, run.cut(1210))
    assert dump_state(state) == before


def test_every_sample_gets_its_own_prediction_despite_the_look_ahead(engine):
    run = track(1)
    result = ride(engine, *run.pieces(100))
    level = run.channels[RAILS[0]] + run.channels[RAILS[1]]
    expected = np.convolve(level, np.full(5, 0.16 / 5))[TOY_WARM_UP:4000]
    np.testing.assert_allclose(result.column("vertical")[TOY_WARM_UP:], expected, atol=1e-6)
    assert [step.predictions[-1].last for step in result.steps] == [False] * 39 + [True]


def test_predictions_do_not_use_measured_acceleration(shipped):
    run, geometry = eventful_run(), eventful_run()
    del geometry.channels[VERTICAL], geometry.channels[LATERAL]
    for axis in AXES:
        expected = ride(shipped, run).column(axis)
        np.testing.assert_array_equal(ride(shipped, geometry).column(axis), expected)


def test_predictions_feed_on_their_own_past(shipped):
    run = track(1, cant_mm=0, curvature_per_km=0)
    calm, disturbed = ride(shipped, run.cut(0, 2000)), ride(shipped, run.cut(0, 2000))
    memory = disturbed.state.leg.predictor.memory
    for name in (name for name in memory if "feedback" in name):
        memory[name] += 0.1
    calm.then(run.cut(2000)), disturbed.then(run.cut(2000))
    change = abs(disturbed.column("vertical") - calm.column("vertical"))
    assert change[1900:2400].max() > 1e-4 > change[3000:].max()


@pytest.mark.parametrize("look_ahead", [0, 7, 60])
def test_a_new_model_takes_over_with_no_warm_up_and_keeps_open_alerts(engine, tmp_path, look_ahead):
    newer = RideEngine(toy_coach(tmp_path, look_ahead=look_ahead, gain=1.1))
    run = dip(track(1), 500, 12)
    result = ride(engine, run.cut(0, 2000))
    (opened,) = result.alerts()
    result.then(run.cut(2000, 2010), run.cut(2010, 3000), engine=newer)
    result.then(run.cut(3000), engine=engine)

    gain = np.ones(4000)
    gain[2000 - 7 : 3000 - look_ahead] = 1.1
    expected = gain * ride(engine, run).column("vertical")
    np.testing.assert_allclose(result.column("vertical"), expected, atol=1e-5)
    (closed,) = result.alerts("acceleration")
    assert (closed.id, closed.closed, closed.model) == (opened.id, True, newer.model.identity)


@pytest.mark.parametrize("speed", [0, 30, 350])
def test_state_is_small_at_any_speed(engine, speed):
    result = ride(engine)
    for piece in replace(eventful_run(), last=False).pieces(500):
        piece.channels["speed_kmh"][:] = speed
        assert len(dump_state(result.then(piece).state)) < 120_000


def test_crawling_takes_no_more_memory_than_running(engine):
    def peak_memory(speed):
        run = gentle(None, np.full(50_000, speed))
        tracemalloc.start()
        ride(engine, run)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_memory(0.5) < 1.5 * peak_memory(160)
