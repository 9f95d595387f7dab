"""The feed-forward path that removes a TSF's constant offset on steady stretches.

Trained one step ahead, a TSF learns to all but repeat its last output. Where nothing changes, its
loop therefore multiplies a tiny error into a large one. So the slow part of each output is taken
from a path with no loop in it, and only the quick part from the net:

    output = net + moving mean of (path − net)

The path is linear in the inputs and in the two products that a steady ride depends on: v²κ in a
curve, and v·dv/ds under power or braking.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import ndimage

from railcast.common import Array
from railcast.ride.samples import SPACING_M, SPEED
from railcast_training.graph import Graph, Value
from railcast_training.ride.paper.narx import Stretch
from railcast_training.ride.scores import fit_fir

CURVATURE = "curvature_per_km"
WINDOW = round(50 / SPACING_M)  # longer than the body's sway, shorter than a curve

Signal = TypeVar("Signal", Array, Value)


@dataclass(frozen=True)
class FeedForward:
    names: Sequence[str]  # of the inputs
    weights: Array  # [output, term]
    offset: Array  # [output, 1]

    @staticmethod
    def fit(stretches: Iterable[Stretch], names: Sequence[str]) -> "FeedForward":
        slow = (
            (_moving_mean(_stacked_terms(u, names))[:, WINDOW:], _moving_mean(y)[:, WINDOW:])
            for u, y in stretches
        )
        line = fit_fir(slow, taps=1)
        return FeedForward(names, line.weights[:, :, 0], line.offset[:, None])

    def correct(self, inputs: Array, predicted: Array) -> Array:
        """The net's free run `predicted` [output, sample], less its offset."""
        path = self.weights @ _stacked_terms(inputs, self.names) + self.offset
        return np.asarray(predicted + _moving_mean(path - predicted))

    def lower(self, graph: Graph, inputs: Value, predicted: Value) -> Value:
        """`correct` as part of a graph, on [batch, channel, sample]."""
        outputs = len(self.weights)
        line = graph.delay_line("last_inputs", inputs, len(self.names), 1)
        terms = graph.Concat(*_terms(line, self.names), axis=1)
        gap = graph.MatMul(self.weights, terms) + self.offset - predicted
        window = graph.delay_line("offsets", gap, outputs, WINDOW - 1)
        return predicted + graph.AveragePool(window, kernel_shape=[WINDOW])


def _terms(line: Signal, names: Sequence[str]) -> list[Signal]:
    """From the inputs [batch, input, sample] behind the one sample that came before them."""
    terms = [line[:, :, 1:]]
    channel = {name: line[:, index : index + 1] for index, name in enumerate(names)}
    if SPEED in channel:
        before, now = channel[SPEED][:, :, :-1], channel[SPEED][:, :, 1:]
        terms.append(before * (now - before))
        if CURVATURE in channel:
            terms.append(now * now * channel[CURVATURE][:, :, 1:])
    return terms


def _stacked_terms(inputs: Array, names: Sequence[str]) -> Array:
    line = np.pad(inputs.astype(float), ((0, 0), (1, 0)))[None]
    return np.asarray(np.concatenate(_terms(line, names), axis=1)[0])


def _moving_mean(signal: Array) -> Array:
    """Over each sample and those before it, from rest."""
    causal = (WINDOW - 1) // 2
    return ndimage.uniform_filter1d(signal.astype(float), WINDOW, mode="constant", origin=causal)
