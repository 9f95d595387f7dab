"""A `Narx` as part of an ONNX graph: its delay lines are one Conv, and its loop is one LSTM."""

import numpy as np
import torch

from railcast.common import Array
from railcast_training.graph import Graph, Value
from railcast_training.ride.data import Scaling
from railcast_training.ride.feedback import lower_closed_loop
from railcast_training.ride.paper.narx import Narx


def lower(graph: Graph, model: Narx, inputs: Value, measured: Value | None = None) -> Value:
    """`model.simulate` on [batch, channel, sample]; with `measured` outputs, `model.one_step`."""
    hidden, output = model.net.hidden, model.net.output
    sums = _taps(graph, "inputs", inputs, model.input_scaling, model.input_weights)
    if measured is not None:
        weights = np.pad(model.feedback_weights, ((0, 0), (1, 0), (0, 0)))  # none for the present
        sums = sums + _taps(graph, "measured", measured, model.output_scaling, weights)
    if measured is None and model.structure.feedback_lags:
        scaled = lower_closed_loop(
            graph,
            sums.permute(2, 0, 1),
            drive=torch.Tensor(np.column_stack([np.eye(len(hidden)), hidden[:, -1]])),
            bypass=torch.Tensor(np.column_stack([np.zeros_like(output[:, :-1]), output[:, -1]])),
            feedback=torch.Tensor(model.feedback_weights),
            readout=torch.Tensor(output[:, :-1]),
        ).permute(1, 2, 0)
    else:
        scaled = graph.MatMul(output[:, :-1], graph.Tanh(sums + hidden[:, -1:])) + output[:, -1:]
    return scaled * model.output_scaling.spread[:, None] + model.output_scaling.mean[:, None]


def _taps(graph: Graph, name: str, signal: Value, scaling: Scaling, weights: Array) -> Value:
    """What a delay line of `signal` adds to each unit, by `weights` [unit, lag from 0, channel]."""
    _, taps, channels = weights.shape
    line = graph.delay_line(name, signal - scaling.mean[:, None], channels, taps - 1)
    return graph.Conv(line, (weights / scaling.spread)[:, ::-1].transpose(0, 2, 1))
