"""Damped resonators: recursive filters that do the work of delay lines several seconds long."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from railcast.common import Array
from railcast_training.graph import Graph, Value
from railcast_training.ride.default.clock import Clock
from railcast_training.ride.default.wiring import Sources, Wires

FIRST_HZ = (0.4, 14.0)  # from a body's sway to a bogie's pitch
FIRST_DAMPING = 0.3
SLOWEST_DECAY = 0.6  # per second: whatever is learned, every mode forgets at least this fast


class Modes(nn.Module):
    """Resonators driven by the changes in their inputs, so that steady input leaves them at rest.

    Each has one complex state, given as two signals: x[t] = pole · (x[t−1] + drive[t] − drive[t−1])
    """

    def __init__(self, clock: Clock, signals: Sequence[Sources], modes: Sequence[Sources]) -> None:
        super().__init__()
        self.rate_hz = clock.rate_hz
        self.sources = [sources for sources in modes for _ in range(2)]
        self.drive = Wires(signals, self.sources)
        lowest, highest = (math.log(2 * math.pi * hz) for hz in FIRST_HZ)
        frequency = torch.linspace(lowest, highest, len(modes))
        self.log_rates = nn.Parameter(torch.cat([frequency + math.log(FIRST_DAMPING), frequency]))

    def poles(self) -> Tensor:
        decay, frequency = self.log_rates.exp().chunk(2)
        return torch.exp(torch.complex(-SLOWEST_DECAY - decay, frequency) / self.rate_hz)

    def forward(self, signals: Tensor) -> Tensor:
        """[tick, batch, signal] to [tick, batch, 2 × mode]."""
        changes = self.drive(signals.diff(dim=0, prepend=signals[:1]))
        states = _Ring.apply(torch.view_as_complex(changes.unflatten(2, (-1, 2))), self.poles())
        return torch.view_as_real(states).flatten(2)

    def lower(self, graph: Graph, name: str, signals: Value, steps: Value, cold: Value) -> Value:
        """As the drive less a lagging copy of it, which is one linear RNN operator."""
        turns = (torch.tensor([[z.real, -z.imag], [z.imag, z.real]]) for z in self.poles().tolist())
        turn = torch.block_diag(*turns)
        weight = self.drive.weight
        drive = signals @ weight.T
        lagging = graph.recur(
            "RNN",
            name,
            signals,
            weight - turn @ weight,
            turn,
            steps=steps,
            start=lambda memory: graph.Where(cold, drive[:1], memory),
            activations=["Affine"],
            activation_alpha=[1.0],
            activation_beta=[0.0],
        )
        return drive - lagging


class _Ring(torch.autograd.Function):
    """x[t] = pole · (x[t−1] + push[t]). Its gradient is the same recursion, run backwards."""

    @staticmethod
    def forward(ctx: Any, pushes: Tensor, poles: Tensor) -> Tensor:
        states = torch.empty_like(pushes)
        _ring(pushes.numpy(force=True), poles.numpy(force=True), states.numpy(), 1)
        ctx.save_for_backward(states, poles)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        states, poles = ctx.saved_tensors
        to_pushes = torch.empty_like(states)
        to_states = gradients[0].contiguous().numpy()
        _ring(to_states, poles.conj().numpy(force=True), to_pushes.numpy(), -1)
        to_poles = (to_pushes * states.conj()).sum((0, 1)) / poles.conj().square()
        return to_pushes, to_poles


@numba.njit(cache=True, fastmath=True)
def _ring(pushes: Array, poles: Array, states: Array, direction: int) -> None:
    ticks, batch, modes = pushes.shape
    state = np.zeros((batch, modes), pushes.dtype)
    for count in range(ticks):
        tick = count if direction > 0 else ticks - 1 - count
        for row in range(batch):
            for mode in range(modes):
                state[row, mode] = poles[mode] * (state[row, mode] + pushes[tick, row, mode])
                states[tick, row, mode] = state[row, mode]
