import numpy as np
import pytest

from railcast.errors import ConfigError
from railcast.ride.samples import AXES, BODY
from railcast_training.export import stream
from railcast_training.ride.data import Recording
from railcast_training.ride.evaluate import evaluate_ride
from railcast_training.ride.paper.train import train_paper

pytestmark = pytest.mark.usefixtures("few_epochs")


@pytest.mark.parametrize(
    ("structure", "feedback"),
    [("ffnn", "none"), ("tsnf", "none"), ("tsf", "closed loop"), ("tsf-ff", "closed loop")],
)
def test_each_structure_runs_in_the_engine_as_it_did_in_training(
    structure, feedback, outbound, tmp_path
):
    trained = train_paper([outbound], tmp_path / "m.onnx", structure=structure)
    held_out = outbound[-round(0.12 * len(outbound)) :]
    errors = evaluate_ride(trained.model, held_out).errors.filter(speed_kmh="all")

    assert trained.model.card.feedback == feedback
    assert tuple(errors["axis"]) == AXES
    assert errors["nrmse"].to_numpy() == pytest.approx(trained.table["nrmse"].to_numpy(), rel=1e-2)
    assert not {each.name for each in trained.model.card.inputs} & set(BODY.values())


def test_measured_feedback_is_labelled_as_one_step_ahead(outbound, back, tmp_path):
    trained = train_paper([outbound], tmp_path / "m.onnx", one_step=True)
    errors = evaluate_ride(trained.model, back).errors.filter(speed_kmh="all")

    assert trained.model.card.feedback == "one step ahead"
    assert "repeating the last sample" in trained.findings[-1]
    assert errors["r"].min() > 0.9


def test_a_loop_that_remembers_its_start_is_reported(outbound, tmp_path):
    drifting = np.cumsum(outbound.channels["gauge_mm"] - outbound.channels["gauge_mm"].mean()) / 1e3
    run = Recording("run", {**outbound.channels, "drift": drifting})
    trained = train_paper([run], tmp_path / "m.onnx", targets={"lateral": "drift"})
    assert "not forgotten where it started (lateral)" in trained.findings[-1]


def test_the_largest_inputs_leave_the_loop_finite(outbound, tmp_path):
    model = train_paper([outbound], tmp_path / "m.onnx", structure="tsf-ff").model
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


def test_one_axis_at_constant_speed_needs_no_speed_input(outbound, tmp_path):
    kept = ("position_m", "level_left_mm", "body_vertical_ms2")
    channels = {name: outbound.channels[name] for name in kept}
    run = Recording("run", channels | {"speed_kmh": np.full(len(outbound), 120, np.float32)})
    model = train_paper([run], tmp_path / "m.onnx", structure="tsf-ff").model

    assert model.card.axes == {"vertical": ["level_left_mm"]}
    assert np.isfinite(evaluate_ride(model, run[:4000]).errors["nrmse"][0])
