"""What training minimises: the closed-loop error, as a whole and as comfort sees it."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from railcast.ride.samples import SPACING_M
from railcast_training.ride.default.clock import FASTEST_KMH
from railcast_training.ride.default.net import TwoClockTsf
from railcast_training.ride.default.windows import Batch

QUIET = 1.0  # errors count relative to a window's own variance, plus this much of the whole's

# Longitudinal vibration is lost in the noise of speed, and smoothing that out delays the braking.
COMFORT_WEIGHTS = {"vertical": 0.5, "lateral": 0.5, "longitudinal": 0.1}
BLOCK = 512  # samples: about 5 s
STEADY_S = 0.6  # the mean over this long each way is no vibration
STILL = 1e-5  # of the whole's variance: a block that moves less has nothing to get right
TINY = 1e-12


def loss(net: TwoClockTsf, batch: Batch, axes: Iterable[str]) -> Tensor:
    measured = batch.measured[..., : -net.look_ahead] / net.spread
    errors = net(batch.samples)[..., net.look_ahead :] / net.spread - measured
    settled = batch.weights[..., net.look_ahead :]
    speed_kmh = batch.samples[:, 0].clamp(0, FASTEST_KMH).mean().item()
    reach = round(STEADY_S * speed_kmh / 3.6 / SPACING_M) + 1
    vibration = _vibration_error(errors, measured, settled, reach)
    weights = torch.tensor([COMFORT_WEIGHTS[axis] for axis in axes])
    return (_nrmse(errors, measured, settled) + weights * vibration).sum()


def _nrmse(errors: Tensor, measured: Tensor, settled: Tensor) -> Tensor:
    """By axis, weighted so that quiet and slow track is learned too."""
    weights: Tensor = settled / (measured.var(2, keepdim=True) + QUIET)
    return ((weights * errors.square()).sum((0, 2)) / weights.sum((0, 2))).sqrt()


def _vibration_error(errors: Tensor, measured: Tensor, settled: Tensor, reach: int) -> Tensor:
    """By axis, the relative error of each block's vibration, which curves and braking drown."""

    def by_block(signal: Tensor) -> Tensor:
        return functional.avg_pool1d(signal * settled[..., reach:-reach], BLOCK, ceil_mode=True)

    def power(signal: Tensor) -> Tensor:
        sums = signal.cumsum(2)
        steady = (sums[..., 2 * reach :] - sums[..., : -2 * reach]) / (2 * reach)
        return by_block((signal[..., reach:-reach] - steady).square())

    weights = by_block(torch.ones(1))
    relative: Tensor = (power(errors) + TINY) / (power(measured) + STILL * weights + TINY)
    return (relative.sqrt() * weights).sum((0, 2)) / (weights.sum() + TINY)
