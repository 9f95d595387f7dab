import numpy as np
import pytest

from railcast.errors import ConfigError
from railcast.ride.samples import AXES, BODY
from railcast_training.export import stream
from railcast_training.ride.evaluate import evaluate_ride
from railcast_training.ride.paper.train import train_paper

BRIEFLY = 0.01


@pytest.mark.parametrize(
    ("structure", "feedback"),
    [("ffnn", "none"), ("tsnf", "none"), ("tsf", "closed loop"), ("tsf-ff", "closed loop")],
)
def test_each_structure_runs_in_the_engine_as_it_did_in_training(
    structure, feedback, outbound, tmp_path
):
    trained = train_paper([outbound], tmp_path / "m.onnx", structure=structure, minutes=BRIEFLY)
    held_out = outbound[-round(0.12 * len(outbound)) :]
    errors = evaluate_ride(trained.model, held_out).errors.filter(speed_kmh="all")

    assert trained.model.card.feedback == feedback
    assert tuple(errors["axis"]) == AXES
    assert errors["nrmse"].to_numpy() == pytest.approx(trained.table["nrmse"].to_numpy(), rel=1e-2)
    assert not {each.name for each in trained.model.card.inputs} & set(BODY.values())


def test_measured_feedback_is_labelled_as_one_step_ahead(outbound, back, tmp_path):
    trained = train_paper([outbound], tmp_path / "m.onnx", one_step=True, minutes=3 * BRIEFLY)
    errors = evaluate_ride(trained.model, back).errors.filter(speed_kmh="all")

    assert trained.model.card.feedback == "one step ahead"
    assert "repeating the last sample" in trained.findings[-1]
    assert errors["r"].min() > 0.9


def test_the_largest_inputs_leave_the_loop_finite(outbound, tmp_path):
    model = train_paper([outbound], tmp_path / "m.onnx", structure="tsf-ff", minutes=0).model
    signs = np.random.default_rng(0).choice([-1, 1], (1, len(model.card.inputs), 500))
    assert np.isfinite(stream(model, (3e38 * signs).astype(np.float32))).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"structure": "lstm"}, "choose from ffnn, tsnf, tsf, tsf-ff"),
        ({"structure": "tsnf", "one_step": True}, "tsnf takes no measured feedback"),
    ],
)
def test_a_structure_that_cannot_be_built_is_refused(options, cause, outbound, tmp_path):
    with pytest.raises(ConfigError, match=cause):
        train_paper([outbound], tmp_path / "m.onnx", **options)
