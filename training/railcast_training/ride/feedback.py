"""The closed loop of a TSF (NARX) net: a tanh layer that sees its own delayed outputs.

    output[t] = bypass[t] + readout · tanh(drive[t] + Σ feedback[:, lag − 1] · output[t − lag])

`drive` holds all that does not depend on the outputs (the delayed inputs' share, and the bias), so
it is computed for a whole block at once. `bypass` is the output bias, and any feed-forward path.
Outputs before the start are zero.

| array    | shape                  |
|----------|------------------------|
| drive    | [step, batch, unit]    |
| bypass   | [step, batch, output]  |
| feedback | [unit, lag, output]    |
| readout  | [output, unit]         |
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from railcast.common import Array
from railcast_training.graph import Graph, Value

LINEAR_GAIN = 2.0**20  # a signal divided by this is too small for tanh to bend, in float32


def closed_loop(drive: Tensor, bypass: Tensor, feedback: Tensor, readout: Tensor) -> Tensor:
    """The outputs [step, batch, output], with exact gradients through time. `bypass` broadcasts."""
    bypass = bypass.expand(*drive.shape[:2], len(readout))
    outputs: Tensor = _ClosedLoop.apply(drive, bypass, feedback, readout)
    return outputs


def lower_closed_loop(
    graph: Graph,
    signals: Value,
    drive: Tensor,
    bypass: Tensor,
    feedback: Tensor,
    readout: Tensor,
    steps: Value | None = None,
) -> Value:
    """The same loop as one ONNX LSTM operator, which runs five times as fast as a Scan.

    Here `drive` [unit, signal + 1] and `bypass` [output, signal + 1] are affine maps of `signals`
    [step, batch, signal], with the bias last. `steps` is as for `Graph.recur`.

    With its forget gate at 0, its output gate at 1 and no squashing but the cell's, an LSTM unit
    gives input gate × tanh(cell). Hold the gate at 1 and it is a tanh unit; shrink the cell, let
    the gate restore it, and it is linear. Linear units hold the bypass and the older outputs.
    """
    units, lags, outputs = feedback.shape
    size = units + lags * outputs
    state = torch.eye(size, dtype=readout.dtype)
    newest = readout @ state[:units] + state[units : units + outputs]
    delayed = torch.cat([newest, state[units + outputs :]])  # from the state to each lag's outputs

    gate, output_gate, _, cell = range(4)
    direct = torch.zeros(4, size, drive.shape[1])
    recurrent = torch.zeros(4, size, size)
    direct[output_gate, :, -1] = direct[gate, :units, -1] = 1
    direct[cell, :units], recurrent[cell, :units] = drive, feedback.flatten(1) @ delayed
    direct[gate, units:, -1] = LINEAR_GAIN
    direct[cell, units : units + outputs] = bypass / LINEAR_GAIN
    recurrent[cell, units + outputs :] = delayed[:-outputs] / LINEAR_GAIN

    states = graph.recur(
        "LSTM",
        "feedback",
        signals,
        direct.flatten(0, 1)[:, :-1],
        recurrent.flatten(0, 1),
        direct[..., -1].flatten(),
        steps=steps,
        activations=["Relu", "Tanh", "Affine"],  # ONNX Runtime vectorises Relu, but not Affine
        activation_alpha=[1.0],
        activation_beta=[0.0],
    )
    return states @ newest.T


class _ClosedLoop(torch.autograd.Function):
    """Both passes are compiled: a Python loop over steps would be a hundred times slower."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, bypass: Tensor, feedback: Tensor, readout: Tensor) -> Any:
        hidden, outputs = _copy(drive), _copy(bypass)
        _forward(*_arrays(hidden, outputs, feedback.permute(1, 2, 0), readout))
        ctx.save_for_backward(hidden, outputs, feedback, readout)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        hidden, outputs, feedback, readout = ctx.saved_tensors
        to_drive, to_outputs = 1 - hidden.square(), _copy(gradients[0])
        _backward(*_arrays(to_drive, to_outputs, feedback.permute(1, 2, 0), readout))
        to_feedback = [
            to_drive[lag:].flatten(0, 1).T @ outputs[:-lag].flatten(0, 1)
            for lag in range(1, feedback.shape[1] + 1)
        ]
        to_readout = to_outputs.flatten(0, 1).T @ hidden.flatten(0, 1)
        return to_drive, to_outputs, torch.stack(to_feedback, dim=1), to_readout


def _copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@numba.njit(cache=True, fastmath=True)
def _forward(hidden: Array, outputs: Array, feedback: Array, readout: Array) -> None:
    """In place: `hidden` comes as the drive, and `outputs` as the bypass."""
    steps, batch, units = hidden.shape
    for step, row in np.ndindex(steps, batch):
        for lag, output in np.ndindex(min(len(feedback), step), len(readout)):
            past = outputs[step - lag - 1, row, output]
            for unit in range(units):
                hidden[step, row, unit] += feedback[lag, output, unit] * past
        for unit in range(units):
            hidden[step, row, unit] = np.tanh(hidden[step, row, unit])
            for output in range(len(readout)):
                outputs[step, row, output] += readout[output, unit] * hidden[step, row, unit]


@numba.njit(cache=True, fastmath=True)
def _backward(to_drive: Array, to_outputs: Array, feedback: Array, readout: Array) -> None:
    """In place: `to_drive` comes as tanh's slope, and `to_outputs` as the loss's own gradient."""
    steps, batch, units = to_drive.shape
    for step in range(steps - 1, -1, -1):
        for row, unit in np.ndindex(batch, units):
            total = 0.0
            for output in range(len(readout)):
                total += readout[output, unit] * to_outputs[step, row, output]
            to_drive[step, row, unit] *= total
        for row, lag, output in np.ndindex(batch, min(len(feedback), step), len(readout)):
            total = 0.0
            for unit in range(units):
                total += feedback[lag, output, unit] * to_drive[step, row, unit]
            to_outputs[step - lag - 1, row, output] += total
