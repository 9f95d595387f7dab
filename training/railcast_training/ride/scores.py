"""How near a prediction comes to a measurement, and the linear filter that a model must beat."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, signal

from railcast.common import Array
from railcast.errors import ModelError

TAPS = 160  # 40 m: the length of a coach, and some of its ringing after
RIDGE = 1e-7  # of each channel's own power; it settles channels that are sums of others
PIECE = 1 << 16  # samples summed at a time, which bounds the memory


@dataclass(frozen=True)
class Scores:
    nrmse: float  # RMSE over the standard deviation of the measured signal
    mse: float
    mae: float
    r: float


def score(predicted: Array, measured: Array) -> Scores:
    """Score one signal where both are known. A score that has no meaning there is NaN."""
    known = np.isfinite(predicted) & np.isfinite(measured)
    if not known.any():
        return Scores(np.nan, np.nan, np.nan, np.nan)
    predicted, measured = predicted[known].astype(float), measured[known].astype(float)
    mse = np.mean((predicted - measured) ** 2)
    covariance = np.mean((predicted - predicted.mean()) * (measured - measured.mean()))
    return Scores(
        nrmse=float(np.sqrt(mse) / _spread(measured)),
        mse=float(mse),
        mae=float(np.mean(np.abs(predicted - measured))),
        r=float(covariance / (_spread(predicted) * _spread(measured))),
    )


def _spread(values: Array) -> float:
    return float(values.std()) if np.ptp(values) else np.nan


@dataclass(frozen=True)
class Fir:
    """A causal linear filter in distance."""

    weights: Array  # [output, input, delay]
    offset: Array  # [output]

    def predict(self, inputs: Array) -> Array:
        """[input, sample] to [output, sample], as if the first sample had always held."""
        padded = np.pad(inputs, ((0, 0), (self.weights.shape[-1] - 1, 0)), mode="edge")
        predicted: Array = np.repeat(self.offset[:, None], inputs.shape[1], axis=1)
        for channel, weights in zip(padded, self.weights.swapaxes(0, 1), strict=True):
            predicted += signal.oaconvolve(channel[None].astype(float), weights, "valid", axes=1)
        return predicted


def fit_fir(stretches: Iterable[tuple[Array, Array]], taps: int = TAPS) -> Fir:
    """The least-squares filter for unbroken stretches of ([input, sample], [output, sample])."""
    products: Array = np.zeros(())
    for inputs, targets in stretches:
        for begin in range(0, inputs.shape[1] - taps + 1, PIECE):
            piece = slice(begin, begin + PIECE + taps - 1)
            ones = np.ones_like(inputs[0, piece], dtype=float)
            signals = np.vstack([inputs[:, piece], ones, targets[:, piece]])
            products = products + _lagged_products(signals, taps)
    if not products.ndim:
        raise ModelError(f"too little data: no unbroken stretch has {taps} samples")
    channels = len(inputs)
    products = products.reshape(len(products) * taps, -1)
    unknowns = channels * taps + 1  # every delay of every input, then the offset
    gram, moments = products[:unknowns, :unknowns], products[:unknowns, (channels + 1) * taps :]
    ridge = np.diag(RIDGE * gram.diagonal() + np.finfo(np.float32).tiny)
    solution = linalg.cho_solve(linalg.cho_factor(gram + ridge), moments[:, ::taps])
    return Fir(solution[:-1].T.reshape(-1, channels, taps), solution[-1])


def _lagged_products(signals: Array, taps: int) -> Array:
    """Σ x[i, t − a]·x[j, t − b] over every t with a full past, as [i, a, j, b].

    Delaying both factors by one more sample gains one term and loses one. So only the sums with
    a = 0 take a pass over the data, and the matrix of delayed samples is never built.
    """
    channels, length = signals.shape
    products = np.empty((channels, taps, channels, taps))
    for delay in range(taps):
        summed = signals[:, taps - 1 :] @ signals[:, taps - 1 - delay : length - delay].T
        products[:, 0, :, delay], products[:, delay, :, 0] = summed, summed.T
    gained, lost = signals[:, : taps - 1][:, ::-1], signals[:, ::-1][:, : taps - 1]
    for delay in range(taps - 1):
        change = gained[:, delay, None, None] * gained - lost[:, delay, None, None] * lost
        products[:, delay + 1, :, 1:] = products[:, delay, :, :-1] + change
    return products
