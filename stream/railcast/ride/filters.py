"""Analogue filters run on ticks, many at once, with their state carried.

Each filter is a state-space system that advances a chunk of ticks with one matrix product. A bank
so costs a few calls however many filters it holds, and needs no `scipy.signal`, whose import alone
takes as long as filtering several hundred kilometres.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import isnan

import numpy as np

from railcast.common import Array
from railcast.ride.clock import RATE_HZ
from railcast.ride.weightings import Filter, response

CHUNK = 64
DELAYS = 4  # states that hold recent inputs; they mend the gain near half the rate
LAG = 2  # in ticks; allowing it is what lets a causal filter match the analogue one
FITTED_HZ = np.concatenate([[0], np.geomspace(0.05, 10, 60), np.linspace(11, 80, 70)])
DOUBLINGS = 10  # of a chunk, which make more ticks than a step holds
FORGOTTEN = 1e-12


class FilterBank:
    """Filters on the axes of a motion. Each starts, and restarts after NaN, in a steady state."""

    def __init__(self, filters: Sequence[tuple[int, Filter]]) -> None:
        self._axes = np.array([axis for axis, _ in filters])
        order = DELAYS + 2 * max(len(_poles(sections)) for _, sections in filters)
        systems = [_digitise(sections, order) for _, sections in filters]
        a, b, c, d = (np.stack(matrices) for matrices in zip(*systems, strict=True))

        powers = np.stack([np.linalg.matrix_power(a, n) for n in range(CHUNK + 1)])
        doublings = (np.linalg.matrix_power(a, CHUNK << n) for n in range(DOUBLINGS))
        self._doublings = [carry for carry in doublings if np.abs(carry).max() > FORGOTTEN]
        self._steady = (b @ np.linalg.inv(np.eye(order) - a))[:, 0]

        # From a chunk's inputs and first state, to its outputs and to its state after n ticks.
        echoes = np.concatenate(powers[:CHUNK] @ c, axis=2)
        impulse = np.concatenate([d, b @ echoes], axis=2)[:, 0]
        toeplitz = np.triu(impulse[:, np.arange(CHUNK) - np.arange(CHUNK)[:, None]])
        self._to_output = np.concatenate([toeplitz, echoes], axis=1)
        self._to_state = np.zeros((CHUNK + 1, len(filters), CHUNK + order, order))
        self._to_state[:, :, CHUNK:] = powers
        for n in range(1, CHUNK + 1):
            self._to_state[n, :, :n] = np.concatenate(b @ powers[n - 1 :: -1], axis=1)

    def run(self, memory: Array | None, signals: Array) -> tuple[Array, Array]:
        """From `signals` [source, axis, tick], at least one tick, to [source, filter, tick]."""
        inputs = signals.take(self._axes, axis=1)
        if memory is None:
            memory = np.full((len(signals), *self._steady.shape), np.nan)
        elif not isnan(np.vdot(inputs, inputs) + np.vdot(memory, memory)):
            return self._advance(memory, inputs)
        unknown = np.isnan(inputs)
        (changes,) = (unknown[..., 1:] != unknown[..., :-1]).any(axis=(0, 1)).nonzero()
        outputs = []
        for begin, end in pairwise([0, *(changes + 1).tolist(), None]):
            stretch = inputs[..., begin:end]
            memory = np.where(np.isnan(memory), stretch[..., :1] * self._steady, memory)
            memory, output = self._advance(memory, stretch)
            outputs.append(output)
        return memory, np.concatenate(outputs, axis=-1)

    def _advance(self, memory: Array, inputs: Array) -> tuple[Array, Array]:
        *lead, ticks = inputs.shape
        whole, rest = divmod(ticks, CHUNK)
        chunks = np.zeros((*lead, whole + 1, self._to_output.shape[1]))  # inputs, then state
        chunks[..., -1, :rest] = inputs[..., ticks - rest :]
        chunks[..., 0, CHUNK:] = memory
        if whole:
            chunks[..., :-1, :CHUNK] = inputs[..., : ticks - rest].reshape(*lead, whole, CHUNK)
            chunks[..., CHUNK:] = self._states(memory, chunks[..., :-1, :CHUNK])
        memory = (chunks[..., -1:, :] @ self._to_state[rest])[..., 0, :]
        # Rounding to single precision hides what little the cuts leave in the last digits.
        return memory, (chunks @ self._to_output).reshape(*lead, -1)[..., :ticks].astype(np.float32)

    def _states(self, memory: Array, chunks: Array) -> Array:
        """The state at each chunk's edge, by a scan whose every pass looks twice as far back."""
        added = chunks @ self._to_state[CHUNK, :, :CHUNK]
        states = np.concatenate([memory[..., None, :], added], axis=-2)
        for n, carry in enumerate(self._doublings[: chunks.shape[-2].bit_length()]):
            states[..., 1 << n :, :] += states[..., : -(1 << n), :] @ carry
        return states


def _poles(sections: Filter) -> list[complex]:
    """One of each pair of digital poles, but for those too fast for the rate."""
    slow = (section for section in sections if section.hz < RATE_HZ / 2)
    return [np.exp(np.roots(section.denominator)[0] / RATE_HZ) for section in slow]


def _digitise(sections: Filter, order: int) -> tuple[Array, Array, Array, Array]:
    """A, B, C and D, for state' = state·A + input·B and output = state·C + input·D.

    The poles are the analogue filter's, and C and D are fitted to its response. The bilinear
    transform would need five times the rate to be as true.
    """
    a, b = np.eye(order, k=1), np.zeros((1, order))
    poles = _poles(sections)
    for n, pole in enumerate(poles):
        pair = slice(2 * n, 2 * n + 2)
        a[pair] = 0
        a[pair, pair] = [[pole.real, pole.imag], [-pole.imag, pole.real]]
    b[0, : 2 * len(poles) + 1 : 2] = 1

    z = np.exp(2j * np.pi * FITTED_HZ / RATE_HZ)
    states = (b @ np.linalg.inv(z[:, None, None] * np.eye(order) - a))[:, 0]
    wanted = response(sections, FITTED_HZ) * z**-LAG
    weight = 1 / np.maximum(np.abs(wanted), 0.02)
    weight[0] = 1e6  # an offset such as gravity must not leak through a high-pass
    system = np.column_stack([states, np.ones_like(z), wanted]) * weight[:, None]
    system = np.concatenate([system.real, system.imag])
    fitted = np.linalg.lstsq(system[:, :-1], system[:, -1:])[0]
    return a, b, fitted[:-1], fitted[-1:]
