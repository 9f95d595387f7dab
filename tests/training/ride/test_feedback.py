import numpy as np
import pytest
import torch

from railcast.modelfile import open_session
from railcast_training.graph import Graph
from railcast_training.ride.feedback import closed_loop, lower_closed_loop

UNITS, OUTPUTS = 4, 2


def weights(lags, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    shapes = (12, 3, UNITS), (12, 3, OUTPUTS), (UNITS, lags, OUTPUTS), (OUTPUTS, UNITS)
    return [0.5 * torch.randn(shape, generator=generator, dtype=dtype) for shape in shapes]


def by_the_definition(drive, bypass, feedback, readout):
    outputs = [torch.zeros_like(bypass[0])] * feedback.shape[1]
    for push, straight in zip(drive, bypass, strict=True):
        fed = sum(outputs[-1 - lag] @ feedback[:, lag].T for lag in range(feedback.shape[1]))
        outputs.append(straight + torch.tanh(push + fed) @ readout.T)
    return torch.stack(outputs[feedback.shape[1] :])


def test_the_compiled_loop_and_its_gradients_are_those_of_the_definition():
    parts = [part.requires_grad_() for part in weights(lags=3)]
    ours, theirs = closed_loop(*parts), by_the_definition(*parts)
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(each.square().sum(), parts) for each in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("lags", [1, 3])
def test_the_lstm_operator_runs_the_same_loop(lags):
    drive, bypass, feedback, readout = weights(lags)
    graph, size = Graph(), UNITS + OUTPUTS
    signals = graph.input("signals", ["step", "batch", size])
    maps = torch.eye(size, size + 1).split([UNITS, OUTPUTS])
    outputs = lower_closed_loop(graph, signals, *maps, feedback, readout)
    graph.output("outputs", outputs, ["step", "batch", OUTPUTS])
    feed = {
        "signals": torch.cat([drive, bypass], dim=2).numpy(),
        "feedback": np.zeros((3, UNITS + lags * OUTPUTS), np.float32),
    }
    lowered, _ = open_session(graph.model().SerializeToString()).run(None, feed)
    assert (
        np.abs(lowered - by_the_definition(drive, bypass, feedback, readout).numpy()).max() < 1e-5
    )
