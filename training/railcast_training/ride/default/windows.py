"""Batches for training: windows of the training stretches, each run from a cold start."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from railcast.common import Array
from railcast.ride.samples import SPACING_M, SPEED
from railcast_training.ride.default.clock import SLOWEST_KMH
from railcast_training.ride.task import WARM_UP, Task

BATCH = 4
LENGTH = 2560  # samples: 640 m
HOP = 128  # samples between the places where a window may start
ALIKE = 0.1  # a batch lasts as many ticks as its slowest window, so its speeds are ranked this near
SETTLING_S = 3.0  # until then the vehicle still moves to track that the window does not hold

# In a mirror, each channel becomes another, times a sign.
MIRROR = {
    "level_left_mm": ("level_right_mm", 1),
    "level_right_mm": ("level_left_mm", 1),
    "alignment_left_mm": ("alignment_right_mm", -1),
    "alignment_right_mm": ("alignment_left_mm", -1),
    **{name: (name, 1) for name in (SPEED, "gauge_mm", "vertical", "longitudinal")},
    **{
        name: (name, -1)
        for name in ("cross_level_mm", "twist_mm", "cant_mm", "curvature_per_km", "lateral")
    },
}


class Batch(NamedTuple):
    samples: Tensor  # [batch, input, sample]
    measured: Tensor  # [batch, axis, sample]
    weights: Tensor  # [batch, 1, sample]: 0 in the warm-up and in padding, small while settling


class Windows:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self._rng, self._inputs = rng, len(task.inputs)
        self._names = [*task.inputs, *task.targets]
        self.can_mirror = all(MIRROR.get(name, (None,))[0] in self._names for name in self._names)
        stretches = [np.vstack(task.arrays(stretch)) for stretch in task.training]
        # Windows that overhang a stretch are moved inside it, so its ends are seen as well.
        windows = [
            stretch[:, start : start + LENGTH]
            for stretch in stretches
            for middle in range(0, stretch.shape[1], HOP)
            for start in [max(min(middle - LENGTH // 2, stretch.shape[1] - LENGTH), 0)]
        ]
        self._windows = sorted(windows, key=lambda window: _seconds(window)[-1])
        self.per_epoch = len(windows) * HOP / (BATCH * LENGTH)

    def draw(self, mirrored: bool) -> Batch:
        """If `mirrored`, every other window has left and right exchanged."""
        count = len(self._windows)
        ranks = (self._rng.random() + ALIKE * self._rng.random(BATCH)) % 1 * count
        windows = [self._windows[int(rank)] for rank in ranks]
        if mirrored:
            windows[::2] = map(self._mirror, windows[::2])
        signals = _stacked(windows, "edge")
        weights = _stacked([_settled(window) for window in windows], "constant")
        return Batch(signals[:, : self._inputs], signals[:, self._inputs :], weights)

    def _mirror(self, window: Array) -> Array:
        images = (MIRROR[name] for name in self._names)
        return np.stack([sign * window[self._names.index(name)] for name, sign in images])


def _seconds(window: Array) -> Array:
    return np.cumsum(SPACING_M * 3.6 / np.maximum(window[0], SLOWEST_KMH))


def _settled(window: Array) -> Array:
    weights = np.minimum(_seconds(window) / SETTLING_S, 1) ** 4
    weights[:WARM_UP] = 0
    return weights[None]


def _stacked(windows: list[Array], padding: Literal["edge", "constant"]) -> Tensor:
    length = max(window.shape[1] for window in windows)
    padded = [np.pad(each, ((0, 0), (0, length - each.shape[1])), padding) for each in windows]
    return torch.tensor(np.stack(padded))
