import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from railcast_training.ride.data import Recording, hold_out, split_at_holes, varying

LEVEL = "level_left_mm"


def recording(length=4000, **channels):
    level = np.random.default_rng(0).normal(size=length).astype(np.float32)
    return Recording("run", {"position_m": np.arange(length) * 0.25, LEVEL: level, **channels})


def lengths(run, names=(LEVEL,)):
    return [len(stretch) for stretch in split_at_holes([run], names)]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -9999, 1e38, 60])
def test_a_missing_or_abnormal_sample_splits_the_run(bad):
    run = recording()
    run.channels[LEVEL][1000] = bad
    assert lengths(run) == [1000, 2999]


def test_a_stuck_sensor_is_a_hole():
    run = recording()
    run.channels[LEVEL][1000:2000] = 0
    assert lengths(run) == [1001, 2000]


def test_a_large_defect_and_a_lone_curve_are_not_abnormal():
    run = recording(cant_mm=np.zeros(4000, np.float32))
    run.channels[LEVEL][1000:1040] += 30 * np.hanning(40)
    run.channels["cant_mm"][3000:3400] = 150 * np.hanning(400)
    assert lengths(run, [LEVEL, "cant_mm"]) == [4000]


def test_a_chainage_jump_and_a_reversal_split_the_run():
    run = recording()
    position = run.channels["position_m"]
    position[1000:] += 50
    position[3000:] = position[2999] - 0.25 * np.arange(1, 1001)
    assert lengths(run) == [1000, 2000, 1000]


def test_constant_and_empty_channels_are_dropped():
    run = recording(cant_mm=np.ones(4000), twist_mm=np.full(4000, np.nan))
    assert varying([run], [LEVEL, "cant_mm", "twist_mm", "gauge_mm"]) == [LEVEL]


@given(st.lists(st.integers(2400, 60_000), min_size=1, max_size=5))
def test_every_sample_is_trained_on_or_held_out_in_unbroken_stretches(sizes):
    run, ends = recording(sum(sizes)), np.cumsum(sizes)
    training, validation = hold_out([run[a:b] for a, b in zip(ends - sizes, ends, strict=True)])
    places = [stretch.channels["position_m"] * 4 for stretch in training + validation]
    assert np.array_equal(np.sort(np.concatenate(places)), np.arange(len(run)))
    assert not any(((each[0] < ends) & (ends <= each[-1])).any() for each in places)
    assert 0.11 < sum(map(len, validation)) / len(run) < 0.34
