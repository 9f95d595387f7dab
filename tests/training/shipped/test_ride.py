"""What the default net promises, shown on the shipped model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from railcast.modelfile import SHIPPED
from railcast.ride.model import RideModel
from railcast.ride.samples import BODY
from railcast_training.export import stream
from railcast_training.ride.data import Recording
from railcast_training.ride.scores import score
from railcast_training.shipped.cards import card_page
from railcast_training.shipped.ride import PURPOSE
from railcast_training.simulate.run import simulate_run

MODEL = RideModel()
INPUTS = [each.name for each in MODEL.card.inputs]
LEVELS = [INPUTS.index("level_left_mm"), INPUTS.index("level_right_mm")]
WARM_UP, LATE = round(MODEL.card.warm_up_m * 4), MODEL.card.look_ahead
ONE_KM = 4000
FINITE = {"allow_nan": False, "allow_infinity": False}


@pytest.fixture(scope="module")
def track():
    run = simulate_run(3, seed=11, speed_kmh=(120, 200), curves=False, defects_per_km=0)
    return Recording.from_frame("track", run).stack(INPUTS)[None]


def at(track, kmh):
    return np.concatenate([np.full_like(track[:, :1], kmh), track[:, 1:]], axis=1)


def test_the_card_page_is_that_of_the_model():
    assert (SHIPPED / "ride.md").read_text(encoding="utf-8") == card_page(MODEL, PURPOSE)


@pytest.mark.parametrize("band", [(40, 100), (100, 220), (220, 350)])
def test_unseen_simulated_track_is_predicted(band):
    run = Recording.from_frame("unseen", simulate_run(10, seed=12, speed_kmh=band))
    predicted = stream(MODEL, run.stack(INPUTS)[None])[0, :, WARM_UP + LATE :]
    for axis, ours in zip(MODEL.card.axes, predicted, strict=True):
        assert score(ours, run.channels[BODY[axis]][WARM_UP:-LATE]).nrmse < 0.15, axis


@given(block=st.integers(1, 300), kmh=st.sampled_from([0, 40, 160, 350, 900]))
def test_how_a_run_is_cut_or_batched_changes_nothing(track, block, kmh):
    alone = at(track[..., :600], kmh)
    batch = np.concatenate([alone, track[..., -600:]])
    assert np.abs(stream(MODEL, batch, block)[:1] - stream(MODEL, alone)).max() < 3e-6


@pytest.mark.parametrize("axis", MODEL.card.axes)
def test_an_axis_is_reached_by_exactly_the_inputs_on_its_card(track, axis):
    row, samples = list(MODEL.card.axes).index(axis), track[..., :800]
    reached = []
    for index, name in enumerate(INPUTS):
        changed = samples.copy()
        changed[0, index, 100:] = 1e30
        if not np.array_equal(stream(MODEL, changed)[0, row], stream(MODEL, samples)[0, row]):
            reached.append(name)
    assert reached == MODEL.card.axes[axis]


def test_the_loop_is_closed_through_the_feedback_memory(track):
    memory, _ = MODEL.step(MODEL.at_rest(), track[..., :1000])
    disturbed = {**memory, "feedback": memory["feedback"] + 1}
    (_, ours), (_, other) = (MODEL.step(each, track[..., 1000:]) for each in (memory, disturbed))
    assert np.abs(ours - other)[..., :40].max() > 1e-3
    assert np.abs(ours - other)[..., WARM_UP:].max() < 1e-6


@given(arrays(np.float32, (1, len(INPUTS), 300), elements=FINITE))
def test_any_finite_input_gives_bounded_output(wild):
    assert np.abs(stream(MODEL, wild)).max() <= 30


def test_a_wrong_start_is_forgotten_within_15_seconds(track):
    samples = at(track[..., :ONE_KM], 160)
    wrong = samples.copy()
    wrong[:, 1:, :WARM_UP] = np.random.default_rng(0).normal(0, 10, (len(INPUTS) - 1, WARM_UP))
    difference = np.abs(stream(MODEL, wrong) - stream(MODEL, samples))
    assert difference[..., WARM_UP + round(15 * 160 / 0.9) :].max() < 1e-3 * difference.max()


def test_a_cold_start_in_a_curve_at_full_speed_is_no_jolt():
    curve = {"speed_kmh": 350, "cant_mm": 120, "curvature_per_km": 0.14}
    samples = np.array([[[curve.get(name, 0)] * ONE_KM for name in INPUTS]], np.float32)
    predicted = stream(MODEL, samples)[0]
    unbalanced = (350 / 3.6) ** 2 * 0.14e-3 - 9.81 * 120 / 1500
    assert np.ptp(predicted[:, WARM_UP:], axis=1).max() < 1e-4
    assert predicted[:, -1] == pytest.approx([0, 1.15 * unbalanced, 0], abs=0.05)


@pytest.mark.parametrize("kmh", [80, 200, 350])
def test_track_far_rougher_than_any_in_training_gives_larger_predictions(track, kmh):
    usual, rough = at(track, kmh), at(track, kmh)
    rough[:, 1:5] *= 20
    growth = stream(MODEL, rough).std(axis=2) / stream(MODEL, usual).std(axis=2)
    assert growth[0, :2].min() > 5


def test_a_thousand_kilometres_end_as_they_began(track):
    lap, memory, laps = at(track[..., : 2 * ONE_KM], 333), MODEL.at_rest(), []
    for _ in range(500):
        memory, predicted = MODEL.step(memory, lap)
        laps.append((predicted.mean(axis=2), predicted.std(axis=2)))
    assert np.abs(np.subtract(laps[-1], laps[1])).max() < 2e-3
