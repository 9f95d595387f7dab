import numpy as np
import pytest

from railcast.errors import ConfigError, InputError
from railcast_training.ride.paper.narx import STRUCTURES, Effort, Structure, identify
from railcast_training.ride.paper.trainers import TRAINERS
from railcast_training.ride.scores import score

BRIEF = Effort(epochs=60)


def spring(seed, samples=1000):
    """A softening spring, pushed late, and measured in units far from 1."""
    u, y = np.random.default_rng(seed).standard_normal(samples), np.zeros(samples)
    for n in range(2, samples):
        y[n] = 1.2 * np.tanh(y[n - 1]) - 0.6 * y[n - 2] + 0.3 * u[n - 1]
    return 50 * u + 100, y / 1000 + 5


TRAINING, VALIDATION = [spring(0), spring(1)], [spring(2)]
U, Y = spring(3)


@pytest.fixture(scope="module")
def tsf():
    return identify(TRAINING, VALIDATION, effort=BRIEF)


def test_a_tsf_follows_a_nonlinear_system_in_free_run(tsf):
    assert score(tsf.simulate(U, given=Y[:10])[0], Y).nrmse < 0.01


def test_each_structure_does_better_than_the_one_that_sees_less(tsf):
    ffnn, tsnf = (
        identify(TRAINING, VALIDATION, STRUCTURES[name], effort=BRIEF) for name in ("ffnn", "tsnf")
    )
    errors = [score(model.simulate(U)[0], Y).nrmse for model in (tsf, tsnf, ffnn)]
    assert errors[0] < 0.1 < errors[1] < 0.9 < errors[2]


def test_a_free_run_is_one_step_ahead_of_its_own_outputs(tsf):
    free_run = tsf.simulate(U, given=Y[:10] + 0.001)
    assert free_run[0, :10] == pytest.approx(Y[:10] + 0.001, abs=1e-12)
    assert tsf.one_step(U, free_run)[:, 10:] == pytest.approx(free_run[:, 10:], abs=1e-12)


def test_one_step_ahead_never_sees_the_sample_it_predicts(tsf):
    changed = tsf.one_step(U, Y + 0.001 * (np.arange(len(Y)) == 500)) != tsf.one_step(U, Y)
    assert np.flatnonzero(changed).tolist() == [501, 502]


def test_scaling_comes_from_the_training_data_alone():
    model = identify(TRAINING[:1], [(U + 1000, Y)], effort=Effort(epochs=1))
    assert model.input_scaling.mean == pytest.approx(TRAINING[0][0].mean())


@pytest.mark.parametrize("trainer", TRAINERS)
def test_every_trainer_trains_the_net(trainer):
    model = identify(TRAINING, VALIDATION, trainer=trainer, effort=BRIEF)
    assert score(model.one_step(U, Y)[0], Y).nrmse < 0.1


def test_training_on_noise_stops_early_with_the_weights_that_validated_best():
    u, y = np.random.default_rng(0).standard_normal((2, 400))
    epochs = []
    model = identify([(u[:200], y[:200])], [(u[200:], y[200:])], progress=epochs.append)
    assert len(epochs) < 50
    assert score(model.one_step(u[200:], y[200:])[0], y[200:]).nrmse < 1.05


def test_training_ends_when_its_time_is_up():
    done = []
    identify(TRAINING, VALIDATION, effort=Effort(seconds=0), progress=done.append)
    assert done == [1, 1]  # after one epoch, and at the end


def test_long_recordings_are_thinned_to_the_sample_limit(tsf):
    assert tsf.problem(TRAINING, samples=500).size == pytest.approx(500, rel=0.1)


@pytest.mark.parametrize(
    ("stretch", "cause"),
    [
        ((U, Y[1:]), "stretch 1: .* of one length"),
        ((U[:, None], Y[:, None]), r"longer than .* \[channel, sample\]"),
        ((U, np.where(U > 200, np.nan, Y)), "missing or infinite"),
    ],
)
def test_unusable_signals_are_refused(stretch, cause):
    with pytest.raises(InputError, match=cause):
        identify([stretch], VALIDATION, Structure(2, 2))


def test_a_signal_with_other_channels_is_refused(tsf):
    with pytest.raises(InputError, match=r"\(2, 1000\) is not \[1, sample\]"):
        tsf.simulate(np.stack([U, U]))


def test_an_unknown_trainer_is_refused_with_the_choices():
    with pytest.raises(ConfigError, match="'adam'; choose from lm, br"):
        identify(TRAINING, VALIDATION, trainer="adam")
